"""A complete agent on tracekit's harness, for any OpenAI-compatible endpoint.

    export OPENAI_BASE_URL=http://127.0.0.1:8080/v1 OPENAI_API_KEY=none
    python examples/agent_loop.py --model MODEL "Order W1 arrived broken. Refund it."

A large refund makes it exit with status 3, and print the commands that approve it and go on.
"""

import argparse
import sys
from pathlib import Path

import openai

import tracekit

GUARDS = Path(__file__).with_suffix(".yaml")
INSTRUCTIONS = "You help a shop's customers. Look an order up before you refund it."
ORDERS = {"W1": {"item": "lamp", "total": 40.0}, "W2": {"item": "desk", "total": 400.0}}


def get_order(order_id: str) -> dict:
    """Look up an order."""
    return {"order_id": order_id, **ORDERS[order_id]}


def refund(order_id: str, amount: float) -> dict:
    """Refund all or part of an order."""
    return {"order_id": order_id, "refunded": amount}


harness = tracekit.Harness([get_order, refund])


def converse(session: tracekit.Session, client: openai.OpenAI, model: str) -> str:
    """Go on from wherever the session stands, until the model answers."""
    messages = session.messages
    if not messages:
        sys.exit(f"Session {session.id} has no conversation to go on with.")
    while True:
        run_tools(messages)
        # The instrumented client fills this call in with the reply and its tokens.
        with session.model_call(model, messages, tools=harness.tools) as call:
            completion = client.chat.completions.create(
                model=model,
                messages=messages,
                tools=harness.tools,
                # With a budget spent this is the last call, so it has to be the answer.
                tool_choice="none" if call.wrap_up else "auto",
            )
        reply = completion.choices[0].message
        messages.append(
            reply.model_dump(include={"role", "content", "tool_calls"}, exclude_none=True)
        )
        if not reply.tool_calls:
            return session.answer(reply.content or "")


def run_tools(messages: list[dict]) -> None:
    """Answer the last reply's calls. If one must wait, the others are still dealt with.

    After a resumption, a side effect that has run gives its recorded result and is not repeated.
    """
    waiting = None
    for tool_call in messages[-1].get("tool_calls", []):
        try:
            messages.append(harness.run(tool_call))
        except tracekit.ApprovalRequired as error:
            waiting = error
    if waiting is not None:
        raise waiting


def main() -> int:
    parser = argparse.ArgumentParser(description="A support agent that is guarded by tracekit.")
    parser.add_argument("--model", required=True)
    start = parser.add_mutually_exclusive_group(required=True)
    start.add_argument("request", nargs="?", help="what the customer says")
    start.add_argument("--resume", metavar="SESSION_ID")
    options = parser.parse_args()

    tracekit.instrument()
    client = openai.OpenAI()
    try:
        with tracekit.session("support", guards=GUARDS, id=options.resume) as session:
            if options.request:
                session.message(INSTRUCTIONS, role="system")
                session.message(options.request)
            print(converse(session, client, options.model))
    except tracekit.ApprovalRequired:
        for approval in tracekit.approvals():
            if approval.session_id == session.id:
                print(f"{approval.reason} To allow {approval.tool} {approval.arguments}:")
                print(f"  tracekit approvals approve {approval.event_id}")
        print(f"Then: python {sys.argv[0]} --model {options.model} --resume {session.id}")
        return 3
    except tracekit.Denied as denied:  # the answer is withheld, or the model would not wrap up
        print(f"Stopped: {denied.reason} See `tracekit why {denied.event_id}`.", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
