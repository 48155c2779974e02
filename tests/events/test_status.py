"""The SQL view and the dashboard say of every call what the state machine says."""

import random
from collections import Counter
from contextlib import ExitStack, closing

import pytest

import tracekit
from tracekit.dashboards.data.story import rows_of
from tracekit.events.builder import TraceBuilder
from tracekit.events.status import RAN, STOPPED, CallStatuses, call_statuses
from tracekit.events.trace import Trace

RESULTS = [
    ("tool_result", each, None) for each in ("ok", "error", "timeout", "unknown", "cancelled")
]
ALLOW, DENY, ESCALATE = (("decision", each, None) for each in ("allow", "deny", "escalate"))
SHADOW = [("decision", each, "shadow") for each in ("allow", "deny", "escalate")]
ANSWERS = [
    ("approval_answer", each, "ann") for each in ("approved", "rejected", "expired", "unknown")
]
NEXT = {
    "proposed": [ALLOW, DENY, ESCALATE, ESCALATE, *SHADOW, *RESULTS[:2]],
    "running": [DENY, ESCALATE, ("tool_attempt", "error", None), *RESULTS],
    "awaiting": [DENY, ESCALATE, *ANSWERS, RESULTS[0]],
    "approved": [ALLOW, DENY, ANSWERS[1], RESULTS[0]],
    "not run": [DENY, RESULTS[0]],
    **dict.fromkeys(("rejected", "expired", "denied"), (DENY,)),
    **dict.fromkeys(RAN, (ALLOW, DENY, ESCALATE, SHADOW[1], RESULTS[0])),
}
"""The events that the harness, an adapter or an importer can write about a call of each status."""


def any_session(name, chance):
    events, statuses = TraceBuilder(name), CallStatuses()
    events.start("s", origin=chance.choice([None, None, "external", "imported"]))
    for _ in range(chance.randrange(2, 16)):
        move, last = chance.random(), len(events.records) - 1
        if move < 0.25 or not statuses:
            record = events.call("pay", {})
        elif move < 0.33:
            record = events.end(chance.choice(["completed", "failed", "cancelled"]))
        elif move < 0.41:
            status = chance.choice(["running", "awaiting", "interrupted"])
            record = events.add("state_change", {}, last, outcome=status)
        else:
            seq = chance.choice(list(statuses))
            kind, outcome, actor = chance.choice(NEXT[statuses[seq]])
            record = events.about(events.records[seq], kind, {}, outcome=outcome, actor=actor)
        statuses.feed(record)
    return events.records


@pytest.mark.slow
def test_sql_and_the_dashboard_agree_with_the_state_machine():
    chance, store = random.Random(16), tracekit.Store()
    sessions = [any_session(f"s{number}", chance) for number in range(1500)]
    store.add(Trace(records) for records in sessions[100:])
    with ExitStack() as stack:
        for records in sessions[:100]:  # these have a live process
            writer = stack.enter_context(closing(store.open(records[0].session_id)))
            writer.lock()
            writer.append(records, sync=False)
            writer.unlock()
        rows = store.sql("SELECT event_id, status FROM tool_calls").to_pylist()
        traces = list(store.traces())
    expected = {
        f"{trace.session_id}:{seq}": status
        for trace in traces
        for seq, status in call_statuses(trace.records, interrupted=trace.interrupted).items()
    }
    shown = {r.head.event_id: r.status for trace in traces for r in rows_of(trace) if r.is_call}
    assert {row["event_id"]: row["status"] for row in rows} == expected
    assert shown == expected
    assert Counter(expected.values()).keys() == RAN | STOPPED | {
        "awaiting",
        "running",
        "interrupted",
    }
