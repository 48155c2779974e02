"""The state of an open session, which the stages of a call's path share."""

import math
import os
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tracekit.errors import TracekitError
from tracekit.events.record import Record
from tracekit.harness.breakers import ToolState, shared_state
from tracekit.harness.proposal import Proposal
from tracekit.harness.scope import stray_refusal
from tracekit.harness.stand_in import current_stand_in
from tracekit.harness.trail import Trail

if TYPE_CHECKING:
    from tracekit.gate import Gate
    from tracekit.gate.settings import ToolSettings
    from tracekit.harness.model_calls import ModelCall

GRACE_REFUSALS = 10
"""Calls refused after a budget is spent before the session ends: room for one batch."""


class LiveSession:
    """Methods that write must be called inside a transaction on `trail`."""

    def __init__(self, trail: Trail, gate: "Gate | None", parent: "LiveSession | None") -> None:
        self.trail = trail
        self.gate = gate
        self.parent = parent
        self.pid = os.getpid()
        self.closed = False
        self.ambient = False
        self.paused = False
        """Whether its framework waits for a person, so that it is left awaiting."""
        self.environment: str | None = None
        self.provider: Callable[[], Any] | None = None
        self.on_approval: Callable[..., Any] | None = None
        self.wait_s = 0.0
        self.children: dict[str, LiveSession] = {}
        self.model_calls: dict[ModelCall, None] = {}
        """Those that have no response yet."""
        self.siblings: list[Record] = []
        """Finished calls of the step that was waiting when the session was resumed."""
        self.replayed: set[int] = set()
        self.lost: set[int] = set()
        """Calls that ran while the store could not take their result."""
        inherited = parent.guarded_line if parent else []
        self.guarded_line: list[LiveSession] = [self, *inherited] if gate else []
        """This session and its ancestors, as far as they have guards."""
        self.slow_gate = any(
            member.guard.blocking or member is not self for member in self.guarded_line
        )
        self.enforcing = any(m.guard.config.mode == "enforce" for m in self.guarded_line)
        self.slots: threading.Semaphore | None = parent.slots if parent else None
        if self.slots is None and gate is not None and gate.config.limits.concurrency:
            self.slots = threading.Semaphore(gate.config.limits.concurrency)
        self._watched: dict[tuple[str, str], bool] = {}
        self._tool_states: dict[str, ToolState] = {}

    @property
    def id(self) -> str:
        return self.trail.session_id

    @property
    def guard(self) -> "Gate":
        """The gate of a session that is known to have one."""
        assert self.gate is not None
        return self.gate

    def nearest_open(self) -> "LiveSession | None":
        if not self.closed:
            return self
        return self.parent.nearest_open() if self.parent else None

    def watches(self, kind: Any, tool: str) -> bool:
        if (found := self._watched.get((kind, tool))) is None:
            found = any(member.guard.watches(kind, tool) for member in self.guarded_line)
            self._watched[kind, tool] = found
        return found

    def declaring(self, tool: str) -> "LiveSession":
        """The member whose guards say how to run a tool. An ancestor's sandbox always holds."""
        declared = [m for m in self.guarded_line if tool in m.guard.config.tools]
        boxed = [m for m in declared if m.guard.tool(tool).sandbox is not None]
        return boxed[-1] if boxed else declared[0] if declared else self

    def settings(self, tool: str) -> "ToolSettings | None":
        if self.gate is None:
            return None
        return (self if self.parent is None else self.declaring(tool)).guard.tool(tool)

    def tool_state(self, tool: str) -> ToolState:
        if tool not in self._tool_states:
            gate, store = self.declaring(tool).guard, str(self.trail.store.path)
            self._tool_states[tool] = shared_state(store, gate.digest, tool, gate.tool(tool))
        return self._tool_states[tool]

    def time_left_s(self) -> float:
        left_s = math.inf
        for member in self.guarded_line:
            config = member.guard.config
            if config.limits.timeout_s is not None and config.mode == "enforce":
                elapsed_s = member.trail.fold.spent(member.trail.clock()).elapsed_s
                left_s = min(left_s, config.limits.timeout_s - elapsed_s)
        return left_s

    def hear_ancestors(self) -> None:
        """Catch up with the ancestors' trails, where a cancellation may have arrived."""
        ancestor = self.parent
        while ancestor is not None:
            with ancestor.trail:
                ancestor = ancestor.parent

    def stop_reason(self) -> str | None:
        """Why nothing more may run in this session, if that is so."""
        if (cancelled := self.trail.book.cancelled) is not None:
            said = cancelled.payload.get("error") or "no reason given"
            return f"The session was cancelled by {cancelled.actor}: {said}"
        if self.closed and self.gate is not None:
            return "The session has ended. Work that it started must finish inside its with block."
        return self.parent.stop_reason() if self.parent else None

    def obstacle(self, proposal: Proposal, *, starting: bool = True) -> tuple[str, str] | None:
        """The rule and the reason by which the harness stops a call that the gate did not."""
        if reason := self.stop_reason():
            return "session", reason
        if self.ambient and (reason := stray_refusal()):
            return "session", reason
        if proposal.refusal is not None:
            return "harness", proposal.refusal
        if (settings := self.settings(proposal.tool)) is None:
            return None
        boxed = settings.sandbox is not None and current_stand_in() is None
        if boxed and (reason := _sandbox_refusal(proposal)):
            return "sandbox", reason
        breaker = self.tool_state(proposal.tool).breaker if settings.breaker else None
        if starting and breaker is not None and (reason := breaker.refusal()):
            return "breaker", f"{proposal.tool} {reason}."
        return None

    def wake(self) -> None:
        """Start the clock for a new step, and note the results that the store failed to take."""
        trail = self.trail
        while self.lost:
            if (seq := self.lost.pop()) in trail.book.unfinished:
                trail.events.result(trail.events.records[seq], None, outcome="unknown")
        if trail.events.status == "awaiting" and not self.closed:
            trail.change("running")

    def settle(self) -> None:
        """Be awaiting, with the clock stopped, while all that is left waits for a person."""
        trail, book = self.trail, self.trail.book
        if self.closed or not (book.waiting or trail.events.status == "awaiting"):
            return
        idle = bool(book.waiting) and book.unfinished.keys() <= book.waiting.keys()
        if (trail.events.status, idle) in (("running", True), ("awaiting", False)):
            trail.change("awaiting" if idle else "running")
            trail.advance()

    def exhausted(self) -> Record | None:
        """The event that found a budget spent, unless the session has other guards by now."""
        record = self.trail.book.exhausted
        digests = [member.guard.digest for member in self.guarded_line]
        return record if record is not None and record.guards in digests else None

    def after_denial(self) -> None:
        """End the session of an agent that still calls tools after its chance to wrap up."""
        book = self.trail.book
        spent = self.exhausted()
        ignored = book.requests_since_exhausted or book.refusals_since_exhausted >= GRACE_REFUSALS
        if spent is not None and ignored:
            self.end("failed", spent.payload.get("reason"))
        else:
            self.settle()

    def end(self, status: str, error: str | None = None) -> None:
        """Write the session's end, once, with no call left waiting."""
        if self.trail.events.status in ("running", "awaiting", "created"):
            self.trail.drop_waiting("The session ended before the call could run.")
            self.trail.events.end(status, error)

    @property
    def is_over(self) -> bool:
        return self.trail.events.status in ("completed", "failed", "cancelled")


def _sandbox_refusal(proposal: Proposal) -> str | None:
    from tracekit.harness.sandbox import require_sandbox

    if not proposal.can_sandbox:
        return f"{proposal.tool} has a sandbox profile. Decorate its function with @tracekit.tool."
    try:
        require_sandbox()
    except TracekitError as error:
        return str(error)
    return None
