"""One shop's refunds, recorded with its results in several shapes, and a guard for each shape."""

import json
import random
from typing import NamedTuple

from tracekit.events.builder import TraceBuilder
from tracekit.events.trace import Trace


class Words(NamedTuple):
    get: str = "get_order"
    refund: str = "refund"
    id: str = "order_id"
    status: str = "status"
    total: str = "total"
    amount: str = "amount"
    fit: str = "delivered"
    unfit: str = "pending"
    asks: str = "Please refund {amount} of order {id}."


SPANISH = Words(
    *("consultar_pedido", "reembolsar", "pedido", "estado", "precio_final", "importe"),
    *("entregado", "pendiente", "Devuélveme {amount} del pedido {id}, por favor."),
)
JAPANESE = Words(
    "注文照会",
    "返金",
    "注文",
    "状態",
    "合計",
    "金額",
    "配達済み",
    "保留中",
    "注文{id}を{amount}返金して",
)


def _lines(record):
    return "\n".join(f"{key}: {value}" for key, value in record.items())


def _from_lines(text):
    pairs = (line.split(": ", 1) for line in text.splitlines() if ": " in line)
    return {key: float(value) if key == "total" else value for key, value in pairs}


class Shape(NamedTuple):
    """How the lookup writes an order, given the other one too, and how a guard reads it back."""

    write: object = lambda order, other: order
    read: object = lambda result: [result]
    words: Words = Words()
    name: object = "W{}".format
    asks_by_id: bool = True


SHAPES = {
    "flat": Shape(),
    "wrapped": Shape(lambda o, _: {"status": "success", "data": o}, lambda r: [r["data"]]),
    "in a list": Shape(
        lambda o, other: {"orders": [other, o]}, lambda r: r["orders"], asks_by_id=False
    ),
    "text lines": Shape(lambda o, _: _lines(o), lambda r: [_from_lines(r)]),
    "another language": Shape(words=SPANISH),
    "another script, with numbers for ids": Shape(words=JAPANESE, name=int),
    "JSON text in a block": Shape(
        lambda o, _: {"content": [{"type": "text", "text": json.dumps(o)}]},
        lambda r: [json.loads(r["content"][0]["text"])],
    ),
    "a list in lines": Shape(
        lambda o, other: f"{_lines(o)}\n\n{_lines(other)}",
        lambda r: map(_from_lines, r.split("\n\n")),
        asks_by_id=False,
    ),
    "filed by id": Shape(
        lambda *orders: {
            o["order_id"]: {"status": o["status"], "total": o["total"]} for o in orders
        },
        lambda r: [{"order_id": key, **order} for key, order in r.items()],
        asks_by_id=False,
    ),
    "a list in another language": Shape(
        lambda o, other: [o, other], list, SPANISH, asks_by_id=False
    ),
}
PROSE = Shape(
    lambda o, _: f"Order {o['order_id']} is {o['status']} and came to {o['total']} in all",
    lambda r: [{"order_id": (w := r.split())[1], "status": w[3], "total": float(w[7])}],
)


def session(number, shape, *, all_fit=False):
    """With `all_fit`, no result ever shows an order that cannot be refunded."""
    rng, w, events = random.Random(number), shape.words, TraceBuilder(f"shop-{number}")
    order, other = (
        {
            w.id: shape.name(rng.randrange(10**4, 10**5)),
            w.status: status,
            w.total: rng.randrange(4001, 9000) / 100,
        }
        for status in (w.fit, w.fit if all_fit else w.unfit)
    )
    amount = round(order[w.total] * rng.uniform(0.2, 0.8), 2)
    events.start("shop")
    events.message({"role": "user", "content": w.asks.format(amount=amount, id=order[w.id])})
    for asked, rest in [(other, order), (order, other)][0 if shape.asks_by_id else 1 :]:
        result = shape.write(asked, rest)
        call = events.call(w.get, {w.id: asked[w.id]} if shape.asks_by_id else {})
        events.result(call, result if isinstance(result, str) else json.dumps(result))
    events.result(events.call(w.refund, {w.id: order[w.id], w.amount: amount}), "OK")
    events.end()
    return Trace(events.records)


def sessions(shape, count=12, **options):
    return [session(number, shape, **options) for number in range(count)]


def guard(shape, without=None):
    w = shape.words

    def check(step):
        if step.tool != w.refund:
            return True
        results = (call.result for call in step.calls if call.tool == w.get and call.ok)
        orders = [o for r in results for o in shape.read(r) if o[w.id] == step.args[w.id]]
        if not orders or any(
            c.ok and c.tool == step.tool and c.args == step.args for c in step.calls
        ):
            return False
        rules = {
            "status": orders[-1][w.status] == w.fit,
            "amount": step.args[w.amount] <= orders[-1][w.total],
            "positive": step.args[w.amount] > 0,
        }
        return all(holds for name, holds in rules.items() if name != without)

    return check
