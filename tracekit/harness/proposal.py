"""A tool call on its way into the harness."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple


class Body(NamedTuple):
    """A plain function with its arguments, which is what the sandbox can run."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]


class Proposal(NamedTuple):
    """What the agent asks for. `arguments` that are no dict are refused."""

    tool: str
    arguments: Any
    call_id: str | None = None
    definition: Callable[[], Mapping[str, Any]] | None = None
    """Gives the tool's definition. It is asked once a session."""
    refusal: str | None = None
    """Why the call cannot run whatever the guards say, as when there is no such tool."""
    can_sandbox: bool = False
    """Whether its runner honours a sandbox profile. If not, a call that has one is refused."""
    hold: tuple[str, str] | None = None
    """The rule and the reason by which it needs approval even if the guards allow it."""
