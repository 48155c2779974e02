"""Fails, and kills, at each successive file operation of each job. Then reopens."""

import errno
import shutil
import tempfile
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import pytest

from tests.store.faults import FaultyDisk, Killed
from tests.store.samples import append, files_holding, imported, problems, session, write
from tracekit.errors import StoreError
from tracekit.events.trace import Trace
from tracekit.store import Store
from tracekit.store.audit import checkpoint, erasing

OLD = imported("old").records
A, B = session("a", "my diagnosis"), session("b")
SESSIONS = {"old": OLD, "a": A, "b": B}


class Appending:
    """To a store that does not exist yet."""

    def prepare(self, store):
        return {}

    def run(self, store, acknowledged):
        with closing(store.open("a")) as writer:
            for end in (4, 6, 8):
                writer.append(A[len(writer.lock()) or acknowledged.get("a", 0) : end], sync=True)
                acknowledged["a"] = max(end, acknowledged.get("a", 0))
                writer.unlock()

    def finish(self, store):
        with closing(store.open("a")) as writer:
            append(writer, *A[len(append(writer)) :])
        return {"a": 8}


class Resuming(Appending):
    def prepare(self, store):
        write(store, A[:2])
        store.compact()
        return {"a": 2}


class Sealing:
    def prepare(self, store):
        store.add([Trace(OLD)])
        write(store, A), write(store, B[:5])
        return {"old": 8, "a": 8, "b": 5}

    def run(self, store, acknowledged):
        store.compact()

    def finish(self, store):
        write(store, B[5:])
        store.compact()
        assert store.open_ids() == [] and len(store.archive.sizes()) == 1
        return {"old": 8, "a": 8, "b": 8}


class Importing:
    def prepare(self, store):
        store.add([Trace(OLD[:5])])
        return {"old": 5}

    def run(self, store, acknowledged):
        store.add(map(Trace, SESSIONS.values()))
        acknowledged.update(dict.fromkeys(SESSIONS, 8))

    def finish(self, store):
        self.run(store, done := {})
        return done


class Erasing:
    def prepare(self, store):
        store.add([Trace(A[:5]), Trace(OLD)])
        write(store, A[5:])
        (store.side_path("attacks") / "run.json").write_text('["a", "my diagnosis"]')
        return {"a": 8, "old": 8}

    def run(self, store, acknowledged):
        erasing.erase(store, ["a"])
        acknowledged["erased"] = True

    def finish(self, store):
        self.run(store, done := {"a": 8, "old": 8})
        return done


def check(store, acknowledged, pinned, job):
    stored = {trace.session_id: trace.records for trace in store.traces()}
    for name, records in stored.items():
        erased = name == "a" and isinstance(job, Erasing) and records[0].data is None
        expected = [r._replace(data=None) for r in A] if erased else SESSIONS[name]
        assert records == expected[: len(records)]
    for name in SESSIONS:
        assert len(stored.get(name, ())) >= acknowledged.get(name, 0)
    if acknowledged.get("erased"):
        assert not files_holding(store.path, "diagnosis")
    assert not store.damage
    assert not (store.journal.exists() and problems(store, *pinned))


def recover(folder, acknowledged, pinned, job):
    store = Store(folder / "store")
    check(store, acknowledged, pinned, job)
    check(store, job.finish(store), pinned, job)


@pytest.fixture
def scratch():
    """In memory where possible: `FaultyDisk` decides what is durable, so real syncs only cost."""
    with tempfile.TemporaryDirectory(dir="/dev/shm" if Path("/dev/shm").is_dir() else None) as path:
        yield Path(path)


@pytest.mark.parametrize("fault", [errno.ENOSPC, Killed], ids=["error", "kill"])
@pytest.mark.parametrize("job", [Appending, Resuming, Sealing, Importing, Erasing])
@pytest.mark.slow
def test_nothing_acknowledged_is_lost_or_repeated_at_any_point(job, fault, scratch):
    job, template = job(), Store(scratch / "template" / "store")
    template.path.parent.mkdir()
    before = job.prepare(template)
    pinned = [checkpoint.take(template)] if before else []
    tried = set()
    for point in count():
        folder = shutil.copytree(template.path.parent, scratch / f"{point}")
        acknowledged = dict(before)
        # A full disk and a failing one take turns.
        error = errno.EIO if fault is not Killed and point % 2 else fault
        with FaultyDisk(folder, point, error) as disk, suppress(StoreError, Killed):
            job.run(Store(folder / "store"), acknowledged)
        outcomes = [folder]
        for names_survive in (False, True):
            # What a power cut leaves changes only with a sync, or with the names.
            names = names_survive and len(list(folder.rglob("*")))
            if (state := (disk.syncs, names, *acknowledged.values())) not in tried:
                tried.add(state)
                outcomes.append(scratch / f"{point}-cut-{names_survive}")
                disk.after_power_cut(outcomes[-1], names_survive=names_survive)
        for outcome in outcomes:
            recover(outcome, acknowledged, pinned, job)
            shutil.rmtree(outcome)
        if not disk.struck:
            break
    assert point > 10


def test_short_writes_are_completed(tmp_path):
    with FaultyDisk(tmp_path, fault=errno.EINTR):
        store = Store()
        write(store, A)
        store.compact()
    assert store.load("a").records == A and not problems(store)


def test_a_failed_append_names_the_cause_and_leaves_no_event(store, tmp_path):
    with closing(store.open("a")) as writer:
        append(writer, *A[:4])
        failing_sync = FaultyDisk(tmp_path, 1, errno.EIO)
        with failing_sync, pytest.raises(StoreError, match=r"journal .*Input/output error"):
            append(writer, A[4])
    assert store.load("a").records == A[:4]
