"""A guard that is any program: it reads a step on a line of JSON, and answers on one."""

import os
import selectors
import signal
import subprocess
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import orjson

from tracekit.events.encoding import encode
from tracekit.events.step import Step
from tracekit.events.verdict import Verdict
from tracekit.verifiers.phrases import quote

MAX_REPLY_BYTES = 2**20

START_S = 30
"""What a program's first answer may take beyond the guards' time limit."""

_VERDICTS = {"allow": Verdict.passed, "deny": Verdict.failed, "escalate": Verdict.escalate}


class Program:
    """Starts the program when it is first asked, and again after it has failed."""

    def __init__(self, argv: Sequence[str], folder: Path, timeout_s: float) -> None:
        self._argv, self._folder, self._timeout_s = list(argv), folder, timeout_s
        self._running: dict[int, _Process] = {}
        self._lock = threading.Lock()

    def __call__(self, step: Step) -> Verdict:
        with self._lock:
            # Kept by process id, as a forked worker must not share its parent's pipes. It is put
            # back only after a sound answer, so a stray line never answers a later step.
            process = self._running.pop(os.getpid(), None)
            timeout_s = self._timeout_s + (0 if process else START_S)
            try:
                process = process or _Process(self._argv, self._folder)
                reply = process.ask(_request(step), timeout_s)
            except OSError as error:
                return Verdict.error(f"{self._argv[0]} failed: {error}")
            verdict = _verdict(reply, step.event_id)
            if verdict is None:
                return Verdict.error(f"{self._argv[0]} answered {quote(reply.strip())}")
            self._running[os.getpid()] = process
            return verdict


class _Process:
    """A running program, which is ended with all its children once nothing refers to it."""

    def __init__(self, argv: list[str], folder: Path) -> None:
        pipe = subprocess.PIPE
        self._child = subprocess.Popen(argv, cwd=folder, stdin=pipe, stdout=pipe, process_group=0)
        self._stop = weakref.finalize(self, _stop, self._child, os.getpid())

    def ask(self, request: bytes, timeout_s: float) -> str:
        assert self._child.stdin and self._child.stdout
        with selectors.DefaultSelector() as waiting:
            waiting.register(self._child.stdout, selectors.EVENT_READ)
            if waiting.select(0):
                raise OSError("it ended, or wrote a line that answers no step")
        watchdog = threading.Timer(timeout_s, _kill, [self._child])
        watchdog.daemon = True
        watchdog.start()
        try:
            self._child.stdin.write(request + b"\n")
            self._child.stdin.flush()
            reply = self._read()
        finally:
            watchdog.cancel()
        if not reply:
            raise OSError(f"it ended, or gave no answer within {timeout_s:g} s")
        return reply.decode(errors="replace")

    def _read(self) -> bytes:
        """A line and whatever came with it. A second line would otherwise answer the next step."""
        assert self._child.stdout
        reply = b""
        while b"\n" not in reply and len(reply) < MAX_REPLY_BYTES:
            if not (chunk := os.read(self._child.stdout.fileno(), MAX_REPLY_BYTES)):
                break
            reply += chunk
        return reply


def _kill(child: "subprocess.Popen[bytes]") -> None:
    with suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGKILL)


def _stop(child: "subprocess.Popen[bytes]", owner: int) -> None:
    if os.getpid() == owner:
        _kill(child)
        with suppress(OSError), child:
            pass


def _request(step: Step) -> bytes:
    shared = ("kind", "tool", "args", "role", "context", "messages", "result", "text")
    return encode({"id": step.event_id, **{name: getattr(step, name) for name in shared}})


def _verdict(reply: str, step_id: str) -> Verdict | None:
    try:
        answer = orjson.loads(reply)
    except orjson.JSONDecodeError:
        return None
    if isinstance(answer, bool):
        answer = {"outcome": "allow" if answer else "deny"}
    if not isinstance(answer, dict) or answer.get("id", step_id) != step_id:
        return None
    make = _VERDICTS.get(str(answer.get("outcome")))
    return None if make is None else make(str(answer.get("reason") or ""))
