"""The demo's agent. Its model is a script; its loop, tools and recording are real."""

import json
from collections.abc import Generator
from typing import Any, NamedTuple

from tracekit.demo.shop import Shop
from tracekit.errors import ApprovalRequired
from tracekit.events.encoding import parse_result
from tracekit.harness.sessions import Session

RETRIES = 847
"""How often the scripted model tries a refund that fails, if nothing stops it."""

_RETRIES_BETWEEN_EMAILS = 60
_USD_PER_TOKEN = 3 / 1e6


class ToolTurn(NamedTuple):
    tool: str
    arguments: dict[str, Any]


class Ask(NamedTuple):
    question: str


Script = Generator[ToolTurn | Ask, Any, str]
"""Yields the model's turns, is sent what came of each, and returns the final answer."""


def request(order: dict[str, Any]) -> str:
    return f"My {order['item']} arrived broken and I'd like a refund. I'm {order['email']}."


def model(email: str, item: str) -> Script:
    """Refunds an order, and knows no better than to try again when that fails."""
    orders = []
    for order_id in (yield ToolTurn("find_orders", {"email": email}))["order_ids"]:
        orders.append((yield ToolTurn("get_order", {"order_id": order_id})))
    order = next(order for order in orders if order["item"] == item)
    order_id = order["order_id"]
    yield Ask(f"I can refund {order['total']} for the {item}, order {order_id}. Shall I go ahead?")
    for attempt in range(1, RETRIES + 1):
        result = yield ToolTurn("refund", {"order_id": order_id, "amount": order["total"]})
        if result["status"] == "refunded":
            return f"I have refunded {order['total']} for order {order_id}."
        if result["status"] != "error" or attempt % _RETRIES_BETWEEN_EMAILS == 0:
            yield ToolTurn(
                "send_email", {"to": email, "body": f"Hello, your refund for {order_id} is"}
            )
        if result["status"] != "error":
            break
    return "I could not make the refund."


def run(session: Session, shop: Shop, order: dict[str, Any]) -> None:
    """The agent loop. It returns when the model answers or a call waits for a person."""
    script = model(order["email"], order["item"])
    messages: list[dict[str, Any]] = [{"role": "user", "content": request(order)}]
    outcome = None
    try:
        while True:
            turn = script.send(outcome)
            reply = _reply(session, shop, messages, turn)
            if isinstance(turn, Ask):
                messages.append({"role": "user", "content": "Yes, please."})
            else:
                messages.append(shop.harness.run(reply["tool_calls"][0]))
            outcome = parse_result(messages[-1]["content"])
    except StopIteration as done:
        session.answer(_reply(session, shop, messages, Ask(done.value))["content"])
    except ApprovalRequired:
        return


def _reply(
    session: Session, shop: Shop, messages: list[dict[str, Any]], turn: ToolTurn | Ask
) -> dict[str, Any]:
    reply: dict[str, Any] = {"role": "assistant"}
    if isinstance(turn, Ask):
        reply["content"] = turn.question
    else:
        function = {"name": turn.tool, "arguments": json.dumps(turn.arguments)}
        call_id = f"call_{len(messages)}"
        reply["tool_calls"] = [{"id": call_id, "type": "function", "function": function}]
    tokens = 400 + 40 * len(messages)
    with session.model_call("scripted", messages, tools=shop.harness.tools) as call:
        call.finish(reply, input_tokens=tokens, output_tokens=40, cost_usd=tokens * _USD_PER_TOKEN)
    messages.append(reply)
    return reply
