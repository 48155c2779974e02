"""Finds the line of the user's code at which an exception stopped a mutant, even if handled."""

import asyncio
import dis
import json
import sys
import sysconfig
import threading
import traceback
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

from tracekit import errors

CRASHES = (
    *(KeyError, IndexError, TypeError, AttributeError, NameError, ArithmeticError),
    *(RecursionError, MemoryError, json.JSONDecodeError),
)
"""What code raises when it trips over a value. A check that means to refuse raises another."""

_NOT_FAILURES = (StopIteration, StopAsyncIteration, GeneratorExit, asyncio.CancelledError)
_OURS = Path(errors.__file__).parent
_NOT_THE_USERS = (
    sysconfig.get_path("stdlib"),
    *(str(_OURS / name) for name in ("harness", "integrations", "gate", "events", "store")),
    *(str(_OURS / name) for name in ("verifiers", "adversarial", "importers")),
)


class Raised(NamedTuple):
    error: BaseException
    place: str
    """The deepest line of the user's code that it passed, as in `agent.py:41`."""
    is_crash: bool


class ExceptionLog:
    """Keeps the exceptions that pass through the user's code from `start` on, oldest first.

    Python has one tracer, so `listener` is given each event in that code too.
    """

    def __init__(self, listener: Callable[[FrameType, str, Any], object]) -> None:
        self._listener = listener
        self.raised: list[Raised] = []
        self._started = False
        threading.settrace(self._on_call)  # a thread cannot be reached once it runs

    def start(self) -> None:
        self._started = True
        for frame, _ in traceback.walk_stack(sys._getframe()):
            frame.f_trace = self._on_call(frame, "call", None)
        sys.settrace(self._on_call)

    def add(self, error: BaseException) -> None:
        if not any(error is each.error for each in self.raised):
            self.raised.append(Raised(error, place_of(error), _is_crash(error)))

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        if not is_users(frame.f_code.co_filename):
            return None
        return self._on_event

    def _on_event(self, frame: FrameType, event: str, argument: Any) -> Any:
        if self._started:
            self._listener(frame, event, argument)
        if event == "exception" and self._started and not isinstance(argument[1], _NOT_FAILURES):
            self.add(argument[1].with_traceback(argument[2]))
        return self._on_event


def _is_crash(error: BaseException) -> bool:
    """Whether nobody meant to raise it, as when the user's line runs `int("many")`."""
    last = error.__traceback__
    while last is not None and last.tb_next is not None:
        last = last.tb_next
    if last is None or not is_users(last.tb_frame.f_code.co_filename):
        return isinstance(error, CRASHES)
    instruction = dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]]
    return isinstance(error, CRASHES) or instruction != "RAISE_VARARGS"


@cache
def is_users(filename: str) -> bool:
    installed = "site-packages" in filename or "dist-packages" in filename
    return not (installed or filename.startswith(("<", *_NOT_THE_USERS)))


def place_of(error: BaseException) -> str:
    """Where an exception left or arose in the user's code, or "" if it never touched that."""
    frames = [(f.f_code.co_filename, line) for f, line in traceback.walk_tb(error.__traceback__)]
    for filename, line in reversed(frames):
        if is_users(filename):
            path = Path(filename)
            return f"{path.relative_to(Path.cwd()) if Path.cwd() in path.parents else path}:{line}"
    return ""
