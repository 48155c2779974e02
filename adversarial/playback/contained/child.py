"""The process that loads the user's agent once, and forks for each run.

It is sent pickles, and answers in JSON alone, since it runs code on hostile input.
"""

import gc
import importlib
import json
import os
import pickle
import platform
import signal
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, NoReturn

from tracekit.adversarial.playback.contained.audit_hook import AuditHook
from tracekit.adversarial.playback.contained.databases import copy_on_connect
from tracekit.adversarial.playback.contained.exceptions import is_users
from tracekit.adversarial.playback.contained.messages import Job, Setup
from tracekit.adversarial.playback.contained.scratch import Snapshot
from tracekit.adversarial.playback.models.transport import HttpRequest, HttpResponse, serve_models
from tracekit.adversarial.playback.models.warm_up import warm_up
from tracekit.adversarial.playback.outcome import RunReport
from tracekit.adversarial.playback.run import Run, Surroundings
from tracekit.errors import TracekitError
from tracekit.gate.code import import_object
from tracekit.store.scratch import ScratchStore


def main() -> None:
    parent = Connection(int(sys.argv[1]))
    try:
        child = _Child(parent.recv(), parent)
    except TracekitError as error:
        _send(parent, error=str(error))
        return
    _send(parent, ready=True)
    with suppress(EOFError):
        while True:
            child.perform(parent.recv())
    os._exit(0)  # the agent's exit handlers are no part of any recording


def _send(connection: Connection, **message: Any) -> None:
    connection.send_bytes(json.dumps(message).encode())


class _Child:
    def __init__(self, setup: Setup, parent: Connection) -> None:
        self._setup, self._parent = setup, parent
        self._run: Run | None = None
        self._hook = AuditHook(setup.folder, self._action_stopped)
        serve_models(self._serve)
        copy_on_connect(setup.scratch, self._action_stopped)
        platform.platform()  # the clients send it, and finding it out runs a program
        self._hook.install()
        sys.path.insert(0, str(Path.cwd()))
        self._agent = import_object(setup.agent, Path.cwd())
        if not callable(self._agent):
            raise TracekitError(f"{setup.agent} is not a function.")
        self._new_store().open("none").close()  # lays out its folders, which each run would sync
        self._snapshot = Snapshot(setup.scratch, setup.folder / "snapshot")
        self._warm = False

    def perform(self, job: Job) -> None:
        """Do one run in a fork, and undo what it wrote."""
        ours, theirs = Pipe()
        sys.stdout.flush()
        if not (pid := os.fork()):
            self._parent.close()
            self._in_fork(job, theirs)
        theirs.close()
        with ours:
            report = self._await_report(ours, job.timeout_s)
        self._hook.own_child = pid
        for kill in (os.killpg, os.kill):
            with suppress(ProcessLookupError, PermissionError):
                kill(pid, signal.SIGKILL)
        _send(self._parent, outcome=report["outcome"])
        os.waitpid(pid, 0)
        self._snapshot.restore()
        self._preload(report.get("modules", ()))

    def _await_report(self, run: Connection, timeout_s: float | None) -> Any:
        """Passes on a live run's requests meanwhile. The model's time is not the run's."""
        while run.poll(timeout_s):
            try:
                message = json.loads(run.recv_bytes())
            except EOFError:
                return {"outcome": {"broke_off": "The code ends its process."}}
            if "outcome" in message:
                return message
            _send(self._parent, request=message["request"])
            run.send_bytes(self._parent.recv_bytes())
        return {"outcome": {"broke_off": f"The code hangs: it was ended after {timeout_s:.0f} s."}}

    def _preload(self, modules: list[str]) -> None:
        """Import the libraries that a run imported late, so that the next need not."""
        for name in modules:
            with suppress(Exception):
                importlib.import_module(name)
        if not self._warm:
            warm_up()
        if modules or not self._warm:
            gc.freeze()  # or each fork's first collection would copy every page
        self._warm = True

    def _in_fork(self, job: Job, supervisor: Connection) -> NoReturn:
        known, asking, started = len(sys.modules), threading.Lock(), time.process_time()

        def end(outcome: RunReport) -> NoReturn:
            outcome.processor_s = time.process_time() - started
            late = [name for name in list(sys.modules)[known:] if _is_library(sys.modules[name])]
            sys.stdout.flush()
            with asking:
                _send(supervisor, outcome=outcome.model_dump(mode="json"), modules=late)
            os._exit(0)

        def ask_model(request: HttpRequest) -> HttpResponse | str:
            with asking:
                _send(supervisor, request=request)
                response: HttpResponse | str = pickle.loads(supervisor.recv_bytes())
            return response

        try:
            if not self._setup.debug:  # a debugger needs the terminal's process group
                os.setpgid(0, 0)
            gc.set_threshold(50_000)
            self._hook.allow_only(self._setup.scratch)
            self._run = job.make_run(Surroundings(self._new_store(), end, ask_model))
            self._run.perform(self._agent)
        finally:
            os._exit(1)

    def _new_store(self) -> ScratchStore:
        return ScratchStore(self._setup.scratch / "store")

    def _serve(self, request: HttpRequest) -> HttpResponse:
        if self._run is None:
            raise TracekitError("A model is called on import. Call it from the agent's function.")
        return self._run.serve(request)

    def _action_stopped(self, action: str) -> None:
        if self._run is not None:
            self._run.action_stopped(action)


def _is_library(module: object) -> bool:
    return not is_users(getattr(module, "__dict__", {}).get("__file__") or "<built in>")
