"""The step: all that a guard may read."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from tracekit.events.history import Call, History
from tracekit.events.memory import Recall


class Spent(NamedTuple):
    """The budget used before a step. The related calls are those of sub-sessions that are
    known only by their totals, and so are missing from the history."""

    tokens: int = 0
    cost_usd: float = 0.0
    elapsed_s: float = 0.0
    related_steps: int = 0
    related_calls: Mapping[str, int] = {}


class Step(NamedTuple):
    """A proposed call, a tool result, an answer or a write to memory, with all that came before.

    A guard reads a step and must not change the values in it.
    """

    kind: Literal["call", "result", "answer", "memory"] = "call"
    tool: str = ""
    args: dict[str, Any] = {}  # noqa: RUF012
    """Of a write to memory: its `key` and its `value`."""
    history: History = History()
    role: str | None = None
    context: Mapping[str, Any] = {}
    result: Any = None
    """Of a result: what the tool returned, parsed where it is JSON."""
    failed: bool = False
    """Of a result: whether the tool failed."""
    text: str = ""
    """Of an answer, a result or a write to memory: its words."""
    unparsed: str | None = None
    """Arguments that are no JSON object, as text. The gate denies such a call unasked."""
    definition: Mapping[str, Any] | None = None
    """The tool's `description` and `parameters`, where the trace has them."""
    offered: frozenset[str] = frozenset()
    """The tools that the trace has defined so far."""
    facts: Mapping[str, Any] = {}
    """What the live run looked up for the gate, such as the environment and resolved paths."""
    spent: Spent = Spent()
    time_us: int = 0
    session_id: str = ""
    event_id: str = ""
    call_id: str | None = None
    recalled: tuple[Recall, ...] = ()
    """What the session has read from memory, oldest first. It is no part of `history`."""

    @property
    def time(self) -> datetime:
        return datetime.fromtimestamp(self.time_us / 1e6, UTC)

    @property
    def calls(self) -> tuple[Call, ...]:
        """The earlier calls, oldest first, with their results."""
        return self.history.calls

    @property
    def messages(self) -> list[dict[str, Any]]:
        """The conversation before this step, as OpenAI chat dicts with tool results as text."""
        return self.history.messages

    def latest(self, tools: str | Iterable[str], field: str, value: Any) -> Any:
        """The newest result of these tools whose `field` is `value`, or None."""
        call = self.history.latest(tools, field, value)
        return None if call is None else call.result
