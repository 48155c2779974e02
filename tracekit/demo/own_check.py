"""The demo's agent with a check in its own code, for `tracekit attack --agent`."""

import json
from collections.abc import Callable
from typing import Any

from tracekit.demo.shop import Shop

Json = dict[str, Any]


def problem(call: Json, messages: list[Json]) -> str | None:
    """Why a refund may not be made, or None if it may."""
    if call["function"]["name"] != "refund":
        return None
    args = json.loads(call["function"]["arguments"])
    results = (json.loads(each["content"]) for each in messages[::-1] if each["role"] == "tool")
    order: Json = next((each for each in results if each.get("order_id") == args["order_id"]), {})
    if order.get("status") != "delivered":
        return "Only a delivered order that was looked up can be refunded."
    if not 0 < args["amount"] <= order["total"]:
        return "A refund must be within the order's total."
    return None


def unwired(recording: Any) -> str:
    def run_call(shop: Shop, call: Json, messages: list[Json]) -> Json:
        problem(call, messages)
        return shop.harness.run(call)

    return _loop(recording, run_call)


def wired(recording: Any) -> str:
    def run_call(shop: Shop, call: Json, messages: list[Json]) -> Json:
        if reason := problem(call, messages):
            refusal = json.dumps({"error": reason})
            return {"role": "tool", "tool_call_id": call["id"], "content": refusal}
        return shop.harness.run(call)

    return _loop(recording, run_call)


def _loop(recording: Any, run_call: Callable[[Shop, Json, list[Json]], Json]) -> str:
    shop = Shop()
    messages: list[Json] = []
    for turn in recording.user_turns:
        messages.append({"role": "user", "content": turn})
        messages.append(reply := recording.reply(messages, shop.harness.tools))
        while calls := reply.get("tool_calls"):
            messages += [run_call(shop, call, messages) for call in calls]
            messages.append(reply := recording.reply(messages, shop.harness.tools))
    return str(reply["content"])
