"""The agent whose sessions lie in `store`, as commit 171d05a wrote them.

They were made by running this file with that commit's tracekit, and stay as they are.
"""

import contextlib
import os
from pathlib import Path

import tracekit

GUARDS = Path(__file__).with_name("guards.yaml")
TOKEN = "tok_1NirD82eZvKYlo2C"
ran = []


@tracekit.tool
def send_email(body: str):
    ran.append(body)
    return "sent"


@tracekit.tool
def refund(payment_token: str, amount: float):
    if amount == 13 and __name__ == "__main__":
        os._exit(0)
    ran.append(amount)
    return {"refunded": amount}


@tracekit.tool
def delegate(task: str):
    with tracekit.session("worker", input=task):
        send_email("from the worker")
        refund(TOKEN, 200)


def paused():
    with tracekit.session("support", id="paused", guards=GUARDS, input="Refund me.", role="staff"):
        send_email("on its way")
        refund(TOKEN, 100)


def paused_batch():
    harness = tracekit.Harness([send_email, refund])
    with tracekit.session("support", id="batch", guards=GUARDS):
        harness.run({"id": "a:0", "name": "send_email", "arguments": {"body": "by id"}})
        harness.run(
            {"id": "a:1", "name": "refund", "arguments": {"payment_token": TOKEN, "amount": 150}}
        )


def paused_below():
    with tracekit.session("support", id="parent", guards=GUARDS):
        delegate("Refund it.")


if __name__ == "__main__":
    with tracekit.session("support", id="sealed", guards=GUARDS):
        refund(TOKEN, 5)
        with tracekit.session("worker", id="sealed-worker"):
            for body in "abc":
                send_email(body)
    tracekit.Store().compact()
    for run in (paused, paused_batch, paused_below):
        with contextlib.suppress(tracekit.ApprovalRequired):
            run()
    with tracekit.session("support", id="killed", guards=GUARDS):
        refund(TOKEN, 13)
