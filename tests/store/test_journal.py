"""The default store's own files."""

import os
import shutil
import signal
import stat
import subprocess
import sys
from contextlib import closing

import pytest

from tests.store.samples import (
    append,
    imported,
    journal_file,
    problems,
    rows,
    sealed_files,
    session,
    write,
)
from tracekit.errors import StoreError
from tracekit.store import Store, chain
from tracekit.store.audit import checkpoint, erasing
from tracekit.store.audit.verifying import verify


def python(program):
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_recording_loads_nothing_heavy_even_beside_sealed_sessions(store):
    store.add([imported("old")])
    done = python(
        "import sys, tracekit\n"
        "with tracekit.session('s'): tracekit.tool(lambda: 1)()\n"
        "print({'pyarrow', 'duckdb', 'psycopg'} & set(sys.modules))"
    )
    assert (done.stdout, done.stderr) == ("set()\n", "")


def test_reading_never_creates_the_folder(store):
    store.sql("FROM events"), list(store.traces()), store.compact(), store.add([])
    assert not store.path.exists()


def test_every_file_is_private_to_its_owner(store):
    before = os.umask(0)
    try:
        store.add([imported("a")]), write(store, session("b")), store.side_path("attacks")
    finally:
        os.umask(before)
    modes = {stat.S_IMODE(path.stat().st_mode) for path in [store.path, *store.path.rglob("*")]}
    assert modes == {0o600, 0o700}


@pytest.mark.parametrize(
    "use",
    [
        lambda store: store.open("a"),
        lambda store: store.load("a"),
        lambda store: store.sql("FROM sessions"),
        lambda store: store.add([imported("c")]),
        lambda store: erasing.erase(store, ["a"]),
        Store.compact,
        checkpoint.take,
        verify,
    ],
)
def test_a_newer_format_is_refused_untouched(store, use):
    write(store, session("a"))
    (store.path / "format").write_text("2\n")
    before = contents(store.path)
    with pytest.raises(StoreError, match=r"format '2'.*Upgrade tracekit"):
        use(store)
    assert contents(store.path) == before


@pytest.mark.parametrize("tear", [lambda line: line[:40], lambda line: bytes(30) + line[30:]])
def test_a_torn_last_record_is_set_aside_and_reported(store, tear, caplog):
    records = write(store, session("a")[:7], sync=False)
    path = journal_file(store, "a")
    *whole, last = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(whole) + tear(last))
    assert store.load("a").records == records[:6]
    assert (verify(store).problems, verify(store).torn) == ([], [str(path)])
    write(store, records[6:])
    assert store.load("a").records == records and "set aside" in caplog.text
    assert [kept.read_bytes() for kept in store.path.glob("torn/*")] == [tear(last)]
    erasing.erase(store, ["a"])
    assert verify(store).torn == []


@pytest.mark.parametrize("junk", [b"Too MUCH.", bytes(9), b"Too\nmuch."])
def test_damage_in_the_middle_is_reported_and_hides_no_other_session(store, junk, caplog):
    write(store, session("a")), write(store, session("b"))
    path = journal_file(store, "a")
    path.write_bytes(damaged := path.read_bytes().replace(b"Too much.", junk))
    for use in (store.load, store.open):
        with pytest.raises(StoreError, match="Event a:5 does not match its hash"):
            use("a")
    assert [trace.session_id for trace in store.traces()] == ["b"]
    assert rows(store, "SELECT session_id, events FROM sessions ORDER BY 1") == [("a", 5), ("b", 8)]
    assert "Event a:5" in caplog.text
    assert store.compact().sessions == 1
    assert erasing.erase(store, ["a"]).damaged == ["a"]
    assert path.read_bytes() == damaged


@pytest.mark.parametrize(
    "spoil",
    [os.unlink, lambda p: os.truncate(p, 100), lambda p: p.write_bytes(p.read_bytes()[::-1])],
)
def test_an_unreadable_sealed_file_is_reported_and_hides_no_other(store, spoil):
    store.add([imported("a")])
    [spoilt] = sealed_files(store)
    store.add([imported("b")])
    spoil(spoilt)
    assert rows(store, "SELECT session_id FROM sessions") == [("b",)]
    assert "8 events are left out" in store.damage[0]
    assert [trace.session_id for trace in store.traces()] == ["b"]
    assert store.compact().merged_files == 0
    assert problems(store)[0].event_id == "a:0"


@pytest.mark.parametrize("spoil", [os.unlink, lambda path: path.write_bytes(b"junk" * 2000)])
def test_the_index_is_rebuilt_from_the_ledger(store, spoil):
    store.add([imported("a")]), store.add([imported("b")]), store.compact()
    spoil(store.path / "index.sqlite")
    assert len(store.load("b").records) == 8 and not problems(store)


def test_a_lost_ledger_costs_no_sealed_file(store):
    store.add([imported("a")])
    (store.path / "ledger.log").unlink()
    store.add([imported("b")]), store.compact()
    assert len(sealed_files(store)) == 2
    assert "does not list" in problems(store)[0].message


def test_a_writer_notices_that_its_store_was_deleted(store):
    records = session("a")
    with closing(store.open("a")) as writer:
        append(writer, records[0])
        shutil.rmtree(store.path / "journal")
        (store.path / "journal").mkdir()
        with pytest.raises(StoreError, match="no longer holds"):
            append(writer, records[1])


def test_a_child_that_outlives_its_killed_parent_holds_none_of_its_locks(store):
    program = """
import os, signal, sys
from tests.store.samples import session
from tracekit.store import Store
writer = Store().open("a")
writer.lock(), writer.append(session("a")[:2], sync=True)
if os.fork():
    os.kill(os.getpid(), signal.SIGKILL)
print(flush=True), sys.stdin.read()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as parent:
        parent.stdout.readline()
        assert parent.wait() == -signal.SIGKILL
        assert store.load("a").status == "interrupted"
        write(store, session("a")[2:])


def test_sealing_happens_by_itself_outside_the_agents_process(store):
    done = python(
        "import sys, tracekit\n"
        "for _ in range(260):\n"
        "    with tracekit.session('s', sync=False): pass\n"
        "print('pyarrow' in sys.modules)"
    )
    assert (done.stdout, done.stderr) == ("False\n", "")
    assert len(store.open_ids()) <= 4
    assert rows(store, "SELECT count(*) FROM sessions") == [(260,)]


def test_a_seal_is_due_an_hour_after_the_oldest_close(store):
    store.journal.create()
    assert not store.journal.seal_is_due(0)
    (store.path / "backlog").write_text("1000000000\n")
    assert store.journal.seal_is_due(0) and not store.journal.seal_is_due(0)


def test_an_event_past_the_limit_is_refused(store, monkeypatch):
    monkeypatch.setattr(chain, "MAX_EVENT_BYTES", 2**20)
    with pytest.raises(StoreError, match="Event a:1 is larger than the limit of 1 MiB"):
        write(store, session("a", "x" * 2**20))
