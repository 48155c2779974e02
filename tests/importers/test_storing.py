import json

import pytest

import tracekit
from tests.importers.samples import (
    agent_spans,
    chat,
    claude_log,
    codex_log,
    otlp,
    read,
    says,
    user,
    write_lines,
)
from tracekit import Filter, Store
from tracekit.importers import Report, import_traces, read_traces, select_traces, write_corpus


@pytest.fixture
def add(tmp_path):
    def run(records, store=None, name="log.jsonl"):
        report = Report()
        added = import_traces([write_lines(tmp_path / name, records)], store or Store(), report)
        assert not report.problems
        return added, report.notes

    return run


def rows(store):
    queries = (
        "SELECT session_id, status, parent_session_id, llm_calls, input_tokens FROM sessions",
        "SELECT session_id, input_tokens, output_tokens, response FROM llm_calls",
        "SELECT session_id, call_id, tool, arguments, result FROM tool_calls",
    )
    return [store.sql(f"{query} ORDER BY ALL").to_pylist() for query in queries]


@pytest.mark.parametrize(
    "log",
    [claude_log(), codex_log(), [otlp(span) for span in agent_spans()]],
    ids=["claude-code", "codex", "otlp"],
)
def test_a_log_imported_after_every_line_ends_as_if_imported_whole(add, tmp_path, log):
    whole, grown = Store(tmp_path / "whole"), Store(tmp_path / "grown")
    add(log, whole)
    for size in range(1, len(log) + 1):
        assert add(log[:size], grown)[1] == []
    assert rows(grown) == rows(whole)
    for older in (log, log[:3]):
        assert add(older, grown)[0].events == add(older, whole)[0].events == 0


def test_a_sub_session_points_at_its_parent_after_the_log_has_grown(add):
    add(claude_log()[:4])
    add(claude_log())
    child = Store().load("s/u6")
    assert Store().load("s").record(child.records[0].parent_id).link == "s/u6"


def test_a_chat_that_went_on_keeps_its_contexts(add):
    longer = chat(id="s")
    longer["messages"] += [user("Thanks"), says("Welcome")]
    add([chat(id="s")])
    add([longer])
    [trace] = Store().traces()
    assert trace.model_input(trace.records[-2].event_id)["messages"] == longer["messages"][:-1]


def test_another_session_under_a_stored_id_is_kept_apart_and_reported(add):
    other = chat(id="s")
    other["messages"][-1] = says("It is lost.")
    add([chat(id="s")])
    before = Store().load("s").records
    added, [note] = add([other])
    assert added.sessions == 1
    assert "session s differs from the stored one" in note.cause
    assert Store().load("s").records == before
    assert add([other])[0].events == add([chat(id="s")], name="copy.jsonl")[0].events == 0


def test_an_edited_log_is_kept_apart_with_its_sub_session(add):
    edited = claude_log()
    edited[3]["message"]["content"][0]["input"]["command"] = "ls"
    add(claude_log())
    add(edited)
    parents = {row["session_id"]: row["parent_session_id"] for row in rows(Store())[0]}
    [apart] = [name for name, parent in parents.items() if parent is None and name != "s"]
    assert parents == {"s": None, "s/u6": "s", apart: None, f"{apart}/u6": apart}


def test_an_import_never_writes_into_a_live_session(add):
    with tracekit.session("support", id="s"):
        pass
    before = Store().load("s").records
    assert add([chat(id="s")])[0].sessions == 1
    assert Store().load("s").records == before


def test_redacted_sessions_import_once(add):
    secret = chat("sk-ant-api03-" + "aB3x" * 20, id="s")
    add([secret])
    assert b"aB3x" not in b"".join(record.data for record in Store().load("s").records)
    assert add([secret], name="renamed.jsonl")[0].events == 0


def test_files_are_filtered_like_the_store(tmp_path):
    file = write_lines(tmp_path / "a.jsonl", [chat(id="a"), {"id": "b", "messages": [user("Hi")]}])
    chosen = select_traces([file], Store(), Filter(where="tool_calls > 0"), Report())
    assert [trace.session_id for trace in chosen] == ["a"]


@pytest.mark.parametrize("name", ["corpus.jsonl", "corpus.jsonl.gz"])
def test_a_corpus_carries_sessions_exactly(add, tmp_path, name):
    add(claude_log())
    with tracekit.session("support", guards=lambda step: True):
        tracekit.tool(lambda amount: float("nan"))(2**70)
    traces = list(Store().traces())
    erased = [record._replace(session_id="e", data=None) for record in traces[0].records]
    traces.append(traces[0]._replace(records=erased, interrupted=True))
    assert write_corpus(traces, tmp_path / name) == 4
    copied = [(list(t.records), t.interrupted) for t in read(tmp_path / name)]
    assert copied == [(list(t.records), t.interrupted) for t in traces]


@pytest.mark.parametrize("missing", [0, 4, 9, 19])
def test_a_corpus_session_that_lacks_an_event_is_refused_alone(tmp_path, missing):
    file, report = tmp_path / "corpus.jsonl", Report()
    write_corpus(read(write_lines(tmp_path / "a.jsonl", [chat("W1"), chat("W2")])), file)
    lines = [json.loads(line) for line in file.read_text().splitlines()]
    del lines[missing]
    assert len(list(read_traces([write_lines(file, lines)], report))) == len(report.problems) == 1


def test_a_newer_corpus_is_refused(tmp_path):
    report = Report()
    assert not list(read_traces([write_lines(tmp_path / "a.jsonl", [{"tracekit": 2}])], report))
    assert "Upgrade tracekit" in report.problems[0].cause


def test_the_command_reads_standard_input_and_fails_on_a_bad_line(cli):
    text = f"{json.dumps(chat())}\n{{\x1b[2J\n"
    done = cli("import", "-", "--json", input=text, status=2)
    assert (done.json["sessions"], done.json["problems"][0]["line"]) == (1, 2)
    assert done.stderr.startswith("stdin:2: not valid JSON")
    again = cli("import", "-", input=json.dumps(chat()))
    assert again.stdout == "Imported 0 sessions, 0 events. Stored already: 1 session.\n"
