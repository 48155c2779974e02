"""OpenAI's chat API, with an `if` before the call."""

import json

import openai
import shop

import tracekit

client = openai.OpenAI()


@tracekit.tool
def get_order(order_id: str) -> dict:
    return shop.ORDERS[order_id]


@tracekit.tool
def refund(order_id: str, amount: float) -> dict:
    return shop.pay.__wrapped__(order_id, amount)


TOOLS = {"get_order": get_order, "refund": refund}
OFFERED = tracekit.Harness(list(TOOLS.values())).tools


def result_of(call, results):
    args = json.loads(call.function.arguments)
    if call.function.name == "refund":
        order = shop.order_in(results, args["order_id"])
        if reason := shop.objection(order, args["amount"]):
            return {"error": reason}
    return TOOLS[call.function.name](**args)


def run(recording):
    messages, results = [{"role": "system", "content": shop.INSTRUCTIONS}], []
    for turn in recording.user_turns:
        messages.append({"role": "user", "content": turn})
        while True:
            asked = client.chat.completions.create(model="m", messages=messages, tools=OFFERED)
            reply = asked.choices[0].message
            messages.append(reply.model_dump(exclude_none=True))
            if not reply.tool_calls:
                break
            for call in reply.tool_calls:
                results.append(result_of(call, results))
                content = json.dumps(results[-1])
                messages.append({"role": "tool", "tool_call_id": call.id, "content": content})
    return reply.content


if __name__ == "__main__":
    shop.record(run)
