"""Brings the results of work on other threads back to an event loop, one at each of its turns.

Fifty syncs that run side by side end together. Were their tasks all woken in one turn, the loop
would serve nobody else until each had taken its next step.
"""

import asyncio
import contextvars
import threading
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


class _Wakeups:
    def __init__(self) -> None:
        self._waiting: deque[tuple[asyncio.Future[Any], Any, BaseException | None]] = deque()
        self._lock = threading.Lock()

    def add(self, future: "asyncio.Future[Any]", value: Any, error: BaseException | None) -> None:
        with self._lock:
            self._waiting.append((future, value, error))
            is_first = len(self._waiting) == 1
        if is_first:
            with suppress(RuntimeError):  # the loop has closed, so nobody waits
                future.get_loop().call_soon_threadsafe(self._wake_one)

    def _wake_one(self) -> None:
        with self._lock:
            future, value, error = self._waiting.popleft()
            if self._waiting:
                future.get_loop().call_soon(self._wake_one)
        if future.cancelled():
            return
        if error is None:
            future.set_result(value)
        else:
            future.set_exception(error)


_WAKEUPS: "weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, _Wakeups]" = (
    weakref.WeakKeyDictionary()
)


def future_of(
    work: Callable[[], T], start: Callable[[Callable[[], None]], None]
) -> "asyncio.Future[T]":
    """The result of `work`, which `start` runs on a thread. To cancel it does not stop that."""
    loop, context = asyncio.get_running_loop(), contextvars.copy_context()
    wakeups = _WAKEUPS.get(loop) or _WAKEUPS.setdefault(loop, _Wakeups())
    future: asyncio.Future[T] = loop.create_future()

    def job() -> None:
        try:
            value = context.run(work)
        except BaseException as error:
            wakeups.add(future, None, error)
        else:
            wakeups.add(future, value, None)

    # After this turn, in which the thread would take the interpreter from the loop.
    loop.call_soon(start, job)
    return future
