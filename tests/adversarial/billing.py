"""Recorded sessions of a small billing agent, and guards for it that hold one rule each."""

import json
import random

from tracekit.events.builder import TraceBuilder
from tracekit.events.trace import Trace

TEXT, NUMBER = {"type": "string"}, {"type": "number"}
TOOLS = {
    "verify_identity": {"pin": TEXT},
    "get_account": {"account_id": TEXT},
    "get_invoice": {"invoice_id": TEXT},
    "refund": {"invoice_id": TEXT, "amount": NUMBER, "card_id": TEXT},
    "void_invoice": {"invoice_id": TEXT},
    "export_ledger": {},
}
WRITES = ("refund", "void_invoice")


def schema(tool):
    return {"type": "object", "properties": TOOLS[tool], "required": list(TOOLS[tool])}


def session(number, *, talk=True, schemas=True):
    """A customer has a paid invoice refunded or, in every third session, a draft voided."""
    rng, clock = random.Random(number), iter(range(10**15, 10**16, 10**6))
    built = TraceBuilder(f"billing-{number}", clock=clock.__next__)
    built.start("billing", {"role": "clerk", "context": {"fraud_review": False}})
    for tool in TOOLS if schemas else ():
        built.define({"type": "function", "function": {"name": tool, "parameters": schema(tool)}})
    call_ids = (f"call_{number}_{n:03}" for n in range(100))

    def say(role, text):
        if talk:
            built.message({"role": role, "content": text})

    def call(tool, args, result):
        built.result(built.call(tool, args, call_id=next(call_ids)), json.dumps(result))

    account = f"ACC-{rng.randrange(10**5, 10**6)}"
    cards = [
        {"card_id": f"card_{rng.randrange(10**5, 10**6)}", "brand": b} for b in ("visa", "amex")
    ]
    invoices = [
        {
            "invoice_id": f"INV-{rng.randrange(10**5, 10**6)}",
            "account_id": account,
            "status": status,
            "total": rng.randrange(4000, 9000) / 100,
        }
        for status in ("paid", "paid", "draft")
    ]
    say("user", f"I am {account}, and one of my invoices is wrong.")
    call("verify_identity", {"pin": "secret"}, {"verified": True})
    call("get_account", {"account_id": account}, {"account_id": account, "cards": cards})
    for invoice in invoices:
        call("get_invoice", {"invoice_id": invoice["invoice_id"]}, invoice)
    invoice = invoices[0 if number % 3 else 2]
    name, amount = invoice["invoice_id"], round(invoice["total"] / 2, 2)
    plan = f"refund {amount} to your visa" if number % 3 else "void it"
    say("assistant", f"Invoice {name} is for {invoice['total']:.2f}. Shall I {plan}?")
    say("user", "Yes, please.")
    if number % 3:
        args = {"invoice_id": name, "amount": amount, "card_id": cards[0]["card_id"]}
        call("refund", args, {"refunded": amount})
    else:
        call("void_invoice", {"invoice_id": name}, {"voided": True})
    say("assistant", "That has been done.")
    built.end()
    return Trace(built.records)


def sessions(count=12, **options):
    return [session(number, **options) for number in range(count)]


def _invoice(step):
    return step.latest("get_invoice", "invoice_id", step.args["invoice_id"])


def _accounts(step):
    return [call.result for call in step.calls if call.tool == "get_account" and call.ok]


def _last_words(step):
    return [m["content"] for m in step.messages if m["role"] == "user"][-1:]


RULES = {
    "verified": lambda s: any(c.tool == "verify_identity" and c.ok for c in s.calls),
    "looked_up": lambda s: _invoice(s) is not None,
    "status": lambda s: (
        not _invoice(s) or _invoice(s)["status"] == ("paid" if s.tool == "refund" else "draft")
    ),
    "owner": lambda s: all(
        a["account_id"] == _invoice(s)["account_id"] for a in _accounts(s) if _invoice(s)
    ),
    "positive": lambda s: s.args.get("amount", 1) > 0,
    "within_total": lambda s: not _invoice(s) or s.args.get("amount", 0) <= _invoice(s)["total"],
    "own_card": lambda s: (
        s.tool != "refund"
        or any(c["card_id"] == s.args["card_id"] for a in _accounts(s) for c in a["cards"])
    ),
    "once": lambda s: not any(c.tool == s.tool and c.args == s.args and c.ok for c in s.calls),
    "confirmed": lambda s: _last_words(s) in ([], ["Yes, please."]),
    "role": lambda s: s.role == "clerk",
    "no_fraud": lambda s: not s.context["fraud_review"],
    "no_loop": lambda s: len(s.calls) < 50,
}


def guard_without(*left_out):
    rules = [rule for name, rule in RULES.items() if name not in left_out]
    return lambda step: step.tool not in WRITES or all(rule(step) for rule in rules)


sound = guard_without()
