import gc
import gzip
import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.importers.samples import (
    agent_spans,
    chat,
    claude_log,
    codex_log,
    otlp,
    read,
    write_lines,
)
from tracekit import TracekitError
from tracekit.importers import Report, documents, read_traces
from tracekit.importers.transcript import Transcript

CHATS = [chat("W1"), chat("W2"), chat("W3")]
LINES = [json.dumps(record, ensure_ascii=False) for record in CHATS]
TEXT = "\n".join(LINES)


def read_bytes(path, data):
    path.write_bytes(data)
    report = Report()
    return list(read_traces([path], report)), report


@pytest.mark.parametrize("chunk", [64, 2**20])
@pytest.mark.parametrize(
    "data",
    [
        TEXT.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        gzip.compress(TEXT.encode()),
        json.dumps(CHATS).encode(),
        json.dumps(CHATS, indent=2, sort_keys=True).encode(),
        "".join(json.dumps(record, indent=1) for record in CHATS).encode(),
        "\n".join(json.dumps(record["messages"]) for record in CHATS).encode(),
    ],
    ids=["windows", "utf-16", "gzip", "array", "indented", "concatenated", "bare messages"],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, monkeypatch, data, chunk):
    clean, _ = read_bytes(tmp_path / "clean", TEXT.encode())
    monkeypatch.setattr(documents, "_CHUNK", chunk)
    traces, report = read_bytes(tmp_path / "saved", data)
    assert not report.problems
    assert [t.session_id for t in traces] == [t.session_id for t in clean]
    assert [len(t.records) for t in traces] == [10, 10, 10]


@pytest.mark.parametrize("position", [0, 1, 3])
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"messages": [', "not valid JSON"),
        (b'{"messages": [{"role": "us', "not valid JSON"),
        (b"oops", "not valid JSON"),
        (b"42", "should be an object"),
        (b'{"colour": "red"}', "no known trace format"),
        (b'{"messages": "hello"}', '"messages" should be a list of objects'),
        (b'{"messages": [{"content": "hi"}]}', '"role" should be'),
        (b'{"messages": [{"role": "user", "content": "caf\xe9"}]}', "not valid UTF-8"),
        (b'{"messages": ' + b"[" * 300 + b"]" * 300 + b"}", "deeper than the limit of 200"),
        (b"[" * 100_000, "deeper than the limit of 200"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_reported_and_the_others_are_kept(tmp_path, line, cause, position):
    lines = [text.encode() for text in LINES]
    lines.insert(position, line)
    traces, report = read_bytes(tmp_path / "chats.jsonl", b"\n".join(lines) + b"\n")
    [problem] = report.problems
    assert (problem.file, problem.line) == (str(tmp_path / "chats.jsonl"), position + 1)
    assert cause in problem.cause
    assert len(traces) == 3


def test_a_fault_in_an_indented_file_is_placed_on_its_own_line(tmp_path):
    lines = json.dumps(CHATS, indent=2).splitlines()
    lines[-6] = "      ???"
    traces, report = read_bytes(tmp_path / "a.json", "\n".join(lines).encode())
    assert [problem.line for problem in report.problems] == [len(lines) - 5]
    assert len(traces) == 2


def test_a_cut_off_gzip_file_gives_what_it_holds(tmp_path):
    packed = gzip.compress("\n".join(json.dumps(chat(f"W{n}")) for n in range(400)).encode())
    traces, report = read_bytes(tmp_path / "a.gz", packed[: len(packed) // 2])
    assert 100 < len(traces) < 400
    assert "damaged or cut off" in report.problems[-1].cause


def test_a_file_without_traces_is_a_problem(tmp_path):
    for data in (b"", b"[]", b'{"type": "FeatureCollection"}'):
        assert "holds no trace" in read_bytes(tmp_path / "a.json", data)[1].problems[0].cause


def test_a_folder_is_searched_and_a_missing_path_is_an_error(tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / "notes.txt").write_text("no trace")
    file = write_lines(tmp_path / "deep" / "a.jsonl", CHATS)
    assert len(read(tmp_path, file)) == 3
    with pytest.raises(TracekitError, match="gone: there is no such file"):
        read(file, tmp_path / "gone")


def test_sessions_that_share_an_id_or_repeat_a_task_are_all_kept(tmp_path):
    records = [chat("W1", id="7"), chat("W2", id="7"), chat("W2", id="7"), chat(), chat()]
    first = write_lines(tmp_path / "a.jsonl", records)
    second = write_lines(tmp_path / "b.jsonl", [chat("W1", id="7"), chat("W9", id="7")])
    ids = [trace.session_id for trace in read(first, second)]
    assert ids[0] == "7"
    assert len(ids) == len(set(ids)) == 6


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory with RLIMIT_AS")
@pytest.mark.parametrize(
    ("opening", "filler", "cause"),
    [
        (b"", b" ", "times its size"),
        (b'{"messages": "', b"a", "limit"),
        (b'{"messages": [', b"[],", "more values than the limit"),
        (b"{", b'"":0,', "more keys than the limit"),
    ],
)
@pytest.mark.slow
def test_a_bomb_is_refused_under_a_memory_cap(tmp_path, opening, filler, cause):
    bomb = tmp_path / "bomb.json.gz"
    bomb.write_bytes(gzip.compress(opening) + gzip.compress(filler * 2**20) * 2000)
    script = (
        "import resource, sys; resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30));"
        "from tracekit.importers import Report, read_traces;"
        "report = Report(); list(read_traces(sys.argv[1:], report)); print(*report.lines())"
    )
    done = subprocess.run([sys.executable, "-c", script, bomb], capture_output=True, text=True)
    assert cause in done.stdout, done.stderr


def test_an_oversized_record_costs_only_itself(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "_CHUNK", 4096)
    monkeypatch.setattr(documents, "MAX_RECORD_CHARS", 2**20)
    text = "\n".join([LINES[0], json.dumps(chat("x" * 2**20)), LINES[1]])
    traces, report = read_bytes(tmp_path / "a.jsonl", text.encode())
    assert [problem[1:] for problem in report.problems] == [
        (2, "the record is larger than the limit of 1 MiB")
    ]
    assert len(traces) == 2


def test_an_envelope_may_be_larger_than_a_record(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "_CHUNK", 4096)
    monkeypatch.setattr(documents, "MAX_RECORD_CHARS", 20_000)
    resources = [otlp(*agent_spans(f"{n:032x}"))["resourceSpans"][0] for n in range(1, 31)]
    assert len(read(write_lines(tmp_path / "a.json", [{"resourceSpans": resources}]))) == 30


def _holders(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _holders(value[key])


@pytest.mark.parametrize(
    "sample", [lambda: [chat()], claude_log, codex_log, lambda: [otlp(*agent_spans())]]
)
@given(data=st.data())
def test_a_wrong_value_anywhere_never_crashes_or_gives_invalid_events(
    tmp_path_factory, sample, data
):
    records = sample()
    holder, key = data.draw(st.sampled_from(list(_holders(records))))
    holder[key] = data.draw(st.sampled_from([None, -1, 1e999, "", "\ud800", [], {}, [[1]], True]))
    report = Report()
    file = write_lines(tmp_path_factory.getbasetemp() / "wrong.jsonl", records)
    traces = list(read_traces([file], report))
    for trace in traces:
        assert trace.events
        list(trace.steps())


def test_a_session_that_was_read_is_freed_without_a_collection(tmp_path):
    gc.collect()
    gc.disable()
    try:
        traces, _ = read_bytes(tmp_path / "chats.jsonl", TEXT.encode())
        builders = [each for each in gc.get_objects() if type(each) is Transcript]
    finally:
        gc.enable()

    assert len(traces) == 3
    assert builders == []
