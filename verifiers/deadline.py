"""Runs a function and gives up on it after a time.

On the main thread the function runs in place, under a timer signal, so it keeps its thread's
state and costs a few microseconds more. Nothing can wake another thread from a blocking call, so
there it runs on a helper thread, with the caller's context variables.
"""

import _signal  # type: ignore[import-not-found]
import contextvars
import ctypes
import os
import queue
import signal
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

_AGAIN_S = 0.05
_set_handler = _signal.signal
"""What `signal.signal` wraps. The wrapper's enums would double the cost of asking a guard."""


class Overdue(BaseException):
    """The time is up. It is no `Exception`, so that a guard's own handler lets it through."""


def within(timeout_s: float, function: Callable[[], T], *, in_place: bool = True) -> T:
    """What the function returns. Raises `Overdue` if it is late, and whatever it raises."""
    on_main = threading.current_thread() is threading.main_thread()
    if in_place and on_main and hasattr(signal, "setitimer"):
        return _under_timer(timeout_s, function)
    return _on_helper(timeout_s, function)


def _under_timer(timeout_s: float, function: Callable[[], T]) -> T:
    running, started = True, time.monotonic()

    def interrupt(*_: Any) -> None:
        if running:
            raise Overdue

    # The application may have a timer of its own, which is held back meanwhile and then goes on.
    left_s, interval_s = signal.setitimer(signal.ITIMER_REAL, 0)
    handler = _set_handler(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, timeout_s, _AGAIN_S)
        value = function()
    finally:
        running = False
        signal.setitimer(signal.ITIMER_REAL, 0)
        _set_handler(signal.SIGALRM, int(signal.SIG_DFL) if handler is None else handler)
        took_s = time.monotonic() - started
        if left_s:
            signal.setitimer(signal.ITIMER_REAL, max(left_s - took_s, 1e-6), interval_s)
    if took_s > timeout_s:  # it caught the interruption, or sat in C code that took no notice
        raise Overdue
    return value


class _Helper:
    """A thread that serves one other thread, and ends when that one lets go of it."""

    def __init__(self) -> None:
        self.pid = os.getpid()
        self.jobs: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self.answers: queue.SimpleQueue[tuple[Any, BaseException | None]] = queue.SimpleQueue()
        self.thread = threading.Thread(
            target=_serve, args=(self.jobs, self.answers), name="tracekit-guard", daemon=True
        )
        self.thread.start()
        weakref.finalize(self, self.jobs.put, None)


def _serve(jobs: queue.SimpleQueue[Any], answers: queue.SimpleQueue[Any]) -> None:
    try:
        for context, function in iter(jobs.get, None):
            try:
                answers.put((context.run(function), None))
            except BaseException as error:
                answers.put((None, error))
    except Overdue:
        pass  # it came just as the function ended


_local = threading.local()


def _on_helper(timeout_s: float, function: Callable[[], T]) -> T:
    # The helper is put back only once it has answered, so a late answer reaches no later step.
    helper = vars(_local).pop("helper", None)
    if helper is None or helper.pid != os.getpid():
        helper = _Helper()
    helper.jobs.put((contextvars.copy_context(), function))
    try:
        value, error = helper.answers.get(timeout=timeout_s)
    except queue.Empty:
        # A busy loop would otherwise take a share of the processor for good.
        thread = ctypes.c_ulong(helper.thread.ident or 0)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(Overdue))
        raise Overdue from None
    _local.helper = helper
    if error is not None:
        raise error
    return value  # type: ignore[no-any-return]
