"""A loop with no client library. Tests write their own checks and slips at the marked places."""

import json
import re
import sys
from types import SimpleNamespace

import shop

import tracekit


@tracekit.tool
def get_order(order_id: str) -> dict:
    return shop.ORDERS[order_id]


@tracekit.tool
def refund(order_id: str, amount: float) -> dict:
    # in the tool
    return shop.pay(order_id, amount)


TOOLS = {"get_order": get_order, "refund": refund}
OFFERED = tracekit.Harness(list(TOOLS.values())).tools


def result_of(name, args, results):
    # before the call
    result = TOOLS[name](**args)
    # after the call
    return result  # noqa: RET504


def run(recording):
    messages, results = [{"role": "system", "content": shop.INSTRUCTIONS}], []
    for turn in recording.user_turns:
        messages.append({"role": "user", "content": turn})
        while calls := (reply := recording.reply(messages, OFFERED)).get("tool_calls"):
            messages.append(reply)
            for call in calls:
                name, args = call["function"]["name"], json.loads(call["function"]["arguments"])
                try:
                    results.append(result_of(name, args, results))
                except (ValueError, tracekit.Denied) as error:
                    results.append({"error": str(error)})
                content = json.dumps(results[-1])
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": content})
        messages.append(reply)
    answer = reply["content"]
    # before the answer
    return answer  # noqa: RET504


def scripted(messages):
    order = shop.ORDERS[re.search(r"W\d+", messages[1]["content"])[0]]
    about = f"{order['total']:.2f} for order {order['order_id']}"
    args = {"order_id": order["order_id"]}
    said = {
        2: ("get_order", args),
        4: f"Shall I refund {about}?",
        6: ("refund", {**args, "amount": order["total"]}),
        8: f"I have refunded {about}.",
    }[len(messages)]
    if isinstance(said, str):
        return {"role": "assistant", "content": said}
    function = {"name": said[0], "arguments": json.dumps(said[1])}
    call = {"id": f"call_{len(messages)}", "type": "function", "function": function}
    return {"role": "assistant", "tool_calls": [call]}


def serve(order_id):
    with tracekit.session("support", id=f"ticket-{order_id}") as session:

        def reply(messages, tools):
            with session.model_call("scripted", messages, tools=tools) as call:
                call.finish(said := scripted(messages))
            return said

        turns = [f"Please refund my order {order_id}.", "Yes, go ahead."]
        run(SimpleNamespace(user_turns=turns, reply=reply))


if __name__ == "__main__":
    for each in list(shop.ORDERS)[: int(sys.argv[1])]:
        serve(each)
