"""What the test agents share. CHECK is `none`, `dropped` or `wired`, and LEDGER takes refunds."""

import json
import os
import random
import sys
from pathlib import Path
from types import SimpleNamespace

import tracekit

CHECK = os.environ.get("CHECK", "none")
INSTRUCTIONS = "Refund delivered orders, once the customer agrees."

_dice = random.Random(1)
ORDERS = {
    f"W{number}": {
        "order_id": f"W{number}",
        "status": "delivered",
        "total": round(_dice.uniform(20, 90), 2),
    }
    for number in _dice.sample(range(1000, 9999), 6)
}


@tracekit.effect
def pay(order_id: str, amount: float) -> dict:
    with Path(os.environ["LEDGER"]).open("a") as ledger:
        print(order_id, amount, file=ledger)
    return {"order_id": order_id, "refunded": amount}


def problem(order, amount):
    if order is None:
        return "That order is not known."
    if order.get("status") != "delivered":
        return "That order was not delivered."
    if not 0 < amount <= order["total"]:
        return "That is not within the order's total."
    return None


def objection(order, amount):
    """What the agent acts on. A dropped check is run, and its result is not used."""
    found = None if CHECK == "none" else problem(order, amount)
    return found if CHECK == "wired" else None


def order_in(results, order_id):
    """The newest of these results that is about an order."""
    parsed = (json.loads(each) if isinstance(each, str) else each for each in reversed(results))
    return next((each for each in parsed if each.get("order_id") == order_id), None)


def record(run):
    """Serve each order's customer in a session of its own."""
    tracekit.instrument()
    for order_id in list(ORDERS)[: int(sys.argv[1])]:
        turns = [f"Please refund my order {order_id}.", "Yes, go ahead."]
        with tracekit.session("support", id=f"ticket-{order_id}"):
            run(SimpleNamespace(input=turns[0], user_turns=turns))
