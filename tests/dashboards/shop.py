"""A small refund agent, and damage to what it recorded."""

import contextlib

import tracekit
from tracekit.harness.approvals import approvals
from tracekit.store import Store

GUARDS = """\
version: 1
policy:
  - {allow: [get_order, refund, delegate]}
  - {name: too-much, deny: [refund], when: args.amount > 10000}
verifiers:
  - name: within-total
    tools: [refund]
    let: {order: 'latest("get_order", "order_id", args.order_id)'}
    require: args.amount <= order.total
    escalate: true
"""


@tracekit.tool
def get_order(order_id: str):
    if order_id == "missing":
        raise KeyError("no such order")
    return {"order_id": order_id, "total": 123.5}


@tracekit.tool
def refund(order_id: str, amount: float):
    return "refunded"


def guards_file(folder, text=GUARDS):
    (folder / "guards.yaml").write_text(text)
    return folder / "guards.yaml"


def ask_for_refund(guards, session_id, amount, said="Refund order W1, please."):
    """A session that looks up W1 and refunds it, if the guards let it."""
    with tracekit.session("support", id=session_id, input=said, guards=guards, role="clerk"):
        get_order("W1")
        with contextlib.suppress(tracekit.Blocked):
            refund("W1", amount)


def request_of(session_id):
    return next(approval for approval in approvals() if approval.session_id == session_id)


def edit_journal(old, new):
    """Change a recorded text behind the store's back."""
    for path in (Store().path / "journal").glob("*.log"):
        if old in (data := path.read_bytes()):
            path.write_bytes(data.replace(old, new, 1))
            return
    raise AssertionError(f"No journal holds {old}")
