"""`Door`: one place in an open session, and all that an adapter can do there."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar

from tracekit.errors import Denied
from tracekit.events.authors import Author
from tracekit.events.chat import message_text, without_blanks
from tracekit.events.record import Record, split_event_id
from tracekit.harness import escalation
from tracekit.harness.admission import admit
from tracekit.harness.answers import send_answer
from tracekit.harness.authorship import default_author
from tracekit.harness.binding import bound
from tracekit.harness.door.calls import Call
from tracekit.harness.execution import perform
from tracekit.harness.lifecycle import close_session, release_session, waits_for_store
from tracekit.harness.model_calls import ModelCall
from tracekit.harness.proposal import Proposal, Work
from tracekit.harness.runtime import ASYNC, BLOCKING, complete
from tracekit.harness.scope import SCOPE, Scope

if TYPE_CHECKING:
    from tracekit.gate.settings import ToolSettings
    from tracekit.store import Store

T = TypeVar("T")

_DEFAULT_RESULT_CHARS = 100_000


class Door:
    """Doors are cheap, and safe to share between threads. Two are equal if they are in one place.

    On an event loop, a method without an async twin writes at once and leaves the wait for the
    disk to a thread. `flush` waits for that.
    """

    __slots__ = ("_owns", "_scope", "_session")

    def __init__(self, scope: Scope, *, owns: bool = False) -> None:
        self._scope, self._session = scope, scope.session
        self._owns = owns

    def __eq__(self, other: object) -> bool:
        same_session = isinstance(other, Door) and other._session is self._session
        return same_session and isinstance(other, Door) and other._scope.call == self._scope.call

    def __hash__(self) -> int:
        return hash((self._session, self._scope.call))

    @property
    def id(self) -> str:
        return self._session.id

    @property
    def store(self) -> "Store":
        return self._session.log.store

    @property
    def guarded(self) -> bool:
        return self._session.gate is not None

    @property
    def enforcing(self) -> bool:
        """Whether it has guards that are not in shadow mode."""
        return self._session.enforcing

    @property
    def is_over(self) -> bool:
        return self._session.is_over

    @property
    def status(self) -> str | None:
        return self._session.log.events.status

    @property
    def records(self) -> Sequence[Record]:
        """The session's events, as far as this process has caught up with them."""
        return self._session.log.events.records

    @property
    def has_budget(self) -> bool:
        """Whether a limit counts its tokens or their cost."""
        limits = [member.guard.config.limits for member in self._session.guarded_lineage]
        return any(limit.tokens is not None or limit.cost_usd is not None for limit in limits)

    @property
    def result_chars(self) -> int:
        """How much of a result a model is to be shown."""
        gate = self._session.gate
        return gate.config.limits.result_chars if gate else _DEFAULT_RESULT_CHARS

    @property
    def tool_patterns(self) -> set[str]:
        """The names and globs by which its guards files pick tools."""
        patterns: set[str] = set()
        for config in (member.guard.config for member in self._session.guarded_lineage):
            patterns.update(config.tools, config.limits.calls)
            patterns.update(*(rule.tools for rule in config.policy or ()))
            patterns.update(*(verifier.tools or () for verifier in config.verifiers))
        return patterns

    @property
    def guard_names(self) -> set[str]:
        return {
            name for member in self._session.guarded_lineage for name in member.guard.guard_names
        }

    @property
    def running_call(self) -> Call | None:
        """The call inside whose tool this place is."""
        seq = self._scope.call
        return None if seq is None else self._call(seq)

    def settings(self, tool: str) -> "ToolSettings | None":
        """What the guards say about running a tool, or None without guards."""
        return self._session.settings(tool)

    def may_allow(self, tool: str) -> bool:
        """False if the guards could never let this session call the tool."""
        session = self._session
        return not session.enforcing or session.guard.may_allow(tool, session.log.fold.role)

    def inside(self, call: Call | None) -> "Door":
        """The place inside a call, which becomes the cause of what is recorded there."""
        seq = None if call is None else split_event_id(call.event_id)[1]
        return Door(Scope(self._session, seq, held=self._scope.held))

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Make this the place of the code in the block."""
        token = SCOPE.set(self._scope)
        try:
            yield
        finally:
            # A generator can be closed from another task, whose context never held this place.
            with suppress(ValueError):
                SCOPE.reset(token)

    def bind(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """The function, made to run in this place on whichever thread, loop or process calls it."""
        return bound(self._scope, function)

    @property
    def input(self) -> str | None:
        """The triggering input, which a resumed or retried session has on record."""
        inputs = (r for r in self._session.log.stored if r.kind == "input")
        return next((message_text(record.message or {}) for record in inputs), None)

    def conversation(self) -> list[dict[str, Any]]:
        """The last model call's context and all that was said since."""
        log = self._session.log
        return log.transact(lambda: log.events.conversation())

    def batch(self, work: Callable[[], T]) -> T:
        """Run work that uses this door's blocking methods as one transaction, with one append.

        Nobody else writes to the session meanwhile, and nothing is on disk until it returns, so it
        must run no tool. It is not for sub-sessions.
        """
        return self._session.transact(lambda: self._session.log.batch(work))

    def run(self, proposal: Proposal, work: Work) -> Any:
        """`propose`, then `Call.run`."""
        return complete(perform(self._scope, BLOCKING, proposal, work)).unwrap()

    async def arun(self, proposal: Proposal, work: Work) -> Any:
        return (await perform(self._scope, ASYNC, proposal, work)).unwrap()

    def propose(self, proposal: Proposal) -> Call:
        """Record a call and decide on it. Raises `Denied` or `ApprovalRequired` unless it may run.

        To go on with a call that waits for approval, propose it again.
        """
        admitted = complete(admit(self._scope, BLOCKING, proposal))
        return Call(self._scope, admitted.call, proposal, admitted)

    async def apropose(self, proposal: Proposal) -> Call:
        admitted = await admit(self._scope, ASYNC, proposal)
        return Call(self._scope, admitted.call, proposal, admitted)

    def refuse(self, tool: str, arguments: Any, call_id: str | None, reason: str) -> None:
        """Deny a call that a framework turned down itself, if a reply asked for it and it is not
        on record yet. It counts as a step."""
        if self._session.log.events.asked(tool, arguments, call_id):
            with suppress(Denied):
                self.propose(Proposal(tool, arguments, call_id=call_id, refusal=reason))

    def record_ungated(self, tool: str, arguments: Any, call_id: str | None = None) -> Call:
        """Record a call that has started without being proposed."""
        log, cause = self._session.log, self._scope.call
        record = self._session.transact(
            lambda: log.events.call(tool, arguments, call_id=call_id, parent=cause)
        )
        return self._call(record.seq)

    def find_call(self, call_id: str | None = None, *, event_id: str | None = None) -> Call | None:
        """The newest call with a model's id, or the one with an event id, from any process."""
        state = self._session.log.refreshed()
        if event_id is None:
            seq = state.newest_by_call_id.get(call_id or "")
        else:
            session_id, seq = split_event_id(event_id)
            seq = seq if session_id == self.id else None
        return self._call(seq) if seq is not None and seq in state.statuses else None

    def calls(self, *, only_open: bool = False) -> list[Call]:
        """The session's calls, oldest first."""
        statuses = self._session.log.refreshed().statuses
        return [self._call(seq) for seq in list(statuses.open if only_open else statuses)]

    def define(self, definition: Mapping[str, Any], *, changed: bool = False) -> int:
        """Record a tool's definition unless the session has it, and give its `seq`."""
        log = self._session.log
        return self._session.transact(
            lambda: log.events.define(definition, "changed" if changed else None)
        )

    def approve(self, proposal: Proposal, *, by: str) -> None:
        """Record a framework's approval. It holds only for the arguments that were escalated."""
        escalation.approve(self._session, proposal, by)

    def reject(self, call_id: str, *, by: str, reason: str = "") -> None:
        """Record that a person refused a waiting call, whatever the queue has said of it."""
        escalation.reject(self._session, call_id, by, reason)

    def waiting(self) -> dict[str | None, str]:
        """By call id, the escalated calls here and in paused sub-sessions that have not run:
        each `pending`, `approved`, `rejected` or `expired`."""
        return escalation.waiting_statuses(self.store, self.id)

    def model_call(
        self,
        model: str | None,
        messages: Sequence[Any],
        tools: Iterable[Any] = (),
        parameters: Mapping[str, Any] | None = None,
    ) -> ModelCall:
        """A model call, to `begin` and `end` or to use in a `with` block.

        A message in OpenAI's chat form can name its `author`.
        """
        return ModelCall(self._scope, model, messages, tools, parameters)

    def find_model_call(self, event_id: str) -> ModelCall | None:
        """A model call that was handed over, in any process, to `end` it."""
        session_id, seq = split_event_id(event_id)
        self._session.log.refreshed()
        is_here = session_id == self.id and seq < len(self.records)
        if not is_here or self.records[seq].kind != "model_request":
            return None
        return ModelCall.taken_over(self._scope, self.records[seq])

    @classmethod
    def of(cls, call: ModelCall) -> "Door":
        """The place in which a model call is made."""
        return cls(call.scope)

    def message(self, text: str, *, role: str = "user", author: Author | None = None) -> None:
        """Record a message that no recorded model call will carry."""
        log = self._session.log
        if role == "user":
            author = author or default_author(self._session, text)
        message = {"role": role, "content": text, "author": author}
        self._session.transact(lambda: log.events.message(without_blanks(message)))

    def note(self, kind: str, payload: Mapping[str, Any], **envelope: Any) -> str:
        """Record an event that no guard decides on, such as a compaction. Gives its id."""
        log, inside = self._session.log, self._scope.call

        def add() -> str:
            cause = log.events.last_said if inside is None else inside
            return log.events.add(kind, without_blanks(payload), cause, **envelope).event_id

        return self._session.transact(add)

    def write_memory(self, key: Any, value: Any, *, keep_origin: bool = False) -> str:
        """Call this before a value is saved, and save with it the origin that this gives.

        Raises `Denied` if a guard refuses. With `keep_origin`, this host keeps the origin by key.
        """
        from tracekit.harness import memory

        return memory.write(self._scope, key, value, keep_origin=keep_origin)

    def read_memory(
        self, key: Any, value: Any, origins: list[Any] | None = None, *, operation: str = "read"
    ) -> None:
        """Record that a value was recalled. Without `origins`, those kept for its key count."""
        from tracekit.harness import memory

        memory.read(self._scope, operation, key, value, origins)

    def answer(self, text: str, *, final: bool = True) -> None:
        """Pass a message for the user through the gate. Raises `Denied` if it is withheld."""
        complete(send_answer(self._session, BLOCKING, text, final=final))

    async def aanswer(self, text: str, *, final: bool = True) -> None:
        await send_answer(self._session, ASYNC, text, final=final)

    async def flush(self) -> None:
        """Wait until all that has been written would survive a power cut."""
        await self._session.flush(ASYNC)

    def pause(self, paused: bool = True) -> None:
        """Say that the framework waits for a person, so that `close` leaves the session awaiting.

        To resume a session, open it by its id.
        """
        self._session.paused = paused

    def close(self, error: BaseException | None = None) -> None:
        """End the session, or leave it awaiting. A door that only joined it does nothing."""
        if self._owns:
            close_session(self._session, error)

    async def aclose(self, error: BaseException | None = None) -> None:
        # A task that is being cancelled or closed cannot wait.
        if waits_for_store(self._session.log.syncs, self.store) and isinstance(
            error, Exception | None
        ):
            await ASYNC.on_disk(lambda: self.close(error))
        else:
            self.close(error)

    def release(self) -> None:
        """Let go of the session without ending it, as a hook does between two events."""
        if self._owns:
            release_session(self._session)

    def _call(self, seq: int) -> Call:
        return Call(self._scope, self._session.log.events.records[seq])
