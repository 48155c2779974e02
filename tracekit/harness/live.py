"""The state of an open session, which the stages of a call's path share."""

import math
import mmap
import os
import threading
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from tracekit.errors import Blocked
from tracekit.events.record import Record
from tracekit.harness.breakers import ToolState, shared_state
from tracekit.harness.family import AncestorReports
from tracekit.harness.log import SessionLog
from tracekit.harness.runtime import Runtime

if TYPE_CHECKING:
    from tracekit.gate import Gate
    from tracekit.gate.settings import ToolSettings

T = TypeVar("T")

GRACE_REFUSALS = 10
"""Calls refused after a budget is spent before the session ends: room for one batch."""


class LiveSession:
    """Methods that write must be called inside `transact` or `write`."""

    def __init__(self, log: SessionLog, gate: "Gate | None", parent: "LiveSession | None") -> None:
        self.log = log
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
        self.model_calls: dict[object, Callable[[], None]] = {}
        """Those that have no response yet, and how to end each."""
        self.delegated = False
        """Whether it is a sub-session whose prompts come from an agent."""
        self.reports: deque[str] = deque(maxlen=100)
        """The last words of its newest sub-sessions."""
        self.fork_flags: list[mmap.mmap] = []
        """In a forked process, what its parent has said of this session since."""
        self.resends = True
        """Whether the agent ever sends a finished call again."""
        self.resent_rounds: set[int] = set()
        """The rounds of calls that a pause broke off, and that the agent may send again."""
        self.siblings: list[Record] = []
        """Finished calls of the step that was waiting when the session was resumed."""
        self.replayed: set[int] = set()
        self.trials: set[int] = set()
        """The calls that an open breaker has let through."""
        self.lost: set[int] = set()
        """Calls that ran while the store could not take their result."""
        self.lineage: list[LiveSession] = [self, *parent.lineage] if parent else [self]
        """This session and its ancestors."""
        inherited = parent.guarded_lineage if parent else []
        self.guarded_lineage: list[LiveSession] = [self, *inherited] if gate else []
        """This session and its ancestors, as far as they have guards."""
        above = [member.log for member in self.guarded_lineage[1:]]
        self._reports = AncestorReports(log, above) if above else None
        self._logs = [log, *above] if log.syncs and not log.store.is_remote else []
        self.slow_gate = any(
            member.guard.blocking or member is not self for member in self.guarded_lineage
        )
        self.enforcing = any(m.guard.config.mode == "enforce" for m in self.guarded_lineage)
        self.slots: threading.Semaphore | None = parent.slots if parent else None
        if self.slots is None and gate is not None and gate.config.limits.concurrency:
            self.slots = threading.Semaphore(gate.config.limits.concurrency)
        self._watched: dict[tuple[str, str], bool] = {}
        self._tool_states: dict[str, ToolState] = {}

    @property
    def id(self) -> str:
        return self.log.session_id

    @property
    def guard(self) -> "Gate":
        """The gate of a session that is known to have one."""
        assert self.gate is not None
        return self.gate

    def transact(self, work: Callable[[], T], *, sync_later: bool = False) -> T:
        """`SessionLog.transact`, after which the guarded ancestors know what it did."""
        if self._reports is None:
            return self.log.transact(work, sync_later=sync_later)
        try:
            result = self.log.transact(work, sync_later=sync_later)
        except Blocked:
            self._report(self._reports, sync_later)
            raise
        self._report(self._reports, sync_later)
        return result

    async def write(self, runtime: Runtime, work: Callable[[], T], *, last: bool = True) -> T:
        """`transact` on a call's path, which must `flush` before the agent or the tool goes on."""
        if not runtime.can_interrupt:
            return self.transact(work, sync_later=not last)
        if self.log.store.is_remote:
            start = self.log.disk.start_in_turn
            return await runtime.on_disk(lambda: self.transact(work), start=start)
        return self.transact(work, sync_later=True)

    def must_flush(self, runtime: Runtime) -> bool:
        """An async call takes its turn even if it is synced already, lest it overtake another."""
        for log in self._logs:
            if runtime.can_interrupt or log.disk.wanted > log.disk.reached:
                return True
        return False

    async def flush(self, runtime: Runtime) -> None:
        """Wait until all that has been written would survive a power cut."""
        wanted = [(log.disk, log.disk.wanted) for log in self._logs]

        def wait() -> None:
            for disk, events in wanted:
                disk.wait(events)

        if self.must_flush(runtime):
            await runtime.on_disk(wait, start=self.log.disk.start_in_turn)

    def _report(self, reports: AncestorReports, sync_later: bool) -> None:
        reports.send()
        if not sync_later:
            for log in self._logs[1:]:
                log.disk.finish()

    def nearest_open(self) -> "LiveSession | None":
        if not self.closed:
            return self
        return self.parent.nearest_open() if self.parent else None

    def watches(self, kind: Any, tool: str) -> bool:
        if (found := self._watched.get((kind, tool))) is None:
            found = any(member.guard.watches(kind, tool) for member in self.guarded_lineage)
            self._watched[kind, tool] = found
        return found

    def declaring(self, tool: str) -> "LiveSession":
        """The member whose guards say how to run a tool. An ancestor's sandbox always holds."""
        declared = [m for m in self.guarded_lineage if tool in m.guard.config.tools]
        sandboxed = [m for m in declared if m.guard.tool(tool).sandbox is not None]
        return sandboxed[-1] if sandboxed else declared[0] if declared else self

    def settings(self, tool: str) -> "ToolSettings | None":
        if self.gate is None:
            return None
        return (self if self.parent is None else self.declaring(tool)).guard.tool(tool)

    def tool_state(self, tool: str) -> ToolState:
        if tool not in self._tool_states:
            gate, store = self.declaring(tool).guard, str(self.log.store.path)
            self._tool_states[tool] = shared_state(store, gate.digest, tool, gate.tool(tool))
        return self._tool_states[tool]

    def time_left_s(self) -> float:
        left_s = math.inf
        for member in self.guarded_lineage:
            config = member.guard.config
            if config.limits.timeout_s is not None and config.mode == "enforce":
                elapsed_s = member.log.fold.spent(member.log.clock()).elapsed_s
                left_s = min(left_s, config.limits.timeout_s - elapsed_s)
        return left_s

    def refresh_ancestors(self) -> None:
        """Catch up with the ancestors' trails, where a cancellation may have arrived."""
        for ancestor in self.lineage[1:]:
            ancestor.log.refreshed()

    def stop_reason(self) -> str | None:
        """Why nothing more may run in this session, if that is so."""
        if (cancelled := self.log.state.cancelled) is not None:
            said = cancelled.error or "no reason given"
            return f"The session was cancelled by {cancelled.actor}: {said}"
        if self.closed and self.gate is not None:
            return "The session has ended. Work that it started must finish inside its with block."
        return self.parent.stop_reason() if self.parent else None

    def begin_step(self) -> None:
        """Start the clock for a new step, and note the results that the store failed to take."""
        log = self.log
        while self.lost:
            if (seq := self.lost.pop()) in log.state.unfinished:
                log.events.result(log.events.records[seq], None, outcome="unknown")
        if log.events.status == "awaiting" and not self.closed:
            log.change("running")

    def update_status(self) -> None:
        """Be awaiting, with the clock stopped, while all that is left waits for a person."""
        log, state = self.log, self.log.state
        if self.closed or not (state.waiting or log.events.status == "awaiting"):
            return
        idle = bool(state.waiting) and len(state.unfinished) <= len(state.waiting)
        if (log.events.status, idle) in (("running", True), ("awaiting", False)):
            log.change("awaiting" if idle else "running")
            log.advance()

    def exhausted(self) -> Record | None:
        """The event that found a budget spent, unless the session has other guards by now."""
        record = self.log.state.exhausted
        digests = [member.guard.digest for member in self.guarded_lineage]
        return record if record is not None and record.guards in digests else None

    def after_denial(self) -> None:
        """End the session of an agent that still calls tools after its chance to wrap up."""
        state = self.log.state
        spent = self.exhausted()
        ignored = state.requests_since_exhausted or state.refusals_since_exhausted >= GRACE_REFUSALS
        if spent is not None and ignored:
            self.end("failed", spent.reason)
        else:
            self.update_status()

    def end(self, status: str, error: str | None = None) -> None:
        """Write the session's end, once, with no call left waiting."""
        if self.log.events.status in ("running", "awaiting", "created"):
            self.log.drop_waiting("The session ended before the call could run.")
            self.log.events.end(status, error)

    @property
    def is_over(self) -> bool:
        return self.log.events.status in ("completed", "failed", "cancelled")
