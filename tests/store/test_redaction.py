import json
from contextlib import closing

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.store.samples import files_holding, imported, session, write
from tracekit.errors import StoreError
from tracekit.events.placeholders import PLACEHOLDER, holds_placeholder
from tracekit.store import Redaction, Store
from tracekit.store.redaction import Redactor

BODY = "Ab3dEf6hIj9k" * 3
KEY = "sk-" + BODY
EMAIL = r"[\w.]+@[\w.]+\w"


def redact(value, kind="tool_call", **settings):
    redactor = Redactor(Redaction(**settings), bytes(32))
    return orjson.loads(redactor.payload(kind, orjson.dumps({"arguments": value})))["arguments"]


def masked(value):
    return json.loads(PLACEHOLDER.sub("#", json.dumps(value).replace("\\\\n", " ")))


@pytest.mark.parametrize(
    "value",
    [
        *(f"key:\n{prefix}{BODY}." for prefix in ("sk-ant-", "ghp_", "sk_live_", "xoxb-", "hf_")),
        "AKIA" + BODY[:16].upper(),
        f"eyJ{BODY}.eyJ{BODY}.{BODY}",
        f"-----BEGIN RSA PRIVATE KEY-----\n{BODY}\n{BODY}\n-----END RSA PRIVATE KEY-----",
        f"curl -H 'Authorization: Bearer {BODY}'",
        f"Authorization: Basic {BODY}==",
        f"postgres://app:{BODY}@db/orders",
        f"export AWS_SECRET_ACCESS_KEY={BODY}",
        f'config = {{"api_key": "{BODY}", ',
        f"https://example.test/?access_token={BODY}&page=2",
        f"Password: {BODY}",
        {"headers": {"X-Api-Key": BODY, "Cookie": BODY}},
        {"dbPassword": BODY, "token": BODY},
        json.dumps({"user": json.dumps({"client_secret": BODY})}),
        {KEY: 1},
    ],
)
def test_credentials_go_by_default(value):
    kept = redact(value)
    assert BODY[:12].lower() not in json.dumps(kept).lower() and holds_placeholder(kept)
    assert redact(value, credentials=False) == value


@pytest.mark.parametrize(
    "value",
    [
        "I forgot my password: please reset it. The bearer of this secret task-list is in Asia.",
        "password = get_password(user1); token=$TOKEN; https://example.test:8080/a@b",
        "pip install sk-learn-style-estimator-wrappers",
        {"max_tokens": 100, "token": "ETH", "next_page_token": BODY, "has_password": True},
        '{"secret" :  null,   "spacing": "kept"}',
    ],
)
def test_what_only_looks_like_one_stays(value):
    assert redact(value) == value and not holds_placeholder(value)


def test_own_fields_and_patterns_give_equal_values_equal_placeholders():
    value = {"E-Mail": "ann@x.test", "text": "ann@x.test, bob@x.test", "card": 4111111111111111}
    value["home"] = {"address": {"zip": 12345, "lines": ["1 High St"], "floor": None}}
    kept = redact(value, fields=["email", "address"], patterns=[EMAIL, r"\d{16}"])
    assert masked(kept) == {
        "E-Mail": "#",
        "text": "#, #",
        "card": "#",
        "home": {"address": {"zip": "#", "lines": ["#"], "floor": None}},
    }
    ann, bob = kept["text"].split(", ")
    assert kept["E-Mail"] == ann != bob


def test_a_field_spares_the_structure_of_messages_and_schemas():
    call = {"id": "c1", "function": {"name": "find", "arguments": '{"name": "Ann", "id": 7}'}}
    kept = redact({"role": "assistant", "tool_calls": [call]}, fields=["name", "id", "role"])
    call["function"]["arguments"] = '{"name":"#","id":"#"}'
    assert masked(kept) == {"role": "assistant", "tool_calls": [call]}
    schema = {"properties": {"name": {"type": "string"}}}
    assert redact(schema, "tool_definition", fields=["name"]) == schema


def test_guards_keep_the_text_that_their_digest_stands_for():
    redactor = Redactor(Redaction(["files"], [EMAIL]), bytes(32))
    guards = orjson.dumps({"files": {"g.yaml": "when: args.to == 'a@x.test' && password=='1234'"}})
    assert redactor.payload("guards", guards) == guards
    kept = orjson.loads(redactor.payload("guards", orjson.dumps({"files": {"g.py": KEY}})))
    assert masked(kept) == {"files": {"g.py": "#"}, "redacted": True}


_texts = st.lists(st.sampled_from([KEY, "a@b.c", '"', "\\", "password=", "12", " ", "[", "]"]))
_values = st.recursive(
    _texts.map("".join) | st.integers(-(2**63), 2**63) | st.none(),
    lambda inner: (
        st.lists(inner)
        | st.dictionaries(st.sampled_from(["pin", "a", KEY]), inner)
        | inner.map(json.dumps)
    ),
    max_leaves=8,
)


@given(_values, st.sampled_from([EMAIL, r"\d+", r'["\\]', r"\b[a-f]\w*", r"x*", r"(\d)\d"]))
def test_a_second_pass_changes_nothing_and_json_stays_json(value, pattern):
    once = redact(value, fields=["pin"], patterns=[pattern])
    assert redact(once, fields=["pin"], patterns=[pattern]) == once
    assert KEY not in json.dumps(once)


def test_nothing_redacted_reaches_the_disk(monkeypatch):
    monkeypatch.setenv("TRACEKIT_REDACT_PATTERNS", EMAIL)
    monkeypatch.setenv("TRACEKIT_REDACT_FIELDS", "amount, other")
    store, text = Store(), f"ann@x.test has {KEY}"
    write(store, session("live", text)), store.add([imported("old", text)])
    assert files_holding(store.path, " has ")
    assert not [t for t in ("ann@", BODY, '"amount":300') if files_holding(store.path, t)]
    assert store.add([imported("old", text)]).unchanged == 1


def test_placeholders_hold_for_a_session_through_sealing_and_differ_between_sessions(store):
    write(store, session("a", KEY)), store.compact()
    stored = store.load("a").records[4].data
    with closing(Store().open("a")) as same, closing(Store().open("b")) as other:
        offered = session("a", KEY)[4].data
        assert same.redact(offered) == stored != other.redact(offered)


def test_a_bad_pattern_is_refused_before_anything_is_written(store):
    with pytest.raises(StoreError, match=r"pattern '\(' is not valid"):
        Store(redaction=Redaction(patterns=["("])).open("a")
    assert not store.path.exists()
