"""Guards written in Python."""

import functools
import inspect
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, Literal, NamedTuple, TypeVar, get_args, overload

from tracekit.errors import GuardsError
from tracekit.events.step import Step
from tracekit.events.verdict import Verdict
from tracekit.verifiers.deadline import Overdue, within
from tracekit.verifiers.phrases import quote

StepKind = Literal["call", "result", "answer", "memory"]
Check = Callable[[Step], Verdict]
F = TypeVar("F", bound=Callable[..., Any])

_PASSED = Verdict.passed()
_STATUSES = ("passed", "failed", "not_applicable", "error")


class Marks(NamedTuple):
    """What `@verifier` says of a function."""

    name: str
    tools: tuple[str, ...] | None = None
    steps: tuple[StepKind, ...] | None = None


@overload
def verifier(function: F, /) -> F: ...
@overload
def verifier(
    *,
    tools: Iterable[str] | None = None,
    steps: Iterable[StepKind] | None = None,
    name: str | None = None,
) -> Callable[[F], F]: ...
def verifier(
    function: Any = None, /, *, tools: Any = None, steps: Any = None, name: str | None = None
) -> Any:
    """Say which tools and which kinds of step a guard is asked about. The default is every call."""
    tools, steps = _several(tools), _several(steps)
    if () in (tools, steps):
        key = "tools" if tools == () else "steps"
        raise GuardsError(f"`{key}` is empty, so nothing would be checked. Name some, or omit it.")
    if unknown := set(steps or ()) - set(get_args(StepKind)):
        raise GuardsError(f"Steps are call, result, answer or memory, not {quote(unknown.pop())}.")

    def mark(guard: Any) -> Any:
        old = marks_of(guard)
        if hasattr(guard, "tracekit_marks") and hasattr(guard, "about"):  # a built-in
            guard = guard.about(tools)
        # An object may be frozen, and whatever has marks is in use for other tools.
        if not inspect.isfunction(guard) or hasattr(guard, "tracekit_marks"):
            guard = functools.update_wrapper(functools.partial(guard), guard, (), ())
        guard.tracekit_marks = Marks(name or old.name, tools, steps or old.steps)
        return guard

    return mark if function is None else mark(function)


def _several(names: Any) -> Any:
    return None if names is None else (names,) if isinstance(names, str) else tuple(names)


def marks_of(function: Callable[..., Any]) -> Marks:
    marks = getattr(function, "tracekit_marks", None)
    return marks or Marks(getattr(function, "__name__", type(function).__name__.lower()))


class FunctionCheck:
    """Asks a function, sync or async. Whatever it does, the answer is a verdict, and in time."""

    def __init__(self, function: Callable[[Step], Any], timeout_s: float) -> None:
        self.marks = marks_of(function)
        self.function = function
        self._name = self.marks.name
        self._timeout_s = timeout_s

    def __call__(self, step: Step) -> Verdict:
        # A step's values are shared with the history, and through it with every later step.
        own = step._replace(
            args=_copy(step.args), context=_copy(dict(step.context)), result=_copy(step.result)
        )
        try:
            answer = within(self._timeout_s, lambda: self.function(own))
            if answer is not True and inspect.isawaitable(answer):
                waiting = functools.partial(_await, answer)
                answer = within(self._timeout_s, waiting, in_place=False)
        except Overdue:
            return Verdict.error(f"{self._name} gave no answer within {self._timeout_s:g} s")
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # sys.exit() in a guard must not end the agent
            return Verdict.error(f"{self._name} raised {type(error).__name__}: {error}")
        return self._verdict(answer)

    def _verdict(self, answer: Any) -> Verdict:
        if answer is True:
            return _PASSED
        if answer is False:
            return Verdict.failed(f"{self._name} refused it")
        if isinstance(answer, Verdict) and answer.status in _STATUSES:
            return answer._replace(reason=str(answer.reason))
        return Verdict.error(f"{self._name} returned {quote(answer)}, not True, False or a Verdict")


def _await(answer: Awaitable[Any]) -> Any:
    import asyncio

    async def wait() -> Any:
        return await answer

    return asyncio.run(wait())


def _copy(value: Any) -> Any:
    if type(value) is dict:
        return {key: _copy(item) for key, item in value.items()}
    return [_copy(item) for item in value] if type(value) is list else value
