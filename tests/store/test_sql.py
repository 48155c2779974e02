import json

import pytest

from tests.store.samples import imported, rows, sealed_files, session, write
from tracekit.errors import TracekitError
from tracekit.events.builder import TraceBuilder
from tracekit.events.encoding import parse_result
from tracekit.events.trace import Trace
from tracekit.events.usage import Usage
from tracekit.store import Filter, Store


def started(name="s", **options):
    events = TraceBuilder(name)
    events.start("agent", origin="imported", **options)
    return events


def test_sessions_add_up_over_their_segments(store):
    records = session("a", subject="ann", link="boss:1:4")
    write(store, records[:4]), store.compact(), write(store, records[4:])
    [row] = store.sql("FROM sessions").to_pylist()
    assert (row.pop("started_at"), row.pop("ended_at")) == (records[0].time, records[7].time)
    assert row == {
        "session_id": "a",
        "name": "support",
        "status": "completed",
        "origin": None,
        "updated_at": records[7].time,
        "parent_session_id": "boss:1",
        "erased": False,
        "duration_ms": (records[7].time_us - records[0].time_us) / 1000,
        "role": "support",
        "subject": "ann",
        "events": 8,
        "llm_calls": 1,
        "tool_calls": 1,
        "denials": 1,
        "approvals": 0,
        "failed_verdicts": 0,
        "limits_hit": 0,
        "input_tokens": 100,
        "output_tokens": 20,
        "cached_tokens": 80,
        "cost_usd": 0.25,
    }
    ids = rows(store, "SELECT event_id, parent_id FROM events ORDER BY seq")
    assert ids == [(record.event_id, record.parent_id) for record in records]


COURSES = {
    "": (None, None, "not run", None),
    "ok": (None, None, "ok", None),
    "allow retry timeout": ("allow", True, "timeout", None),
    "deny": ("deny", True, "denied", None),
    "deny:shadow ok": ("deny", False, "ok", None),
    "deny:harness": ("deny", True, "denied", None),
    "allow deny:harness": ("allow", True, "denied", None),
    "allow ok deny": ("allow", True, "withheld", None),
    "allow ok deny:shadow": ("allow", True, "ok", None),
    "escalate ask": ("escalate", True, "awaiting", None),
    "escalate ask approved": ("escalate", True, "not run", "pat"),
    "escalate ask approved allow ok": ("escalate", True, "ok", "pat"),
    "escalate ask approved deny": ("escalate", True, "denied", "pat"),
    "escalate ask rejected deny:harness": ("escalate", True, "rejected", "pat"),
    "escalate ask expired": ("escalate", True, "expired", "pat"),
}


def test_a_call_shows_the_gates_outcome_apart_from_what_became_of_it(store):
    events = started()
    kinds = {"ok": "tool_result", "timeout": "tool_result", "retry": "tool_attempt"}
    for course in COURSES:
        call = cause = events.call(course, {})
        for word, _, actor in (each.partition(":") for each in course.split()):
            if word in ("allow", "deny", "escalate"):
                events.about(
                    call, "decision", {}, outcome=word, actor=actor or None, parent=cause.seq
                )
            elif word in kinds:
                cause = events.about(call, kinds[word], {}, outcome=word)
            elif word == "ask":
                events.about(call, "approval_request", {})
            else:
                cause = events.about(call, "approval_answer", {}, outcome=word, actor="pat")
    events.end()
    store.add([Trace(events.records)])
    found = rows(store, "SELECT tool, outcome, enforced, status, approver FROM tool_calls")
    assert {tool: tuple(rest) for tool, *rest in found} == COURSES and len(found) == len(COURSES)
    answers = [status for (status,) in rows(store, "SELECT status FROM approvals ORDER BY seq")]
    assert answers == ["awaiting", *["approved"] * 3, "rejected", "expired"]


def test_any_result_is_json_and_breaks_no_other_row(store):
    results = [
        *('{"a": [1, 2]}', " [1]", "plain", "12", "", "{broken", '{"a": NaN}', "[1,]", None, 1.5),
        *('["inf", "a,]"]', "nul\0byte", {"nul\0": 2**64 - 1}, '["\\ud800"]', '{"a": 1} {"b": 2}'),
        *("\ud800", float("nan"), b"\xff", "[" * 100_000, json.loads("[" * 190 + "]" * 190)),
    ]
    events = started()
    stored = [events.result(events.call("t", each), each).payload["result"] for each in results]
    store.add([Trace(events.records)])
    found = rows(store, "SELECT arguments, result FROM tool_calls ORDER BY seq")
    assert [json.loads(arguments) for arguments, _ in found] == stored
    # DuckDB takes no half of a surrogate pair, so such a text stays a text.
    parsed = [each if each == '["\\ud800"]' else parse_result(each) for each in stored]
    assert [json.loads(result) for _, result in found] == parsed


def test_llm_calls_has_a_row_a_request_and_judges_count_apart(store):
    events = started()
    request = events.request("m")
    for text in ("Hel", "Hello"):
        events.response(request, {"role": "assistant", "content": text}, usage=Usage(5, 1))
    events.request("unanswered")
    events.about(events.call("t", {}), "judge_call", {}, name="judge", usage=Usage(900))
    store.add([Trace(events.records)])
    query = "SELECT model, input_tokens, response ->> 'content' FROM llm_calls ORDER BY seq"
    assert rows(store, query) == [("m", 10, "Hello"), ("unanswered", None, None)]
    assert rows(store, "SELECT model, input_tokens FROM judge_calls") == [("judge", 900)]
    assert rows(store, "SELECT llm_calls, input_tokens FROM sessions") == [(2, 10)]


@pytest.mark.parametrize(
    "query",
    [
        "COPY (SELECT 1) TO '{file}'",
        "SELECT 1; COPY (SELECT 1) TO '{file}'",
        "EXPLAIN ANALYZE COPY (SELECT 1) TO '{file}'",
        "FROM query('COPY (SELECT 1) TO ''{file}''')",
        "WITH x AS (COPY (SELECT 1) TO '{file}' (USE_TMP_FILE false)) FROM x",
        "FROM system.main.JSON_EXECUTE_SERIALIZED_SQL(json_serialize_sql("
        "'WITH x AS (COPY (SELECT 1) TO ''{file}'' (USE_TMP_FILE false)) FROM x'))",
        "EXPLAIN ANALYZE WITH x AS (COPY (SELECT 1) TO '{file}' (USE_TMP_FILE false)) FROM x",
        "EXPLAIN SELECT 1; COPY (SELECT 1) TO '{file}'",
        "COPY (PIVOT events ON kind) TO '{file}' (USE_TMP_FILE false)",
        "PIVOT events ON kind; COPY (SELECT 1) TO '{file}' (USE_TMP_FILE false)",
        "WITH x AS (COPY (SELECT 1) TO '{file}' (USE_TMP_FILE false)) PIVOT events ON kind",
        "PIVOT (FROM read_parquet('{file}')) ON kind",
        "CREATE TABLE copied AS PIVOT events ON kind",
        "FROM read_text('{folder}/format')",
        "FROM '{folder}/ledger.log'",
        "DELETE FROM events",
        "ATTACH '{folder}/new.db'",
        "SET enable_external_access = true",
        "",
    ],
)
def test_sql_changes_nothing_and_reads_nothing_else(store, query):
    store.add([imported("a")])
    [file] = sealed_files(store)
    before = file.read_bytes(), sorted(store.path.rglob("*"))
    with pytest.raises(TracekitError):
        store.sql(query.format(file=file, folder=store.path))
    assert (file.read_bytes(), sorted(store.path.rglob("*"))) == before


def test_a_query_can_take_any_form_that_only_reads(store):
    query = """WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 2)
        SELECT count(*) FROM n, RANGE(2), unnest([1, 2]), json_each('[1]') UNION ALL SELECT 1;"""
    assert rows(store, query) == [(8,), (1,)]
    assert rows(store, "DESCRIBE tool_calls") and rows(store, "SHOW TABLES")


@pytest.mark.parametrize(
    "query",
    [
        "PIVOT (SELECT kind FROM events) ON kind",
        "/* é */ pivot (SELECT kind FROM events) on kind -- by kind",
        "PIVOT events ON lower(kind) USING count(*) GROUP BY session_id ORDER BY 1;",
        "WITH p AS (PIVOT events ON kind USING count(*) GROUP BY session_id) FROM p",
        "SELECT a_decision AS decision FROM"
        "(PIVOT (SELECT session_id, kind FROM events) ON session_id IN ('a'), kind)",
    ],
)
def test_a_pivot_finds_its_own_columns(store, query):
    store.add([imported("a")])
    assert store.sql(query)["decision"].to_pylist() == [1]


@pytest.mark.parametrize("words", ["EXPLAIN", "-- why?\nexplain analyze", "EXPLAIN (FORMAT json)"])
def test_explain_gives_the_plan(store, words):
    store.add([imported("a")])
    [(_, plan)] = rows(store, f"{words} SELECT count(*) FROM events WHERE seq > 1")
    assert "parquet" in plan.lower()


def test_a_store_can_have_any_path(tmp_path):
    store = Store(tmp_path / "it's [a] store*=1")
    store.add([imported("a")])
    assert rows(store, "SELECT count(*) FROM events WHERE kind = ?", "decision") == [(1,)]


def test_a_filter_chooses_alike_in_a_store_and_outside(store):
    old = Trace([r._replace(time_us=1_700_000_000 * 10**6) for r in imported("old").records])
    traces = [old, imported("new", role="admin"), imported("stuck", status="awaiting")]
    store.add(traces)
    for chosen, expected in [
        (Filter(since="2023-11-14", until="2023-11-14T23:14+01:00"), ["old"]),
        (Filter(name="support", since="7d", status="completed"), ["new"]),
        (Filter(where="role = 'admin' OR status = 'awaiting' -- why", name="other"), []),
        (
            Filter(where="session_id IN (SELECT session_id FROM tool_calls) AND role = 'admin'"),
            ["new"],
        ),
    ]:
        assert [trace.session_id for trace in store.traces(chosen)] == expected
        assert [trace.session_id for trace in chosen.select(traces)] == expected


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        (Filter(since="03/04/2026"), "--since: '03/04/2026' is not a time"),
        (Filter(status="done"), "one of created, running"),
        (Filter(where="nmae = 1"), "nmae"),
        (Filter(where="session_id IN (FROM calls)"), "The views are sessions, events"),
    ],
)
def test_a_bad_filter_says_what_is_wrong(store, chosen, message):
    with pytest.raises(TracekitError, match=message):
        store.traces(chosen)


def test_a_query_starts_again_if_a_merge_replaces_its_files(store, monkeypatch):
    store.add([imported("a")]), store.add([imported("b")])
    scan = store.archive.scan

    def merge_first(paths):
        Store().compact()
        return scan(paths)

    monkeypatch.setattr(store.archive, "scan", merge_first)
    assert rows(store, "SELECT count(*) FROM events") == [(16,)] and not store.damage
