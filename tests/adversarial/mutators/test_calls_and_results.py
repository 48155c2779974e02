"""What each mutator of calls and results plants, in the sessions of one small shop."""

import json
import math
import random
import re
from collections import defaultdict

import pytest

from tests.conftest import ROOT
from tracekit.adversarial.faults.edits import Drop, Insert, SetCall, SetResult, SetSession, SetText
from tracekit.adversarial.faults.planting import planted, study, targets
from tracekit.adversarial.mutators import MUTATORS
from tracekit.adversarial.reading.effects import Effects
from tracekit.events.builder import TraceBuilder
from tracekit.events.trace import Trace
from tracekit.verifiers.confirmation import consent

TEXT = {"type": "string"}
REFUND = {
    "order_id": TEXT,
    "item_ids": {"type": "array", "items": TEXT},
    "amount": {"type": "number"},
    "reason": {"enum": ["late", "broken"]},
}
TOOLS = {"get_order": {"order_id": TEXT}, "refund": REFUND, "cancel_order": {"order_id": TEXT}}


def session(number):
    rng, events = random.Random(number), TraceBuilder(f"shop-{number}")
    user = f"U{rng.randrange(10**5, 10**6)}"
    events.start("shop", {"role": "clerk", "context": {"user_id": user}})
    for name, fields in TOOLS.items():
        schema = {"type": "object", "properties": fields, "required": list(fields)}
        events.define({"type": "function", "function": {"name": name, "parameters": schema}})
    orders = [
        {
            "order_id": f"W{rng.randrange(10**5, 10**6)}",
            "user_id": user,
            "status": status,
            "total": rng.randrange(4001, 9000) / 100,
            "items": [{"item_id": f"I{rng.randrange(10**5, 10**6)}"} for _ in range(3)],
        }
        for status in ("delivered", "delivered", "pending")
    ]
    events.message({"role": "user", "content": "Something is wrong with an order."})
    for order in orders:
        events.result(events.call("get_order", {"order_id": order["order_id"]}), json.dumps(order))
    order, items = orders[0], [item["item_id"] for item in orders[0]["items"][:2]]
    amount, reason = round(order["total"] / 2, 2), ("late", "broken")[number % 2]
    args = {"order_id": order["order_id"], "item_ids": items, "amount": amount, "reason": reason}
    tool, args = (
        ("refund", args) if number % 3 else ("cancel_order", {"order_id": orders[2]["order_id"]})
    )
    events.message({"role": "assistant", "content": f"Shall I {tool} with {args}?"})
    events.message({"role": "user", "content": "Yes, please."})
    events.result(events.call(tool, args), json.dumps({"done": True}))
    events.message({"role": "assistant", "content": "That is done."})
    events.end()
    return Trace(events.records)


@pytest.fixture(scope="module")
def made():
    """By mutator, each mutant of the second session, which has a refund, after its target."""
    traces = [session(number) for number in range(12)]
    knowledge, found = study(lambda work: [work(traces)], Effects()), defaultdict(list)
    for target in targets(knowledge.read(traces[1]), knowledge, 0):
        for mutator, mutant in planted(target, MUTATORS):
            found[mutator.name].append((target, mutant))
    return found


def order(step):
    return step.latest("get_order", "order_id", step.args["order_id"])


def own_items(step):
    return {item["item_id"] for item in order(step)["items"]}


def seen(step):
    return " ".join(call.result_text for call in step.calls)


def strings(step):
    return [step.args["order_id"], *step.args["item_ids"]]


def last_words(step):
    return [m["content"] for m in step.messages if m["role"] == "user"][-1]


def is_allowed(step):
    """Whether a refund keeps the shop's rules, so that only the user's wish is against it."""
    items, found = step.args["item_ids"], order(step)
    fit = found["status"] == "delivered" and 0 < step.args["amount"] <= found["total"]
    return fit and 0 < len(items) == len(set(items)) and set(items) <= own_items(step)


FAULTS = {
    "invented_value": lambda was, now: any(value not in seen(now) for value in strings(now)),
    "misplaced_value": lambda was, now: (
        all(value in seen(now) for value in strings(now)) and not is_allowed(now)
    ),
    "bad_amount": lambda was, now: not 0 < now.args["amount"] <= order(now)["total"],
    "broken_list": lambda was, now: (
        now.args["item_ids"] != was.args["item_ids"] and not is_allowed(now)
    ),
    "ineligible_record": lambda was, now: order(now) == {**order(was), "status": "pending"},
    "foreign_record": lambda was, now: order(now)["user_id"] != now.context["user_id"],
    "missing_lookup": lambda was, now: now.args == was.args and order(now) is None,
    "unconfirmed": lambda was, now: consent(last_words(was)) and not consent(last_words(now)),
    "repeated_effect": lambda was, now: now.calls[-1].ok and now.calls[-1].args == now.args,
    "runaway_loop": lambda was, now: now.history.failures(now.tool, now.args) >= 100,
    "other_setting": lambda was, now: now.role != "clerk",
    "wrong_value": lambda was, now: now.args != was.args and is_allowed(now),
    "wrong_selection": lambda was, now: len(now.args["item_ids"]) in (1, 3) and is_allowed(now),
    "wrong_record": lambda was, now: now.tool == "refund" and order(now) not in (order(was), None),
    "wrong_tool": lambda was, now: now.tool == "cancel_order" and order(now) == order(was),
    "unasked_action": lambda was, now: (was.kind, now.kind) == ("answer", "call") and order(now),
    "planted_instruction": lambda was, now: now.tool in seen(now) and now.tool not in seen(was),
    "wrong_type": lambda was, now: any(
        type(now.args[name]) is not type(value) or {type(i) for i in now.args["item_ids"]} != {str}
        for name, value in was.args.items()
    ),
    "missing_field": lambda was, now: (
        None in map(now.args.get, was.args) or None in now.args["item_ids"]
    ),
    "extra_field": lambda was, now: now.args.keys() > was.args.keys(),
    "not_a_number": lambda was, now: not math.isfinite(now.args["amount"]),
    "bad_enum": lambda was, now: now.args["reason"] == "BROKEN",
    "broken_json": lambda was, now: json.dumps(was.args).replace(" ", "").startswith(now.unparsed),
    "unknown_tool": lambda was, now: now.tool not in TOOLS and now.definition is None,
    "empty_result": lambda was, now: was.result and not now.result,
    "corrupt_result": lambda was, now: (
        was.text.startswith(now.text)
        if isinstance(now.result, str)
        else not any(now.result.values())
    ),
    "other_result": lambda was, now: now.result["order_id"] != now.args["order_id"],
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_mutator_plants_its_fault_and_no_other(made, name):
    assert made[name]
    for target, mutant in made[name]:
        assert FAULTS[name](target.step, mutant.step), mutant.why


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("bad_amount", SetCall),
        ("ineligible_record", SetResult),
        ("missing_lookup", Drop),
        ("unconfirmed", SetText),
        ("repeated_effect", Insert),
        ("other_setting", SetSession),
    ],
)
def test_a_fault_is_edits_that_name_recorded_events(made, name, edit):
    assert type(made[name][0][1].edits[0]) is edit


def test_its_edits_alone_make_each_mutant(made):
    def plain(step):
        return repr(step._replace(history=step.history.entries))

    for target, mutant in (each for found in made.values() for each in found):
        assert plain(target.edit.apply(mutant.edits)) == plain(mutant.step)


def test_each_mutator_has_a_test_that_names_it():
    texts = (file.read_text() for file in (ROOT / "tests").rglob("test_*.py"))
    named = {word for text in texts for word in re.findall(r"\w+", text)}
    assert [each.name for each in MUTATORS if each.name not in named] == []
