"""A tool call on its way into the harness, and how to carry it out."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple


class Proposal(NamedTuple):
    """What the agent asks for."""

    tool: str
    arguments: Any
    """What the tool will get: validated, if the framework validates. All but a dict is refused."""
    call_id: str | None = None
    definition: Mapping[str, Any] | Callable[[], Mapping[str, Any]] | None = None
    """As OpenAI, Anthropic or MCP spells it, or a function that is asked for it once a session.
    The defaults in a definition that is given as a dict are added to the arguments."""
    refusal: str | None = None
    """Why the call cannot run whatever the guards say, as when there is no such tool."""
    can_sandbox: bool = False
    """Whether its runner honours a sandbox profile. If not, a call that has one is refused."""
    hold: tuple[str, str] | None = None
    """The rule and the reason by which it needs approval even if the guards allow it."""
    function: Callable[..., Any] | None = None
    """The Python function behind the tool. If it is decorated, the call can be sandboxed."""
    is_prepared: bool = False
    """Whether the arguments are plain values in a dict that nobody else holds, defaults and all."""
    is_invalid: bool = False
    """Whether its runner will turn it away itself, as when the arguments fail validation."""


class Body(NamedTuple):
    """A plain function with its arguments, which is what the sandbox can run."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]


class Work(NamedTuple):
    """How to carry a call out."""

    run: Callable[[], Any]
    """Runs the tool once. For `arun` it gives an awaitable."""
    body: Body | None = None
    """The same for the sandbox. Without it, `run` may lead to a decorated function."""
    view: Callable[[Any], Any] | None = None
    """What to record of the value that `run` gives, if not all of it."""
    pauses: tuple[type[BaseException], ...] = ()
    """A framework's signals, which pass through without counting as failures."""
    restore: Callable[[Any], Any] | None = None
    """Makes the framework's value from a recorded result that stands in for running the tool."""
