"""`@tracekit.effect`: marks the function that acts, so that the checks before it can be tested."""

import functools
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar, cast, overload

from tracekit.errors import TracekitError
from tracekit.events.encoding import snapshot
from tracekit.harness import door
from tracekit.harness.signatures import ToolSignature
from tracekit.harness.stand_in import current_stand_in

F = TypeVar("F", bound=Callable[..., Any])

_INSIDE: ContextVar[bool] = ContextVar("tracekit_inside_effect", default=False)


@overload
def effect(function: F, /) -> F: ...
@overload
def effect(*, name: str | None = None, ignore: Collection[str] = ()) -> Callable[[F], F]: ...
def effect(
    function: F | None = None, /, *, name: str | None = None, ignore: Collection[str] = ()
) -> F | Callable[[F], F]:
    """Record each call of a function that acts on the world. It is not gated.

    In playback it never runs, and gives what was recorded. The body of the tool that calls it does
    run, checks included. `ignore` names parameters to leave out, such as a connection.
    """

    def decorate(function: F) -> F:
        if not callable(function):
            raise TracekitError(f"An effect is a function. To name one, pass name={function!r}.")
        signature = ToolSignature(function, name, ignore)
        if signature.is_generator:
            raise TracekitError(
                f"{signature.name} is a generator. Mark the function that it calls."
            )
        return cast(F, functools.wraps(function)(_wrap(signature)))

    return decorate if function is None else decorate(function)


def _wrap(signature: ToolSignature) -> Callable[..., Any]:
    function, name = signature.function, signature.name

    def call(*args: Any, **kwargs: Any) -> Any:
        arguments = snapshot(signature.arguments(args, kwargs))
        if (stand_in := current_stand_in()) is not None:
            return stand_in.effect(name, arguments, function)
        with _recorded(name, arguments) as payload:
            payload["result"] = function(*args, **kwargs)
        return payload["result"]

    async def acall(*args: Any, **kwargs: Any) -> Any:
        arguments = snapshot(signature.arguments(args, kwargs))
        if (stand_in := current_stand_in()) is not None:
            return stand_in.effect(name, arguments, function)
        with _recorded(name, arguments) as payload:
            payload["result"] = await function(*args, **kwargs)
        return payload["result"]

    return acall if signature.is_async else call


@contextmanager
def _recorded(name: str, arguments: Any) -> Iterator[dict[str, Any]]:
    """An effect within an effect is not recorded, as playback will never get to it."""
    payload, outcome = {"arguments": arguments}, "ok"
    place = None if _INSIDE.get() else door.in_use()
    token = _INSIDE.set(_INSIDE.get())  # it changes only inside `try`, for a Ctrl-C's sake
    try:
        _INSIDE.set(True)
        yield payload
    except BaseException as error:
        payload["result"], outcome = door.describe_error(error), "error"
        raise
    finally:
        _INSIDE.reset(token)
        if place is not None:
            (door.current() or place).note("effect", payload, name=name, outcome=outcome)
