"""The first half of a call's path: record the attempt, then limits, policy, verifiers, approval."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from tracekit.errors import Blocked, Denied, StoreError
from tracekit.events.chat import tool_definition
from tracekit.events.encoding import is_cut
from tracekit.events.record import Record, split_event_id
from tracekit.events.step import Step
from tracekit.harness import decisions, escalation, repeats
from tracekit.harness.arguments import prepared
from tracekit.harness.decisions import Ruling
from tracekit.harness.live import LiveSession
from tracekit.harness.obstacles import Obstacle, obstacle
from tracekit.harness.proposal import Proposal
from tracekit.harness.runtime import Runtime
from tracekit.harness.scope import Scope
from tracekit.harness.signatures import DECORATED
from tracekit.harness.stand_in import SeenCall, current_stand_in
from tracekit.harness.state import Waiting

_new = tuple.__new__  # three times as quick as calling a named tuple, on the path of every call

_SAY_NO_EFFECT = "A tool that is sure that nothing happened can raise tracekit.NoEffect."


class Admitted(NamedTuple):
    """A call that is on record and may run, unless it has run `earlier`."""

    call: Record
    earlier: Record | None = None
    """The result of that run, or the decision that withheld it."""
    judged: Proposal | None = None


class _Opened(NamedTuple):
    """A call after its first transaction."""

    call: Record
    earlier: Record | None = None
    undecided: Step | None = None
    refusal: Obstacle | None = None
    request: Waiting | None = None
    was_waiting: bool = False


async def admit(scope: Scope, runtime: Runtime, given: Proposal) -> Admitted:
    """Record a call and decide on it. Raises `Blocked` unless it may run."""
    session = scope.session
    proposal = given if given.is_prepared else prepared(given, session.log.secrets)
    details: dict[str, Any] = {}
    failure = None
    if session.gate is not None or session.provider is not None:
        details, failure = await decisions.look_up(
            session, runtime, proposal.tool, proposal.arguments
        )
    if session.parent is not None:
        session.refresh_ancestors()
    try:
        call, earlier, undecided, refusal, request, was_waiting = await session.write(
            runtime, lambda: _open(scope, proposal, details, failure), last=not session.slow_gate
        )
        if undecided is not None:
            rulings = await _decide_unlocked(session, runtime, call, undecided)
            request = await session.write(
                runtime, lambda: _record_outcome(session, call, proposal, rulings, refusal)
            )
        if request is not None:
            await session.flush(runtime)
            _ask_stand_in(scope, request, proposal)
            await escalation.notify(session, runtime, request)
        if request is not None or was_waiting:
            await escalation.redeem(session, runtime, call, given)
    except Blocked as blocked:
        await session.flush(runtime)
        if isinstance(blocked, Denied) and (stand_in := current_stand_in()) is not None:
            call = session.log.events.records[split_event_id(blocked.event_id)[1]]
            stand_in.denied(seen_call(scope, call, proposal), blocked)
        raise
    if session.must_flush(runtime):
        try:
            await session.flush(runtime)
        except BaseException:
            if earlier is None:
                call_off(session, call, "It was stopped before it could start.")
            raise
    return _new(Admitted, (call, earlier, proposal))


def seen_call(scope: Scope, call: Record, proposal: Proposal) -> SeenCall:
    inside = None if scope.call is None else f"{call.session_id}:{scope.call}"
    return SeenCall(
        proposal.tool,
        call.arguments,
        call.call_id,
        call.event_id,
        proposal.function,
        inside,
        proposal.is_invalid,
    )


def _ask_stand_in(scope: Scope, waiting: Waiting, proposal: Proposal) -> None:
    if (stand_in := current_stand_in()) is None:
        return
    request, log = waiting.request, scope.session.log
    approved = stand_in.escalated(
        seen_call(scope, waiting.call, proposal), request.rule, request.reason
    )
    if approved is not None:
        outcome = "approved" if approved else "rejected"
        scope.session.transact(
            lambda: log.answer(request, outcome, actor="playback", automatic=True)
        )


def _open(
    scope: Scope, proposal: Proposal, details: dict[str, Any], failure: str | None
) -> _Opened:
    """Find the call if the agent has sent it before, else record it. A quick gate decides here."""
    session, log = scope.session, scope.session.log
    if log.state.waiting and (call := repeats.waiting_call(session, proposal)) is not None:
        repeats.expect_resending(session, call)
        return _Opened(call, was_waiting=True)
    refusal = ("context", failure) if failure else None
    if (earlier := repeats.finished_call(session, proposal)) is not None:
        if repeats.may_replay(session, earlier):
            return _Opened(earlier, log.state.results[earlier.seq])
        refusal = "repeat", f"This call has run already, as {earlier.event_id}."
    call = _record(scope, proposal, details)
    step = log.advance()
    if session.resent_rounds and earlier is None:
        repeats.note_progress(session, call)
    if step is not None and session.slow_gate:
        return _Opened(call, undecided=step, refusal=refusal)
    rulings = [] if step is None else decisions.decide(session, step)
    request = _record_outcome(session, call, proposal, rulings, refusal)
    return _new(_Opened, (call, None, None, None, request, False))


async def _decide_unlocked(
    session: LiveSession, runtime: Runtime, call: Record, step: Step
) -> list[Ruling]:
    """A slow guard runs outside the lock, so that it holds up no other call and no approver."""
    try:
        return await runtime.offload(lambda: decisions.decide(session, step, call, first_time=True))
    except BaseException:
        call_off(session, call, "It was cancelled before a decision.")
        raise


def call_off(session: LiveSession, call: Record, reason: str) -> None:
    """Record that a call never started, so that no guard counts it as made."""

    def deny() -> None:
        session.log.rule(call, "deny", "session", reason)
        session.update_status()

    if not session.log.held_here:
        with suppress(StoreError):  # the error that led here says more
            session.transact(deny)


def _record(scope: Scope, proposal: Proposal, details: dict[str, Any]) -> Record:
    session, log = scope.session, scope.session.log
    session.begin_step()
    if callable(definition := proposal.definition):
        if (seq := log.definitions.get(definition)) is None:
            _check_spelling(session, definition())
            seq = log.definitions[definition] = log.events.define(definition())
        details["definition"] = seq
    if log.state.paused.keys and (same := log.state.paused.like(proposal.tool, proposal.arguments)):
        details["continues"] = same[0].seq
    return log.events.call(
        proposal.tool,
        proposal.arguments,
        call_id=proposal.call_id,
        parent=scope.call,
        details=details,
    )


def _check_spelling(session: LiveSession, definition: Mapping[str, Any]) -> None:
    """Refuse guards that misspell this tool or its arguments, before its first call."""
    if session.gate is not None:
        name, described = tool_definition(definition)
        others = dict.fromkeys(signature.name for signature in list(DECORATED))
        defined = (r.name for r in session.log.events.records if r.kind == "tool_definition")
        others.update(dict.fromkeys(filter(None, defined)))
        session.gate.check_spelling({**others, name: described.get("parameters")})


def _record_outcome(
    session: LiveSession,
    call: Record,
    proposal: Proposal,
    rulings: list[Ruling],
    refusal: Obstacle | None,
) -> Waiting | None:
    """Record the outcome. Raises a denial, and gives the request if the call must wait."""
    log = session.log
    if rulings and rulings[-1].outcome != "allow" and is_cut(call.data):
        rulings = []  # they are about a part of it. `obstacle` says so
    may_doubt = session.parent is not None or log.state.in_doubt.keys
    doubt = repeats.doubtful_call(session, proposal) if may_doubt else None
    if doubt is not None and rulings and rulings[-1].outcome == "deny":
        rulings = [*rulings[:-1], _explained(rulings[-1], doubt)]
    stop = decisions.write(session, call, call, rulings) if rulings else None
    if stop is not None and stop.outcome == "deny":
        session.after_denial()
        raise decisions.denial(call, stop, rulings[-1].decision.limit)
    if refusal := refusal or obstacle(session, call, proposal, starting=stop is None):
        stop = log.rule(call, "deny", *refusal)
        session.after_denial()
        raise decisions.denial(call, stop)
    if doubt is not None:
        reason = _doubt_reason(doubt)
        if session.enforcing:
            stop = log.rule(call, "escalate", "unknown-outcome", reason)
        else:
            warnings.warn(f"{proposal.tool}: {reason}", stacklevel=1)
    if proposal.hold is not None and session.enforcing:
        rule, reason = proposal.hold
        also = "" if stop is None else f" {stop.reason}"
        stop = log.rule(call, "escalate", rule, reason + also)
    if stop is None:
        return None
    escalation.request(session, call, stop)
    repeats.expect_resending(session, call)
    session.update_status()
    return log.state.waiting[call.seq]


def _doubt_reason(event_id: str) -> str:
    return (
        f"The same call was made as {event_id}, and nobody knows whether it took effect. "
        + _SAY_NO_EFFECT
    )


def _explained(ruling: Ruling, doubt: str) -> Ruling:
    """A denial that also says why a call that failed counts as made."""
    reason = f"{ruling.decision.reason.rstrip('.')}. {_doubt_reason(doubt)}"
    return ruling._replace(decision=ruling.decision._replace(reason=reason))
