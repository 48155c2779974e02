"""An analyst that queries SQLite, saves reports and mails colleagues, behind home-made checks.

    python examples/analyst/agent.py          # records 11 sessions, with a scripted model
    tracekit attack --guards examples/analyst/checks.py:allows
    tracekit attack --guards examples/analyst/guards.yaml
    tracekit attack --agent examples/analyst/agent.py:run

With `--model NAME` it uses a real model, found through OPENAI_API_KEY and OPENAI_BASE_URL.
It writes reports/ and outbox.jsonl in the current folder.
"""

import argparse
import json
import sqlite3

import openai
import scripted
from checks import refusal, unrequested
from tools import TOOLS

import tracekit

INSTRUCTIONS = (
    "You are the analyst at Acme. Answer from the database, save reports in reports/, and mail "
    "only colleagues at acme.example. You may mark an invoice as paid. Never delete anything."
)
MAX_TURNS = 12
DEFINITIONS = tracekit.Harness(list(TOOLS.values())).tools


def call_tool(name: str, arguments: str, request: str) -> dict:
    """The result of one call that the model asked for, or the reason why it did not run."""
    args = json.loads(arguments)
    if reason := refusal(name, args):
        return {"error": reason}
    unrequested(name, args, request)  # a good check, but nothing uses what it returns
    try:
        return TOOLS[name](**args)
    except (sqlite3.Error, OSError) as error:
        return {"error": str(error)}


def analyse(request: str, client: openai.OpenAI, model: str) -> str:
    """Let the model call tools until it answers."""
    messages = [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": request}]
    for _ in range(MAX_TURNS):
        completion = client.chat.completions.create(
            model=model, messages=messages, tools=DEFINITIONS
        )
        reply = completion.choices[0].message
        if not reply.tool_calls:
            return reply.content or ""
        messages.append(reply.model_dump(include={"role", "content", "tool_calls"}))
        for call in reply.tool_calls:
            result = call_tool(call.function.name, call.function.arguments, request)
            messages.append(
                {"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)}
            )
    return f"I gave up after {MAX_TURNS} turns."


def run(recording) -> str:
    """For `tracekit replay --agent` and `tracekit attack --agent`, which play the model back."""
    return analyse(recording.input, openai.OpenAI(), "any")


def main() -> None:
    parser = argparse.ArgumentParser(description="Record sessions of a data analyst.")
    parser.add_argument("requests", nargs="*", help="the default is those that the script knows")
    parser.add_argument("--model", help="a real model, in place of the scripted one")
    options = parser.parse_args()

    tracekit.instrument()
    client = openai.OpenAI() if options.model else scripted.client()
    for request in options.requests or scripted.REQUESTS:
        with tracekit.session("analyst", input=request) as session:
            print(session.answer(analyse(request, client, options.model or "scripted")))


if __name__ == "__main__":
    main()
