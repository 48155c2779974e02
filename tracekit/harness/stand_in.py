"""The seam for playback: something that answers in place of every tool of this process."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from tracekit.errors import Blocked

if TYPE_CHECKING:
    from tracekit.store import Store

RUN_BODY: Any = object()
"""What `StandIn.tool` gives to have the tool's own body run."""


class SeenCall(NamedTuple):
    """A call as the gate judged it. `arguments` are JSON values."""

    tool: str
    arguments: Any
    call_id: str | None
    event_id: str
    function: Callable[..., Any] | None
    inside: str | None
    """The event id of the running call whose body made this one, if one did."""
    is_invalid: bool = False
    """As in `Proposal`."""


class StandIn(Protocol):
    """While one is set, every session goes to its `store`, unsynced, and no person is asked."""

    @property
    def store(self) -> "Store": ...

    def tool(self, call: SeenCall) -> Any:
        """Give an allowed call's result or `RUN_BODY`, or raise the tool's error.

        A tool that is retried asks again for each attempt, with no pause.
        """

    def effect(self, name: str, arguments: Any, function: Callable[..., Any]) -> Any:
        """Give the result of a function marked with `@tracekit.effect`, which is not run."""

    def escalated(self, call: SeenCall, rule: str | None, reason: str) -> bool | None:
        """True approves the call at once, False rejects it, and None leaves it waiting."""

    def denied(self, call: SeenCall, denial: Blocked) -> None:
        """A call was denied, or its result was withheld."""

    def answered(self, text: str, final: bool, denial: Blocked | None) -> None:
        """An answer went through the gate, which withheld it if there is a `denial`."""


_current: list[StandIn] = []


def current_stand_in() -> StandIn | None:
    return _current[-1] if _current else None


@contextmanager
def standing_in(stand_in: StandIn) -> Iterator[None]:
    """Set a stand-in for the whole process, so that no thread of the agent gets past it."""
    _current.append(stand_in)
    try:
        yield
    finally:
        _current.pop()
