"""Tools that are generators. The result is the list of what they yielded.

Items pass through as they come, unless the guards must see the result first or supervise the run.
Then the generator runs to its end like any other tool, and its items follow.
"""

import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, closing, contextmanager
from typing import Any

from tracekit.events.encoding import snapshot
from tracekit.harness.admission import admit
from tracekit.harness.ambient import find_scope
from tracekit.harness.execution import finish, perform, replayed
from tracekit.harness.invocation import invocation
from tracekit.harness.proposal import Proposal, Work
from tracekit.harness.runtime import ASYNC, BLOCKING, Attempt, complete
from tracekit.harness.scope import SCOPE, Scope
from tracekit.harness.signatures import ToolSignature
from tracekit.harness.stand_in import current_stand_in

_DONE: Any = object()


def wrap(signature: ToolSignature) -> Callable[..., Iterator[Any]]:
    def stream(*args: Any, **kwargs: Any) -> Iterator[Any]:
        scope, proposal, start = _propose(signature, args, kwargs)
        if _is_supervised(scope, signature.name):
            work = Work(lambda: list(start.run()))
            yield from complete(perform(scope, BLOCKING, proposal, work)).unwrap()
            return
        call, earlier, _ = complete(admit(scope, BLOCKING, proposal))
        if earlier is not None:
            yield from replayed(call, earlier).unwrap()
            return
        run = _Run(Scope(scope.session, call.seq, held=scope.held))
        try:
            with run.watching(), closing(start.run()) as source:
                while True:
                    with run.inside():
                        item = next(source, _DONE)
                    if item is _DONE:
                        break
                    yield run.noted(item)
        finally:
            complete(finish(scope.session, BLOCKING, call, run.attempt, None, run.duration_ms))

    return stream


def wrap_async(signature: ToolSignature) -> Callable[..., AsyncIterator[Any]]:
    async def stream(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        scope, proposal, start = _propose(signature, args, kwargs)

        async def collect() -> list[Any]:
            return [item async for item in start.run()]

        if _is_supervised(scope, signature.name):
            for item in (await perform(scope, ASYNC, proposal, Work(collect))).unwrap():
                yield item
            return
        call, earlier, _ = await admit(scope, ASYNC, proposal)
        if earlier is not None:
            for item in replayed(call, earlier).unwrap():
                yield item
            return
        run = _Run(Scope(scope.session, call.seq, held=scope.held))
        try:
            with run.watching():
                async with aclosing(start.run()) as source:
                    while True:
                        with run.inside():
                            item = await anext(source, _DONE)
                        if item is _DONE:
                            break
                        yield run.noted(item)
        finally:
            await finish(scope.session, ASYNC, call, run.attempt, None, run.duration_ms)

    return stream


class _Run:
    """A generator's progress. Its scope is set for one item at a time, so that it never leaks."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._started = time.perf_counter()
        self.attempt = Attempt([])

    @property
    def duration_ms(self) -> float:
        return (time.perf_counter() - self._started) * 1000

    def noted(self, item: Any) -> Any:
        self.attempt.value.append(snapshot(item))
        return item

    @contextmanager
    def inside(self) -> Iterator[None]:
        token = SCOPE.set(self._scope)
        try:
            yield
        finally:
            self._scope = SCOPE.get() or self._scope
            SCOPE.reset(token)

    @contextmanager
    def watching(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.attempt = Attempt(self.attempt.value or None, error)
            raise


def _propose(signature: ToolSignature, args: Any, kwargs: Any) -> tuple[Scope, Proposal, Work]:
    scope = find_scope()
    proposal, work = invocation(scope, signature, args, kwargs)
    return scope, proposal._replace(can_sandbox=False), work


def _is_supervised(scope: Scope, tool: str) -> bool:
    if current_stand_in() is not None:
        return True
    session = scope.session
    settings = session.settings(tool)
    if settings is None:
        return False
    asked = settings.timeout_s, settings.retry, settings.breaker, settings.concurrency
    shared = session.slots, session.guard.config.limits.step_timeout_s
    return any((*asked, *shared)) or session.watches("result", tool)
