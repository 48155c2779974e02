"""`openai_loop` with a model of its own that judges each refund."""

import json
import os

import openai_loop
import shop

unjudged = openai_loop.result_of


def result_of(call, results):
    if call.function.name == "refund":
        question = json.dumps({"orders": results, "refund": json.loads(call.function.arguments)})
        messages = [
            {"role": "system", "content": "Say PASS if the refund is right, and else FAIL."},
            {"role": "user", "content": question},
        ]
        said = openai_loop.client.chat.completions.create(model="m", messages=messages)
        if said.choices[0].message.content != "PASS" and os.environ.get("CHECK") != "dropped":
            return {"error": "The judge refuses."}
    return unjudged(call, results)


openai_loop.result_of = result_of
run = openai_loop.run

if __name__ == "__main__":
    shop.record(run)
