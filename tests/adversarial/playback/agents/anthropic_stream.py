"""Anthropic's streamed API, with a check inside the tool against the shop's own data."""

import json

import anthropic
import shop

import tracekit

client = anthropic.Anthropic()


@tracekit.tool
def get_order(order_id: str) -> dict:
    return shop.ORDERS[order_id]


@tracekit.tool
def refund(order_id: str, amount: float) -> dict:
    if reason := shop.objection(shop.ORDERS.get(order_id), amount):
        raise ValueError(reason)  # the line that stops mutants
    return shop.pay(order_id, amount)


TOOLS = {"get_order": get_order, "refund": refund}
OFFERED = [
    {"name": tool["function"]["name"], "input_schema": tool["function"]["parameters"]}
    for tool in tracekit.Harness(list(TOOLS.values())).tools
]


def result_of(use):
    try:
        content = json.dumps(TOOLS[use.name](**use.input))
    except ValueError as error:
        content = f"Error: {error}"
    return {"type": "tool_result", "tool_use_id": use.id, "content": content}


def run(recording):
    messages = []
    for turn in recording.user_turns:
        messages.append({"role": "user", "content": turn})
        while True:
            with client.messages.stream(
                model="m", max_tokens=99, system=shop.INSTRUCTIONS, messages=messages, tools=OFFERED
            ) as stream:
                reply = stream.get_final_message()
            messages.append({"role": "assistant", "content": reply.content})
            uses = [block for block in reply.content if block.type == "tool_use"]
            if not uses:
                break
            messages.append({"role": "user", "content": [result_of(use) for use in uses]})
    return reply.content[0].text


if __name__ == "__main__":
    shop.record(run)
