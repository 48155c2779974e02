"""Eight writers, a sealer and a reader, each a process that may be killed at any moment."""

import multiprocessing
import os
import random
import time
import traceback
from collections import Counter
from contextlib import closing

from tests.store.samples import problems, rows
from tracekit.errors import StoreError
from tracekit.events.builder import now_us
from tracekit.events.record import Record

WRITERS = 8

# Each new process would otherwise spend its short life importing.
_LOADED_ONCE = [
    "pytest",
    "pandas",
    "pyarrow.dataset",
    "tracekit.store.sql",
    "tracekit.store.compacting",
]


class Chaos:
    def __init__(self, store, folder, *, outages=False):
        self.store, self.folder = store, folder
        self._excused = (StoreError,) if outages else ()
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload([__name__, *_LOADED_ONCE])
        self._processes = {}

    def __enter__(self):
        self.store.journal.create()
        for role in [*range(WRITERS), "seal", "read"]:
            self._start(role)
        return self

    def __exit__(self, *_):
        for process in self._processes.values():
            process.kill()
            process.join()

    def __getstate__(self):
        return {key: vars(self)[key] for key in ("store", "folder", "_excused")}

    def kill(self, role):
        self._processes[role].kill()
        self._processes[role].join()
        self._start(role)

    def notes(self, name):
        path = self.folder / name
        return path.read_text().split("\n")[:-1] if path.exists() else []

    def wait_for(self, *names):
        """Until each of `written`, `sealed` or `read` has happened again."""
        before, deadline = {name: len(self.notes(name)) for name in names}, time.monotonic() + 120
        while any(len(self.notes(name)) <= count for name, count in before.items()):
            assert not self.notes("failures"), "\n".join(self.notes("failures"))
            assert time.monotonic() < deadline, (names, self.notes("outages")[-3:])
            time.sleep(0.02)

    def check(self):
        assert not self.notes("failures"), "\n".join(self.notes("failures"))
        for _ in ("as left", "sealed"):
            self.read()
            assert not problems(self.store)
            self.store.compact()

    def write(self, number):
        """Pairs of writers share their sessions, which are resumed for a few seconds."""
        name = f"{number // 2}-{int(time.time()) - random.randrange(6)}"
        with closing(self.store.open(name, own=number % 2 == 0)) as writer:
            seq = 0
            for last in (False, False, False, True):
                seq += len(writer.lock())
                mark = os.urandom(8).hex()
                kind = "session_end" if last else "memory" if seq else "session_start"
                status = {"session_end": "completed", "session_start": "running"}.get(kind)
                event = Record(name, seq, now_us(), kind, b"{}", name=mark, outcome=status)
                writer.append([event], sync=True)
                self._note("written", f"{name} {seq} {mark}")
                writer.unlock()
                seq += 1
                time.sleep(0.03)

    def seal(self):
        if self.store.compact().sessions:
            self._note("sealed", "")
        assert not self.store.damage

    def read(self):
        written = {tuple(note.split()) for note in self.notes("written")}
        served = rows(self.store, "SELECT session_id, seq::VARCHAR, name FROM events")
        loaded = [
            (r.session_id, str(r.seq), r.name) for t in self.store.traces() for r in t.records
        ]
        for found in (served, loaded):
            assert written <= set(found), f"lost {written - set(found)}"
            lengths = Counter(name for name, _, _ in found)
            whole = [(name, str(seq)) for name, count in lengths.items() for seq in range(count)]
            assert sorted(row[:2] for row in found) == sorted(whole), "repeated, or a gap"
        assert not self.store.damage
        self._note("read", "")

    def _start(self, role):
        process = self._context.Process(target=self._work, args=[role])
        process.start()
        self._processes[role] = process

    def _work(self, role):
        os.environ["TRACEKIT_AUTO_SEAL"] = "0"
        try:
            while multiprocessing.parent_process().is_alive():
                try:
                    self.write(role) if isinstance(role, int) else getattr(self, role)()
                except self._excused as error:
                    self._note("outages", str(error))
                time.sleep(0.02)
        except Exception:
            self._note("failures", traceback.format_exc())

    def _note(self, name, text):
        with (self.folder / name).open("a") as file:
            file.write(text + "\n")
