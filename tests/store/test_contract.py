"""What every store does, whatever holds its journal and its archive."""

import os
import pickle
from contextlib import closing
from itertools import islice

import pytest

from tests.store.samples import append, imported, problems, rows, session, write
from tracekit.errors import StoreError
from tracekit.events.trace import Trace
from tracekit.store import Filter, Store
from tracekit.store.audit import checkpoint, erasing
from tracekit.store.following import Follower

SERVED = ("files-s3", "postgres-folder", "postgres-s3")


@pytest.fixture(
    params=["files-folder", *(pytest.param(s, marks=pytest.mark.service) for s in SERVED)]
)
def store(request, tmp_path):
    journal, archive = request.param.split("-")
    return Store(
        journal=request.getfixturevalue("postgres_url") if journal == "postgres" else "",
        archive=request.getfixturevalue("bucket_url") if archive == "s3" else tmp_path / "shared",
    )


def test_reading_an_empty_store_creates_nothing(store):
    assert rows(store, "FROM sessions") == list(store.traces()) == store.open_ids() == []
    assert store.compact().sessions == 0
    with pytest.raises(StoreError, match="no session 'a'"):
        store.load("a")
    store.open("a").close()
    assert store.open_ids() == []


def test_a_session_reads_the_same_open_sealed_resumed_and_merged(store):
    records = session("a")
    for part in (records[:3], records[3:6], records[6:]):
        write(store, part)
        end = part[-1].seq + 1
        for _ in ("open", "sealed"):
            assert store.load("a").records == records[:end]
            assert rows(store, "SELECT seq FROM events ORDER BY seq") == [(n,) for n in range(end)]
            store.compact()
    assert rows(store, "SELECT status, events FROM sessions") == [("completed", 8)]
    assert store.open_ids() == [] and len(store.archive.sizes()) == 1
    assert not problems(store)


def test_any_text_is_a_session_id(store):
    names = ["../../x", "a:1", "A:1", "nul\0byte", "it's 100% ?", "é" * 5000, "new\nline"]
    for name in names:
        write(store, session(name), sync=False)
    for _ in ("open", "sealed"):
        assert [trace.session_id for trace in store.traces()] == names
        assert {name for (name,) in rows(store, "SELECT session_id FROM sessions")} == set(names)
        store.compact()


def test_two_writers_see_each_others_events(store):
    records = session("a")
    with closing(store.open("a")) as agent, closing(store.open("a", own=False)) as approver:
        assert agent.alone and not approver.alone
        assert append(agent, *records[:4]) == []
        assert append(approver, records[4]) == records[:4]
        assert append(agent, *records[5:]) == [records[4]]
    assert store.load("a").records == records


def test_an_event_out_of_order_is_refused_and_ends_the_handle(store):
    records = session("a")
    with closing(store.open("a")) as writer:
        with pytest.raises(StoreError, match="out of order"):
            append(writer, records[0], records[2])
        with pytest.raises(StoreError, match="earlier write"):
            writer.lock()
    assert store.open_ids() == []


def test_a_writer_goes_on_when_its_journal_is_sealed_away(store):
    records = session("a")
    with closing(store.open("a", own=False)) as slow:
        append(slow, *records[:2])
        write(store, records[2:4])
        assert store.compact().events == 4
        assert append(slow, *records[4:]) == records[2:4]
    assert store.load("a").records == records


def test_a_session_runs_while_it_is_owned_and_is_interrupted_after(store):
    query = "SELECT s.status, c.status AS c FROM sessions s JOIN tool_calls c USING (session_id)"
    with closing(store.open("a")) as writer:
        append(writer, *session("a")[:5])
        assert store.compact().sessions == 0
        assert (store.load("a").status, rows(store, query)) == ("running", [("running",) * 2])
    for _ in ("open", "sealed"):
        assert [trace.status for trace in store.traces()] == ["interrupted"]
        assert rows(store, query) == [("interrupted",) * 2]
        store.compact()


def test_an_awaiting_session_stays_in_the_journal(store):
    write(store, session("waits", status="awaiting"))
    write(store, session("done"))
    assert store.compact()[:2] == (1, 8)
    assert store.open_ids() == ["waits"]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_writes_through_its_parents_handle(store):
    records = session("a")
    with closing(store.open("a")) as writer:
        append(writer, records[0])
        if (child := os.fork()) == 0:
            try:
                append(writer, *records[1:4])
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        assert append(writer, records[4]) == records[1:4]
        assert store.load("a").status == "running"


def test_adding_again_adds_only_what_is_new(store):
    a, b = imported("a"), imported("b")
    assert store.add([Trace(a.records[:5]), b, b]) == (2, 13, 1)
    assert store.add([a, imported("b")]) == (1, 3, 1)
    assert [trace.records for trace in store.traces()] == [a.records, b.records]
    with pytest.raises(StoreError, match="another session with the id 'b'"):
        store.add([imported("b", "other")])
    assert store.add([imported("b", "other")], lambda *_: imported("b2", "other")) == (1, 8, 0)


def test_parts_pickle_and_hold_each_chosen_session_once(store):
    store.add(imported(f"s{n}", role="odd" if n % 2 else "even") for n in range(9))
    write(store, session("open", role="odd"))
    parts = pickle.loads(pickle.dumps(store.parts(Filter(where="role = 'odd'"), sessions=2)))
    found = [[trace.session_id for trace in part.traces()] for part in parts]
    assert found == [["s1", "s3"], ["s5", "s7"], ["open"]]


def test_a_stream_survives_the_merge_of_its_files(store):
    for name in "abc":
        store.add([imported(name)])
    traces = store.traces()
    next(traces)
    assert store.compact().merged_files == 3
    assert [trace.session_id for trace in traces] == ["b", "c"]


def test_following_misses_nothing_that_is_sealed_between_polls(store):
    a, b = session("a"), session("b")
    store.add([imported("before")])
    write(store, a[:2])
    follower = Follower(store, None)
    write(store, a[2:4])
    assert list(follower.poll()) == a[2:4]
    write(store, a[4:6]), write(store, b)
    store.compact()
    write(store, a[6:])
    assert sorted(follower.poll()) == a[4:] + b
    store.compact()
    assert list(follower.poll()) == []
    assert list(islice(store.follow("a"), 8)) == a


def test_an_erased_session_verifies_and_can_go_on(store):
    records = session("a", "my diagnosis")
    with closing(store.open("a")) as writer:
        append(writer, *records[:7])
        store.add([imported("b")])
        pinned = checkpoint.take(store)
        assert erasing.erase(store, ["a"]).events == 7
        assert store.load("a").status == "running"
        append(writer, records[7])
    store.compact()
    assert [r.data for r in store.load("a").records] == [None] * 7 + [records[7].data]
    assert rows(store, "FROM events WHERE payload::VARCHAR LIKE '%diagnosis%'") == []
    assert not problems(store, pinned)
