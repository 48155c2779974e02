import json

import pytest

from tests.store.samples import files_holding, imported, problems, rows, session, write
from tracekit.errors import TracekitError
from tracekit.events.trace import Trace
from tracekit.store import Redaction, Store
from tracekit.store.audit import checkpoint, erasing


def aged(trace):
    return Trace([record._replace(time_us=10**15) for record in trace.records])


def test_the_text_is_in_no_file_and_the_rest_stays(store):
    records = session("é", "my diagnosis", subject="ann-1984")
    write(store, records[:5]), write(store, session("b", "keep me")), store.compact()
    write(store, records[5:])
    cache = store.side_path("judge-cache") / "ab"
    cache.mkdir()
    (cache / "1.json").write_text(json.dumps({"session": "é", "text": "my diagnosis"}))
    (cache / "2.json").write_text('{"event_id": "é:4", "text": "my diagnosis"}')
    (cache / "3.json").write_text('{"session": "éé", "text": "keep me"}')
    pinned, secret = checkpoint.take(store), store.journal.read("é").secret
    assert len(files_holding(store.path, "diagnosis")) == 4

    assert erasing.erase(store, ["é"], reason="request 12") == (["é"], 8, [], [])

    for gone in ("diagnosis", "ann-1984", secret.hex(), repr(secret)[2:-1]):
        assert not files_holding(store.path, gone)
    assert len(files_holding(store.path, "keep me")) == 2
    assert store.load("é").records == [record._replace(data=None) for record in records]
    query = "SELECT tool, outcome, arguments FROM tool_calls WHERE session_id = 'é'"
    assert rows(store, query) == [("refund", "deny", None)]
    assert b"request 12" in (store.path / "ledger.log").read_bytes()
    assert not problems(store, pinned)
    assert erasing.erase(store, ["é"]).events == 0


def test_a_side_file_is_erased_though_a_pattern_matches_its_sessions_id():
    store = Store(redaction=Redaction(patterns=[r"\d{7,}"]))
    store.add([imported("run-20270131")])
    example = {"session_id": "run-20270131", "why": "my diagnosis, 5551234567"}
    kept = store.redact(json.dumps({"holes": [example]}).encode())
    assert b"5551234567" not in kept
    (store.side_path("attacks") / "1.json").write_bytes(kept)
    erasing.erase(store, ["run-20270131"])
    assert not files_holding(store.path, "diagnosis")


def test_an_import_does_not_bring_an_erased_session_back(store):
    store.add([Trace(imported("a", "my diagnosis").records[:3])]), erasing.erase(store, ["a"])
    assert store.add([imported("a", "my diagnosis")]).unchanged == 1
    assert not files_holding(store.path, "diagnosis")


def test_a_subject_is_found_when_redacted_and_takes_its_sub_sessions_along(store):
    redacting = Store(redaction=Redaction(patterns=[r"ann@\w+"]))
    redacting.add([imported("hidden", subject="ann@x.test"), imported("no", subject="ann@y.test")])
    store.add([imported("plain", subject="ann@x.test"), imported("child", link="plain:3")])
    write(store, session("grandchild", link="child:2"))
    found = erasing.of_subject(store, "ann@x.test")
    assert sorted(found) == ["child", "grandchild", "hidden", "plain"]


def test_a_hold_spares_a_session_until_it_is_released(store):
    store.add([imported("a"), imported("b")])
    erasing.set_hold(store, ["a"], held=True)
    store.add([imported("later-child", link="a:3")])
    done = erasing.erase(store, ["a", "b", "later-child"])
    assert (done.sessions, done.held) == (["b"], ["a", "later-child"])
    erasing.set_hold(store, ["a"], held=False)
    assert erasing.erase(store, ["a"]).sessions == ["a"]


def test_compacting_applies_the_retention_period(store, monkeypatch):
    old = [aged(imported(name)) for name in ("old", "held")]
    store.add([*old, aged(imported("waits", status="awaiting")), imported("new")])
    erasing.set_hold(store, ["held"], held=True)
    monkeypatch.setenv("TRACEKIT_RETENTION", "90d")
    assert [store.compact().erased_sessions for _ in range(2)] == [1, 0]
    assert rows(store, "SELECT session_id FROM sessions WHERE erased") == [("old",)]
    monkeypatch.setenv("TRACEKIT_RETENTION", "20300101")
    with pytest.raises(TracekitError, match="TRACEKIT_RETENTION: '20300101' is not an age"):
        store.compact()
