"""`Session.bind`: a function that runs in one session, on whichever thread, loop or process."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from tracekit.harness.forks import NAMED
from tracekit.harness.lifecycle import join_session, release_session
from tracekit.harness.scope import SCOPE, Scope

if TYPE_CHECKING:
    from tracekit.gate import Gate
    from tracekit.store import Store


def bound(scope: Scope, function: Callable[..., Any]) -> Callable[..., Any]:
    if not inspect.iscoroutinefunction(function):
        return _Bound(scope, function)

    @functools.wraps(function)
    async def call(*args: Any, **kwargs: Any) -> Any:
        with _inside(scope):
            return await function(*args, **kwargs)

    return call


class _Address(NamedTuple):
    """What another process needs in order to join a session."""

    session_id: str
    store: "Store"
    gate: "Gate | None"
    sync: bool
    settings: dict[str, Any]


class _Bound:
    def __init__(self, scope: Scope, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self._scope, self._function = scope, function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        with _inside(self._scope):
            return self._function(*args, **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        names = ("environment", "provider", "on_approval", "wait_s", "delegated")
        line = [
            _Address(s.id, s.log.store, s.gate, s.log.syncs, {n: getattr(s, n) for n in names})
            for s in reversed(self._scope.session.lineage)
        ]
        return functools.partial, (_run_joined, line, self._scope.call, self._function)


def _run_joined(
    line: list[_Address],
    call: int | None,
    function: Callable[..., Any],
    /,
    *args: Any,
    **kwargs: Any,
) -> Any:
    with ExitStack() as stack:
        session = None
        for session_id, store, gate, sync, settings in line:
            session = join_session(store, session_id, gate, session, sync=sync)
            stack.callback(release_session, session)
            vars(session).update(settings)
        assert session is not None
        with _inside(Scope(session, call)):
            return function(*args, **kwargs)


@contextmanager
def _inside(scope: Scope) -> Iterator[None]:
    place, named = SCOPE.set(scope), NAMED.set(scope.session)
    try:
        yield
    finally:
        NAMED.reset(named)
        SCOPE.reset(place)
