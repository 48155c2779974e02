"""The first half of a call's path: record the attempt, then limits, policy, verifiers, approval."""

import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from tracekit.errors import Denied
from tracekit.events.chat import tool_definition
from tracekit.events.record import Record, split_event_id
from tracekit.events.step import Step
from tracekit.harness import decisions, escalation, repeats
from tracekit.harness.arguments import prepared
from tracekit.harness.book import Waiting
from tracekit.harness.decisions import Ruling
from tracekit.harness.proposal import Proposal
from tracekit.harness.runtime import Runtime
from tracekit.harness.scope import Scope
from tracekit.harness.signatures import DECORATED
from tracekit.harness.stand_in import SeenCall, current_stand_in

if TYPE_CHECKING:
    from tracekit.harness.live import LiveSession


class Admitted(NamedTuple):
    """A call that is on record and may run, unless it has run `earlier`."""

    call: Record
    earlier: Record | None = None
    """The result of that run, or the decision that withheld it."""


async def admit(scope: Scope, runtime: Runtime, proposal: Proposal) -> Admitted:
    """Record a call and decide on it. Raises `Blocked` unless it may run."""
    if (
        isinstance(proposal.definition, Mapping)
        or type(proposal.arguments) is not dict
        or proposal.function is not None
    ):
        proposal = prepared(proposal)
    if (stand_in := current_stand_in()) is None:
        return await _admit(scope, runtime, proposal)
    try:
        return await _admit(scope, runtime, proposal)
    except Denied as denied:
        call = scope.session.trail.events.records[split_event_id(denied.event_id)[1]]
        stand_in.denied(seen_call(scope, call, proposal), denied)
        raise


def seen_call(scope: Scope, call: Record, proposal: Proposal) -> SeenCall:
    inside = None if scope.call is None else f"{call.session_id}:{scope.call}"
    return SeenCall(
        proposal.tool, call.arguments, call.call_id, call.event_id, proposal.function, inside
    )


def _ask_stand_in(scope: Scope, waiting: Waiting, proposal: Proposal) -> None:
    if (stand_in := current_stand_in()) is None:
        return
    request, trail = waiting.request, scope.session.trail
    approved = stand_in.escalated(
        seen_call(scope, waiting.call, proposal), request.rule, request.reason
    )
    if approved is not None:
        outcome = "approved" if approved else "rejected"
        trail.transact(lambda: trail.answer(request, outcome, actor="playback", automatic=True))


async def _admit(scope: Scope, runtime: Runtime, proposal: Proposal) -> Admitted:
    session, trail = scope.session, scope.session.trail
    details: dict[str, Any] = {}
    refusal = None
    if session.gate is not None or session.provider is not None:
        details, failure = await decisions.look_up(
            session, runtime, proposal.tool, proposal.arguments
        )
        refusal = ("context", failure) if failure else None
    if session.parent is not None:
        session.hear_ancestors()
    undecided = request = None
    with trail:
        call = repeats.waiting_call(session, proposal) if trail.book.waiting else None
        was_waiting = call is not None
        if call is None:
            if (earlier := repeats.finished_call(session, proposal)) is not None:
                if repeats.may_replay(session, earlier):
                    return Admitted(earlier, trail.book.results[earlier.seq])
                refusal = "repeat", f"This call has run already, as {earlier.event_id}."
            call = _record(scope, proposal, details)
            step = trail.advance()
            if step is not None and session.slow_gate:
                undecided, trail.sync_now = step, False
            else:
                rulings = [] if step is None else decisions.decide(session, step)
                request = _settle(session, call, proposal, rulings, refusal)
    if undecided is not None:
        rulings = await _decide_unlocked(session, runtime, call, undecided)
        with trail:
            request = _settle(session, call, proposal, rulings, refusal)
    if request is not None:
        _ask_stand_in(scope, request, proposal)
        await escalation.notify(session, runtime, request)
    if request is not None or was_waiting:
        await escalation.redeem(session, runtime, call, proposal)
    return Admitted(call)


async def _decide_unlocked(
    session: "LiveSession", runtime: Runtime, call: Record, step: Step
) -> list[Ruling]:
    """A slow guard runs outside the lock, so that it holds up no other call and no approver."""
    try:
        return await runtime.offload(lambda: decisions.decide(session, step))
    except BaseException:
        with session.trail:
            session.trail.rule(call, "deny", "session", "It was cancelled before a decision.")
            session.settle()
        raise


def _record(scope: Scope, proposal: Proposal, details: dict[str, Any]) -> Record:
    session, trail = scope.session, scope.session.trail
    session.wake()
    if callable(definition := proposal.definition):
        if (seq := trail.definitions.get(definition)) is None:
            _check_spelling(session, definition())
            seq = trail.definitions[definition] = trail.events.define(definition())
        details["definition"] = seq
    return trail.events.call(
        proposal.tool,
        proposal.arguments,
        call_id=proposal.call_id,
        parent=scope.call,
        details=details,
    )


def _check_spelling(session: "LiveSession", definition: Mapping[str, Any]) -> None:
    """Refuse guards that misspell this tool or its arguments, before its first call."""
    if session.gate is not None:
        name, described = tool_definition(definition)
        others = dict.fromkeys(signature.name for signature in list(DECORATED))
        defined = (r.name for r in session.trail.events.records if r.kind == "tool_definition")
        others.update(dict.fromkeys(filter(None, defined)))
        session.gate.check_spelling({**others, name: described.get("parameters")})


def _settle(
    session: "LiveSession",
    call: Record,
    proposal: Proposal,
    rulings: list[Ruling],
    refusal: tuple[str, str] | None,
) -> Waiting | None:
    """Record the outcome. Raises a denial, and gives the request if the call must wait."""
    trail = session.trail
    stop = decisions.write(session, call, call, rulings) if rulings else None
    if stop is not None and stop.outcome == "deny":
        session.after_denial()
        raise decisions.denial(call, stop, rulings[-1].decision.limit)
    if refusal := refusal or session.obstacle(proposal, starting=stop is None):
        stop = trail.rule(call, "deny", *refusal)
        session.after_denial()
        raise decisions.denial(call, stop)
    if trail.book.in_doubt and (doubt := repeats.doubtful_call(session, proposal)):
        reason = (
            f"The same call was made as {doubt.event_id}, and nobody knows whether it took effect."
        )
        if session.enforcing:
            stop = trail.rule(call, "escalate", "unknown-outcome", reason)
        else:
            warnings.warn(f"{proposal.tool}: {reason}", stacklevel=1)
    if proposal.hold is not None and session.enforcing:
        rule, reason = proposal.hold
        also = "" if stop is None else f" {stop.payload['reason']}"
        stop = trail.rule(call, "escalate", rule, reason + also)
    if stop is None:
        return None
    escalation.request(session, call, stop)
    session.settle()
    return trail.book.waiting[call.seq]
