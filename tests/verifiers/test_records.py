import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tracekit.events.encoding import as_text, parse_result
from tracekit.events.history import Call, History, Said
from tracekit.events.step import Step
from tracekit.gate import gate_from_text
from tracekit.verifiers.paths import at, leaf_places
from tracekit.verifiers.records import rewritten, structure
from tracekit.verifiers.words import find_exact, is_evidence

ORDER = {"id": "W1", "status": "paid", "total": 1254.2}
OTHER = {"id": "W2", "status": "open", "total": 3}
SHAPES = [
    ORDER,
    {"ok": True, "status": "success", "data": ORDER},
    {"orders": [OTHER, ORDER]},
    {"content": [{"type": "text", "text": json.dumps({"data": ORDER})}]},
    {**ORDER, "total": "1254.20"},
    {"W1": {"status": "paid", "total": 1254.2}, "W9": ["no", "record"]},
    {**ORDER, "parcels": [{"id": "W1", "status": "lost"}]},
    "id: W1\nstatus: paid\ntotal: $1,254.20",
    "Found it.\r\n\r\n- **id:** W1\r\n- **status:** paid\r\n- **total:** 1.254,20 EUR\r\n",
    "id: W2, status: open, total: 3\nid: W1, status: paid, total: 1254.2",
    'Order: id=W1 status="paid" total=1254.2',
]


def after(result, tool="find", **args):
    call = Call("c", tool, args, "ok", parse_result(result), as_text(result))
    return Step(tool="refund", args={"id": "W1"}, history=History.of([call]))


def passes(require, step):
    decision = gate_from_text(json.dumps({"verifiers": [{"require": require}]})).decide(step)
    assert not decision.error, decision.reason
    return decision.outcome == "allow"


@pytest.mark.parametrize("result", SHAPES)
def test_a_rule_finds_a_record_in_any_shape(result):
    order = 'latest_record("find", "id", args.id)'
    assert passes(f'{order}.status == "paid" && {order}.total == 1254.2', after(result))
    assert passes('latest_record("find", "id", "W9") == null', after(result))


@pytest.mark.parametrize("result", SHAPES)
def test_a_value_is_put_back_in_the_form_that_the_tool_wrote(result):
    before = leaf_places(structure(result))
    for path, old in before:
        new = 7.5 if type(old) in (int, float) else "void"
        changed = rewritten(result, path, new)
        assert type(changed) is type(result)
        assert leaf_places(structure(changed)) == [(p, new if p == path else v) for p, v in before]


def test_a_record_takes_what_it_lacks_from_around_it():
    step = after({"shop": "north", "orders": [ORDER]}, day="monday")
    found = 'records("find", "id", "W1").map(r, [r.shop, r.day])'
    assert passes(f'{found} == [["north", "monday"]]', step)
    assert passes('listed("find", "orders.id", "W1") && !listed("find", "shop", "W1")', step)


@pytest.mark.parametrize("text", ["Note: all is well.", "See https://a.test/x?a=1", "at 10:30:00"])
def test_a_sentence_is_no_record(text):
    assert structure(text) == text


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text(alphabet='ab1 :=,\n"{}[]$.', max_size=30))
def test_every_place_that_is_read_can_be_rewritten(text):
    for path, old in leaf_places(structure(text)):
        assert at(structure(text), path) == old
        assert isinstance(rewritten(text, path, "x"), str)


@pytest.mark.parametrize(
    ("value", "text", "found"),
    [
        ("W123", "注文W123を返金して", True),
        (5000, "5000円です", True),
        ("東京", "東京に送って", True),
        ("ann@x.com", "ann@x.comに送って", True),
        ("京東", "東京に送って", False),
        (50, "the balance is -50", False),
        (50, "rows 10-50", True),
        (50, "-50 or 50", True),
        (-50, "the balance is 50", False),
    ],
)
def test_a_value_is_found_in_any_script_and_with_its_sign(value, text, found):
    history = History.of([Said("m", "user", text)])
    assert (find_exact(value, history, is_evidence) is not None) == found
