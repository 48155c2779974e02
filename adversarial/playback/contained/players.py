"""Starts the child processes, in the sandbox where there is one, and hands them runs."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Pipe
from pathlib import Path
from queue import LifoQueue
from typing import Any, Self

from tracekit.adversarial.batches.workers import cores
from tracekit.adversarial.playback.contained.messages import Job, Setup
from tracekit.adversarial.playback.contained.sandbox import has_sandbox, sandboxed
from tracekit.adversarial.playback.contained.scratch import copy_folder
from tracekit.adversarial.playback.models.transport import HttpRequest, HttpResponse
from tracekit.adversarial.playback.outcome import RunReport
from tracekit.adversarial.playback.results import Containment
from tracekit.errors import TracekitError

MAX_PROCESSES = 8
"""By default. One step has too few mutants to keep more busy."""

LOADING_S = 300
"""How long the agent's file may take to import."""

AskModel = Callable[[HttpRequest], HttpResponse | str]

_START = "from tracekit.adversarial.playback.contained.child import main; main()"
_OF_THE_REAL_STORE = ("TRACEKIT_JOURNAL", "TRACEKIT_ARCHIVE", "TRACEKIT_SESSION")


def _no_model(request: HttpRequest) -> str:
    return "the run is not --live"


class Players:
    """Up to `count` child processes, each started when it is first needed."""

    def __init__(self, agent: str, count: int | None, *, debug: bool = False) -> None:
        if not hasattr(os, "fork"):
            raise TracekitError("Playback needs a system with fork. On Windows, use WSL.")
        self.containment: Containment = "sandbox" if has_sandbox() else "audit hook"
        self.ask_model: AskModel = _no_model
        self.count = count = count or min(cores(), MAX_PROCESSES)
        self._all = [_Player(_within_copy(agent), debug) for _ in range(count)]
        self._idle: LifoQueue[_Player] = LifoQueue()
        for player in self._all:
            self._idle.put(player)
        self._threads = ThreadPoolExecutor(count)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for player in self._all:
            player.kill()
        self._threads.shutdown()
        for player in self._all:
            player.close()

    def play(self, jobs: Iterable[Job]) -> Iterator[RunReport]:
        """The outcome of each job, in their order."""
        return self._threads.map(self._play, jobs)

    def _play(self, job: Job) -> RunReport:
        player = self._idle.get()
        try:
            return player.play(job, self.ask_model)
        finally:
            self._idle.put(player)


def _within_copy(agent: str) -> str:
    """An agent below the working folder is loaded from the copy, however it was named."""
    source, _, function = agent.rpartition(":")
    if not source or not function.isidentifier():
        raise TracekitError(f'"{agent}" names no function. Write --agent path/to/file.py:function.')
    if not source.endswith(".py"):
        return agent
    path, here = Path(source).resolve(), Path.cwd()
    if not path.is_file():
        raise TracekitError(f'There is no file "{source}".')
    return f"{path.relative_to(here) if path.is_relative_to(here) else path}:{function}"


class _Player:
    """One child process, with a scratch copy of its own."""

    def __init__(self, agent: str, debug: bool) -> None:
        self._setup = Setup(agent, Path(tempfile.mkdtemp(prefix="tracekit-")).resolve(), debug)
        self._process: subprocess.Popen[bytes] | None = None

    def play(self, job: Job, ask_model: AskModel) -> RunReport:
        if self._process is None:
            self._start()
        self._connection.send(job)
        while "request" in (message := self._receive(None)):
            self._connection.send(ask_model(HttpRequest(*message["request"])))
        return RunReport.model_validate(message["outcome"])

    def kill(self) -> None:
        if self._process is not None:
            with suppress(ProcessLookupError):
                (os.kill if self._setup.debug else os.killpg)(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        if self._process is not None:
            self.kill()
            self._process.wait()
            self._connection.close()
        shutil.rmtree(self._setup.folder, ignore_errors=True)

    def _start(self) -> None:
        setup = self._setup
        copy = setup.scratch / "work"
        (setup.scratch / "tmp").mkdir(parents=True)
        copy_folder(Path.cwd(), copy)
        self._connection, theirs = Pipe()
        command = [sys.executable, "-P", "-c", _START, str(theirs.fileno())]
        with theirs, (setup.folder / "errors").open("ab") as errors:
            quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": errors}
            streams: dict[str, Any] = {} if setup.debug else quiet
            self._process = subprocess.Popen(
                sandboxed(command, setup.folder, copy) if has_sandbox() else command,
                cwd=copy,
                env=self._environment(),
                pass_fds=[theirs.fileno()],
                start_new_session=not setup.debug,
                **streams,
            )
        self._connection.send(setup)
        self._receive(None if setup.debug else LOADING_S)

    def _environment(self) -> dict[str, str]:
        kept = {key: value for key, value in os.environ.items() if key not in _OF_THE_REAL_STORE}
        return {
            **kept,
            **({} if self._setup.debug else {"PYTHONBREAKPOINT": "0"}),
            "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
            "PYTHONDONTWRITEBYTECODE": "1",
            "TMPDIR": str(self._setup.scratch / "tmp"),
            "TRACEKIT_STORE": str(self._setup.scratch / "store"),
        }

    def _receive(self, timeout_s: float | None) -> Any:
        agent = self._setup.agent
        try:
            if not self._connection.poll(timeout_s):
                raise TracekitError(f"{agent} was still loading after {timeout_s} s.")
            message = json.loads(self._connection.recv_bytes())
        except (EOFError, ConnectionError):
            said = (self._setup.folder / "errors").read_text(errors="replace")[-2000:]
            raise TracekitError(f"The process that runs {agent} has died.\n{said}") from None
        if "error" in message:
            raise TracekitError(message["error"])
        return message
