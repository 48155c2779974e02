"""Lets one coroutine serve sync and async callers alike.

The harness's path is written once, and awaits nothing but a `Runtime`. `BLOCKING` never suspends,
so `complete` can run the path to its end with no event loop.
"""

import contextvars
import inspect
import threading
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from types import CoroutineType
from typing import Any, NamedTuple, Protocol, TypeVar

from tracekit.errors import TracekitError
from tracekit.harness.syncing import start_on_disk_thread

T = TypeVar("T")
Start = Callable[[Callable[[], None]], None]


class Attempt(NamedTuple):
    """How one run of a tool ended. The error is a value, as a coroutine cannot raise every kind."""

    value: Any = None
    error: BaseException | None = None
    stdout: str | None = None
    stderr: str | None = None

    def unwrap(self) -> Any:
        """The tool's value, or its own error raised again."""
        if self.error is not None:
            raise self.error
        return self.value


class Runtime(Protocol):
    can_interrupt: bool
    """True on an event loop, where nothing may block."""

    async def sleep(self, seconds: float) -> None: ...

    async def offload(self, work: Callable[[], T]) -> T:
        """Run blocking work without holding up an event loop."""

    async def on_disk(
        self,
        work: Callable[[], T],
        unwanted: Callable[[T, BaseException], object] | None = None,
        start: Start = start_on_disk_thread,
    ) -> T:
        """As `offload`, for work that waits for the store. The agent's own threads stay free.

        If the caller is cancelled meanwhile, `unwanted` gets the result and the cancellation.
        """

    async def ask(self, function: Callable[..., Any], *args: Any) -> Any:
        """Call a user's callback, sync or async."""

    async def acquire(self, slots: threading.Semaphore) -> None: ...

    async def attempt(self, run: Callable[[], Any], timeout_s: float | None) -> Attempt: ...


def _timed_out(timeout_s: float | None) -> Attempt:
    return Attempt(error=TimeoutError(f"no result after {timeout_s:g} s"))


class Blocking:
    can_interrupt = False

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def offload(self, work: Callable[[], T]) -> T:
        return work()

    async def on_disk(
        self,
        work: Callable[[], T],
        unwanted: Callable[[T, BaseException], object] | None = None,
        start: Start = start_on_disk_thread,
    ) -> T:
        return work()

    async def ask(self, function: Callable[..., Any], *args: Any) -> Any:
        answer = function(*args)
        if inspect.iscoroutine(answer):
            answer.close()
            raise TypeError("an async callback can serve async tools only")
        return answer

    async def acquire(self, slots: threading.Semaphore) -> None:
        slots.acquire()

    async def attempt(self, run: Callable[[], Any], timeout_s: float | None) -> Attempt:
        if timeout_s is None:
            return _caught(run)
        ended: list[Attempt] = []
        context = contextvars.copy_context()
        # A daemon, so that a tool which never returns cannot keep the process from ending.
        thread = threading.Thread(
            target=lambda: ended.append(context.run(_caught, run)), daemon=True
        )
        thread.start()
        thread.join(timeout_s)
        return ended[0] if ended else _timed_out(timeout_s)


def _caught(run: Callable[[], Any]) -> Attempt:
    try:
        value = run()
    except BaseException as error:
        return Attempt(error=error)
    if type(value) is not CoroutineType:
        return Attempt(value)
    # Awaited later, it would run with no timeout, and its result would pass no verifier.
    value.close()
    remedy = "Put @tracekit.tool on an `async def`, or use `await harness.arun(...)`."
    return Attempt(
        error=TracekitError(f"A sync tool gave a coroutine, which was not run. {remedy}")
    )


class _Async:
    """Imports asyncio when it is used, by which time the caller has paid for that."""

    can_interrupt = True

    async def sleep(self, seconds: float) -> None:
        import asyncio

        await asyncio.sleep(seconds)

    async def offload(self, work: Callable[[], T]) -> T:
        import asyncio

        return await asyncio.to_thread(work)

    async def on_disk(
        self,
        work: Callable[[], T],
        unwanted: Callable[[T, BaseException], object] | None = None,
        start: Start = start_on_disk_thread,
    ) -> T:
        import asyncio

        from tracekit.harness.waking import future_of

        task = future_of(work, start)
        if unwanted is None:
            return await task
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError as cancellation:
            with suppress(Exception):
                unwanted(await task, cancellation)
            raise

    async def ask(self, function: Callable[..., Any], *args: Any) -> Any:
        answer = function(*args)
        return await answer if inspect.isawaitable(answer) else answer

    async def acquire(self, slots: threading.Semaphore) -> None:
        # Threads and several event loops share the slots, so an asyncio semaphore will not do.
        while not slots.acquire(blocking=False):
            await self.sleep(0.005)

    async def attempt(self, run: Callable[[], Any], timeout_s: float | None) -> Attempt:
        import asyncio

        deadline = asyncio.timeout(timeout_s)
        try:
            async with deadline:
                return Attempt(await run())
        except BaseException as error:
            expired = deadline.expired() and isinstance(error, TimeoutError)
            return _timed_out(timeout_s) if expired else Attempt(error=error)


BLOCKING: Runtime = Blocking()
ASYNC: Runtime = _Async()


def complete(path: Coroutine[Any, Any, T]) -> T:
    """The result of a coroutine that awaits only `BLOCKING`."""
    try:
        path.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    raise RuntimeError("a blocking path was suspended")
