"""A fork's log repeats its origin's history, which happened once."""

import pytest

from tests.importers.samples import of_kind, read, write_lines
from tracekit import Store
from tracekit.importers import Report, import_traces


def claude(session, turns, opened=None):
    """The log of a session that ran one command in each of these minutes."""
    lines = [] if opened is None else [("queue-operation", opened, {})]
    for n in turns:
        use = {"type": "tool_use", "id": f"t{n}", "name": "Bash", "input": {"command": f"job {n}"}}
        result = {"type": "tool_result", "tool_use_id": f"t{n}", "content": "ok"}
        lines += [
            ("user", n, {"content": f"Run {n}"}),
            ("assistant", n, {"id": f"m{n}", "content": [use], "usage": {"input_tokens": 100}}),
            ("user", n, {"content": [result]}),
        ]
    return [
        {"type": kind, "sessionId": session, "timestamp": f"2026-01-01T10:0{minute}:00Z"}
        | ({"uuid": f"u{index}", "message": {"role": kind, **message}} if message else {})
        for index, (kind, minute, message) in enumerate(lines)
    ]


def codex(session, turns, opened=None):
    lines = [("session_meta", {"id": session, "forked_from_id": opened and "origin"})]
    for count, n in enumerate(turns, 1):
        call = {"name": "shell", "call_id": f"t{n}", "arguments": f'{{"command": "job {n}"}}'}
        total = {"total_token_usage": {"input_tokens": 100 * count}}
        lines += [
            ("response_item", {"type": "message", "role": "user", "content": f"Run {n}"}),
            ("response_item", {"type": "function_call", **call}),
            ("event_msg", {"type": "token_count", "info": total}),
            ("response_item", {"type": "function_call_output", "call_id": f"t{n}", "output": "ok"}),
        ]
    return [{"type": kind, "payload": payload} for kind, payload in lines]


@pytest.fixture(params=[claude, codex])
def logs(request, tmp_path):
    """The origin goes on after the fork was made, and ends last."""
    origin = write_lines(tmp_path / "origin.jsonl", request.param("origin", [1, 3]))
    return origin, write_lines(tmp_path / "fork.jsonl", request.param("fork", [1, 2], opened=2))


def calls(traces):
    return sorted((t.session_id, c.call_id) for t in traces for c in of_kind(t, "tool_call"))


@pytest.mark.parametrize("together", [True, False])
def test_shared_history_counts_once_for_the_origin(logs, tmp_path, together):
    store, report = Store(tmp_path / "store"), Report()
    for paths in [logs[::-1]] if together else [[log] for log in logs]:
        import_traces(paths, store, report)
    assert calls(store.traces()) == [("fork", "t2"), ("origin", "t1"), ("origin", "t3")]
    assert store.sql("SELECT sum(input_tokens) FROM llm_calls")[0][0].as_py() == 300
    assert import_traces(logs[1:], store, report).events == 0
    assert not report.problems and not report.notes


def test_a_fork_keeps_the_history_as_its_models_context(logs):
    [fork] = [trace for trace in read(*logs) if trace.session_id == "fork"]
    [request] = of_kind(fork, "model_request")
    roles = [message["role"] for message in fork.model_input(request.event_id)["messages"]]
    assert roles == ["user", "assistant", "tool", "user"]


def test_a_fork_without_its_origin_loses_no_call(logs):
    assert calls(read(logs[1])) == [("fork", "t1"), ("fork", "t2")]


def test_an_origin_imported_after_its_fork_adds_only_its_own_calls(logs, tmp_path):
    store, report = Store(tmp_path / "store"), Report()
    for paths in (logs[1:], logs, logs):
        import_traces(paths, store, report)
    assert sorted(call for _, call in calls(store.traces())) == ["t1", "t2", "t3"]
    assert not report.problems and not report.notes
