"""A tool call that is on record, and the ways in which it can end."""

from typing import Any

from tracekit.errors import TracekitError
from tracekit.events.record import Record
from tracekit.events.status import OPEN
from tracekit.harness import escalation
from tracekit.harness.admission import Admitted
from tracekit.harness.execution import Ending, carry_out, finish
from tracekit.harness.proposal import Proposal, Work
from tracekit.harness.runtime import ASYNC, BLOCKING, Attempt, complete
from tracekit.harness.scope import Scope


class Call:
    """One that `Door.propose` gives may run. End it with `run`, `finish` or `abandon`."""

    def __init__(
        self,
        scope: Scope,
        record: Record,
        proposal: Proposal | None = None,
        admitted: Admitted | None = None,
    ) -> None:
        self._scope, self._session = scope, scope.session
        self._record = record
        self._proposal = proposal
        self._admitted = admitted

    @property
    def event_id(self) -> str:
        return self._record.event_id

    @property
    def call_id(self) -> str | None:
        return self._record.call_id

    @property
    def tool(self) -> str:
        return self._record.name or ""

    @property
    def arguments(self) -> Any:
        return self._record.arguments

    @property
    def context(self) -> dict[str, Any]:
        """What the session's context provider said when the call was proposed."""
        return self._record.context

    @property
    def definition_seq(self) -> int | None:
        """What `Door.define` gave for the definition under which it was proposed."""
        return self._record.definition_seq

    @property
    def status(self) -> str:
        """Its place in the state machine of `tracekit.events.status`."""
        return self._session.log.state.statuses[self._record.seq]

    @property
    def is_open(self) -> bool:
        return self.status in OPEN

    @property
    def result(self) -> Any:
        """The recorded result or error text. It is None until there is one, and if withheld."""
        ended = self._session.log.state.results.get(self._record.seq)
        return None if ended is None else ended.result

    @property
    def has_run_before(self) -> bool:
        """Whether a resumed agent sent a finished call again. `run` then gives the old result."""
        return self._admitted is not None and self._admitted.earlier is not None

    def run(self, work: Work) -> Any:
        """Run the tool under its timeout and retries, and give its value or raise its error.

        Raises `Denied` if the result is withheld.
        """
        return complete(carry_out(self._scope, BLOCKING, *self._admission(), work)).unwrap()

    async def arun(self, work: Work) -> Any:
        return (await carry_out(self._scope, ASYNC, *self._admission(), work)).unwrap()

    def finish(
        self,
        result: Any = None,
        *,
        error: BaseException | None = None,
        duration_ms: float | None = None,
        again: bool = False,
        seen: bool = False,
    ) -> None:
        """Record how a call ended that somebody else ran. Raises `Denied` if it must be withheld.

        `error` is `ToolFailed` for a clean failure and `OutcomeUnknown` if nobody knows. A result
        may follow an unknown outcome. A second one is an error, unless it is given `again`, as the
        report of a task that went on in the background. A call that still waited for approval is
        recorded as having run without a known answer. A result that the model has `seen` stays in
        the guards' history even if they deny it.
        """
        ending = Ending(Attempt(result, error), duration_ms, reported=True, again=again, seen=seen)
        complete(finish(self._session, BLOCKING, self._record, ending))

    async def afinish(
        self,
        result: Any = None,
        *,
        error: BaseException | None = None,
        duration_ms: float | None = None,
        again: bool = False,
    ) -> None:
        ending = Ending(Attempt(result, error), duration_ms, reported=True, again=again)
        await finish(self._session, ASYNC, self._record, ending)

    def abandon(self, reason: str, *, rule: str = "harness") -> None:
        """Record that an open call was never run, and will not be. Nobody is said to reject it."""
        session, seq = self._session, self._record.seq

        def deny() -> None:
            if seq in session.log.state.statuses.open:
                escalation.leave_unanswered(session, self._record)
                session.log.rule(self._record, "deny", rule, reason)
                session.update_status()

        session.transact(deny)

    def note(self, kind: str, payload: dict[str, Any], **envelope: Any) -> str:
        """Record an event about this call that no guard decides on. Gives its id."""
        log = self._session.log
        noted = self._session.transact(
            lambda: log.events.about(self._record, kind, payload, **envelope)
        )
        return noted.event_id

    def _admission(self) -> tuple[Proposal, Admitted]:
        if self._proposal is None or self._admitted is None:
            raise TracekitError(f"{self.event_id} was only looked up. Propose it to run it.")
        return self._proposal, self._admitted
