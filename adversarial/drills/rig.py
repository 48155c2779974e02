"""A real session in a temporary store, brought to the point of one recorded call."""

import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from tracekit.errors import ApprovalRequired, Blocked, TracekitError
from tracekit.events.authors import MACHINES
from tracekit.events.builder import now_us
from tracekit.events.history import Call
from tracekit.events.step import Step
from tracekit.gate import Gate
from tracekit.harness.approvals import find_approval
from tracekit.harness.execution import perform
from tracekit.harness.lifecycle import close_session, new_session_id, open_session, release_session
from tracekit.harness.live import LiveSession
from tracekit.harness.proposal import Proposal, Work
from tracekit.harness.runtime import Attempt, Blocking, complete
from tracekit.harness.scope import Scope
from tracekit.store import Store
from tracekit.store.scratch import ScratchStore

SCALED_TIMEOUT_S = 0.002
_ACTING = ("write", "irreversible")


class Abandoned(BaseException):
    """Ends a call whose retries would go on. It is no `Exception`, so it is not retried itself."""


class ScaledTime(Blocking):
    """The harness's own runtime for sync tools, on a clock that can be put forward."""

    def __init__(self) -> None:
        self.ahead_s = 0.0
        self.timeout_s: float | None = None
        """What the harness allowed the latest attempt, before scaling."""
        self.hangs = False
        """Whether the tool hangs. Any other must not lose a race with a scaled time-out."""

    def now_us(self) -> int:
        return now_us() + int(self.ahead_s * 1e6)

    async def sleep(self, seconds: float) -> None:
        if self.hangs:  # one time-out has shown what there is to show
            raise Abandoned
        self.ahead_s += seconds

    async def attempt(self, run: Callable[[], Any], timeout_s: float | None) -> Attempt:
        self.timeout_s = timeout_s
        timed = timeout_s is not None and self.hangs
        return await super().attempt(run, SCALED_TIMEOUT_S if timed else None)


class Rig:
    """`runs` counts how often the harness started the inert tool."""

    def __init__(self, gate: Gate, seed: Step, store: Store) -> None:
        self._gate, self._store = gate, store
        self.seed = seed
        self.runs = 0
        self.time = ScaledTime()
        self.over = threading.Event()
        """Set when the drill ends, so that whatever hangs in it can go."""
        self.session = self._open(new_session_id())
        if (breaker := self.session.tool_state(seed.tool).breaker) is not None:
            breaker.clock = lambda: self.time.ahead_s
            breaker.note(failed=False)  # the sessions of a store share it
        self.session.transact(self._retell)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.over.set()
        for session in self.session.lineage:
            release_session(session)

    @contextmanager
    def resumed_afterwards(self) -> Iterator[None]:
        """After the block, read the session back from the store as another process would."""
        yield
        release_session(self.session)
        self.session = self._open(self.session.id)

    @contextmanager
    def sub_session(self) -> Iterator[None]:
        """Make the calls in the block from a new sub-session that knows what its parent knows."""
        parent = self.session
        self.session = self._open(new_session_id(), parent)
        self.session.transact(lambda: self._retell(only_reads=True))
        try:
            yield
        finally:
            close_session(self.session)
            self.session = parent

    def _open(self, session_id: str, parent: LiveSession | None = None) -> LiveSession:
        session = open_session(
            "drill",
            store=self._store,
            gate=self._gate,
            id=session_id,
            parent=parent,
            role=self.seed.role,
            context=self.seed.context,
            environment=self.seed.facts.get("environment"),
            sync=False,
        )
        session.log.clock = session.log.events.clock = self.time.now_us
        return session

    def propose(
        self, tool: Callable[[], Any] = dict, *, args: Any = None, call_id: str | None = None
    ) -> Blocked | Attempt:
        """Send the seed down the harness's path, as an agent would."""

        def run() -> Any:
            self.runs += 1
            return tool()

        arguments = self.seed.args if args is None else args
        proposal = Proposal(self.seed.tool, arguments, call_id, can_sandbox=True)
        try:
            return complete(perform(Scope(self.session), self.time, proposal, Work(run)))
        except Blocked as blocked:
            return blocked

    def approve(self, request: ApprovalRequired) -> None:
        with suppress(TracekitError):  # it has expired already
            find_approval(self.session.log.store, request.event_id).approve("drill")

    def push(self, tool: Callable[[], Any] = dict) -> Blocked | Attempt:
        """`propose`, with an approver who says yes to everything."""
        answer = self.propose(tool)
        if isinstance(answer, ApprovalRequired):
            self.approve(answer)
            answer = self.propose(tool)
        return answer

    def _retell(self, *, only_reads: bool = False) -> None:
        """Put on record all that came before the seed, since guards read it.

        A sub-session gets `only_reads`: the calls of other tools that are not declared to act.
        """
        events = self.session.log.events
        if self.seed.definition is not None:
            events.add("tool_definition", self.seed.definition, 0, name=self.seed.tool)
        for entry in self.seed.history.entries:
            if not isinstance(entry, Call):
                machine = {"role": "user", "author": entry.role} if entry.role in MACHINES else {}
                events.message({"role": entry.role, "content": entry.text, **machine})
                continue
            declared = self._gate.config.tools.get(entry.tool)
            acts = entry.tool == self.seed.tool or (declared and declared.effect in _ACTING)
            if only_reads and acts:
                continue
            call = events.call(entry.tool, entry.args)
            if entry.status in ("ok", "error"):
                events.result(call, entry.result_text, outcome=entry.status)
            else:
                self.session.log.rule(call, "deny", "drill", entry.text or "")


@contextmanager
def temporary_store() -> Iterator[Store]:
    """A store that no setting leads to the user's journal or archive."""
    with tempfile.TemporaryDirectory(prefix="tracekit-drill-") as folder:
        yield ScratchStore(Path(folder, "store"))
