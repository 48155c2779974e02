import dataclasses
import datetime
import decimal
import enum
import hashlib
import json
import pathlib

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracekit.events import encoding
from tracekit.events.encoding import encode, parse_arguments, snapshot


@dataclasses.dataclass
class Point:
    x: float
    _hidden: int = 1


class Colour(enum.Enum):
    RED = "red"


class Order(pydantic.BaseModel):
    total: float


class Unprintable:
    def __repr__(self):
        raise RuntimeError


@pytest.mark.parametrize(
    ("value", "recorded"),
    [
        (float("nan"), {"$type": "float", "repr": "nan"}),
        ([None, float("-inf")], [None, {"$type": "float", "repr": "-inf"}]),
        (b"\xff", {"$type": "bytes", "base64": "/w=="}),
        ("a\ud800", "a\\ud800"),
        (2**70, {"$type": "int", "hex": "0x400000000000000000"}),
        (Point(1.5), {"x": 1.5, "_hidden": 1}),
        (Colour.RED, "red"),
        (Order(total=3), {"total": 3.0}),
        (decimal.Decimal("19.99"), 19.99),
        (decimal.Decimal("NaN"), {"$type": "Decimal", "repr": "Decimal('NaN')"}),
        (datetime.date(2026, 1, 2), "2026-01-02"),
        (pathlib.PurePosixPath("a/b"), "a/b"),
        ({1: "a", "1": "b"}, {"1": "a", "1'": "b"}),
        ({3, 1}, [1, 3]),
        (Unprintable(), {"$type": "Unprintable", "unreadable": "RuntimeError"}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_an_awkward_value_is_recorded_as_what_it_was(value, recorded):
    assert snapshot({"value": value}) == {"value": recorded}


def test_a_cycle_is_marked_and_a_shared_part_is_not():
    shared = [1]
    value = {"a": shared, "b": shared}
    value["self"] = value
    assert snapshot(value) == {"a": [1], "b": [1], "self": {"$type": "cycle"}}


def test_nesting_past_the_limit_is_cut_with_a_mark():
    value = []
    for _ in range(5000):
        value = [value]
    assert b'{"$type":"cut","of":"list"}' in encode({"result": value})


def test_a_generator_is_not_consumed():
    items = (n for n in range(3))
    assert snapshot(items)["$type"] == "generator"
    assert list(items) == [0, 1, 2]


def test_a_value_past_the_size_limit_is_cut_with_a_digest(monkeypatch):
    monkeypatch.setattr(encoding, "MAX_VALUE_BYTES", 100_000)
    text = "x" * 100_001
    stored = json.loads(encode({"result": text, "attempts": 2}))
    assert stored["attempts"] == 2
    assert stored["result"]["sha256"] == hashlib.sha256(text.encode()).hexdigest()
    assert text.startswith(stored["result"]["start"])


scalars = st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.text()
finite = st.floats(allow_nan=False, allow_infinity=False)


@given(st.recursive(scalars | finite, lambda v: st.lists(v) | st.dictionaries(st.text(), v)))
@pytest.mark.slow
def test_json_survives_unchanged(value):
    assert snapshot(value) == value


@pytest.mark.parametrize("text", ['{"amount": 1', "null", "[]", "", '{"amount": NaN}'])
def test_arguments_that_are_no_object_stay_as_they_came(text):
    assert parse_arguments(text) == text
