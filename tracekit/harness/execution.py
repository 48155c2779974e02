"""The second half of a call's path: execute, verify the result, record."""

import time
from typing import Any, NamedTuple

from tracekit.errors import Denied, StoreError, TracekitError
from tracekit.events.record import Record
from tracekit.events.status import OPEN, STOPPED, UNCERTAIN
from tracekit.events.step import Step
from tracekit.harness import decisions, escalation
from tracekit.harness.admission import Admitted, admit, call_off, seen_call
from tracekit.harness.arguments import prepared
from tracekit.harness.failures import ToolFailed, describe_error, is_pause, outcome_of
from tracekit.harness.live import LiveSession
from tracekit.harness.obstacles import unreadable
from tracekit.harness.proposal import Proposal, Work
from tracekit.harness.runtime import Attempt, Runtime
from tracekit.harness.scope import Scope
from tracekit.harness.stand_in import RUN_BODY, SeenCall, StandIn, current_stand_in
from tracekit.harness.supervision import attempt_once, supervise


class Ending(NamedTuple):
    """How an admitted call ended."""

    attempt: Attempt
    duration_ms: float | None = None
    attempts: int = 1
    work: Work | None = None
    in_doubt: bool = False
    """Whether an earlier attempt may have had the effect."""
    reported: bool = False
    """Whether somebody else ran it, so that the report must be held against its status."""
    again: bool = False
    seen: bool = False
    """Whether the model has the result already, so that nothing can withhold it."""


async def perform(scope: Scope, runtime: Runtime, proposal: Proposal, work: Work) -> Attempt:
    """The one path of every tool call. Raises `Blocked`, and gives the tool's own error as a value.

    The value of a call that has run before is its recorded result.
    """
    return await carry_out(scope, runtime, proposal, await admit(scope, runtime, proposal), work)


async def carry_out(
    scope: Scope, runtime: Runtime, proposal: Proposal, admitted: Admitted, work: Work
) -> Attempt:
    """`perform`, for a framework that has a call admitted in one hook and run in another."""
    session = scope.session
    call, earlier, judged = admitted
    if earlier is not None:
        attempt = replayed(call, earlier)
        restore = work.restore if attempt.error is None else None
        return Attempt(restore(attempt.value)) if restore else attempt
    started = time.perf_counter()
    unclaimed = None
    if work.body is None and (unclaimed := judged) is not None and session.enforcing:
        _refuse_if_changed(session, call, proposal, unclaimed)
    inner = Scope(session, call.seq, unclaimed, scope.held)
    attempts = 1
    doubts: list[str] = []
    if (stand_in := current_stand_in()) is not None:
        function = proposal.function or (work.body and work.body.function)
        seen = seen_call(scope, call, proposal)._replace(function=function or None)
        work = _played_back(work, runtime, stand_in, seen)
    try:
        if session.gate is None:
            attempt = await attempt_once(inner, runtime, work, None)
        else:
            attempt, attempts = await supervise(inner, runtime, call, work, doubts)
    except BaseException as error:
        attempt = Attempt(error=error)
    duration_ms = (time.perf_counter() - started) * 1000
    try:
        await finish(
            session, runtime, call, Ending(attempt, duration_ms, attempts, work, bool(doubts))
        )
    except Denied as denied:
        if stand_in is not None:
            stand_in.denied(seen, denied)
        raise
    return attempt


def _refuse_if_changed(
    session: LiveSession, call: Record, given: Proposal, judged: Proposal
) -> None:
    """A framework runs the tool with its own objects, which may have changed during a wait."""
    now = judged if given is judged else prepared(given)
    if now.arguments != judged.arguments and not session.log.is_same(call, now.tool, now.arguments):
        reason = "The arguments have changed since the guards saw them."
        call_off(session, call, reason)
        raise Denied(reason, call.event_id, "session")


def _played_back(work: Work, runtime: Runtime, stand_in: StandIn, call: SeenCall) -> Work:
    """Work that asks the stand-in first. Playback has a containment of its own, so no sandbox."""

    def restored(value: Any) -> Any:
        return work.restore(value) if work.restore else value

    def run() -> Any:
        value = stand_in.tool(call)
        return work.run() if value is RUN_BODY else restored(value)

    async def arun() -> Any:
        value = stand_in.tool(call)
        return await work.run() if value is RUN_BODY else restored(value)

    return work._replace(run=arun if runtime.can_interrupt else run, body=None)


def replayed(call: Record, earlier: Record) -> Attempt:
    """What a call that has run before came to."""
    if earlier.kind == "decision":
        raise _withheld(call, earlier)
    result = earlier.result
    return Attempt(result) if earlier.outcome == "ok" else Attempt(error=ToolFailed(result))


async def finish(
    session: LiveSession,
    runtime: Runtime,
    call: Record,
    ending: Ending | Attempt,
    work: Work | None = None,
    duration_ms: float | None = None,
) -> None:
    """Record how an admitted call ended. Raises `Denied` if its result must be withheld."""
    if isinstance(ending, Attempt):
        ending = Ending(ending, duration_ms, 1, work)
    error, log = ending.attempt.error, session.log
    if log.held_here:  # the garbage collector has closed a generator in mid-transaction
        session.lost.add(call.seq)
        return
    outcome, payload = _result_event(ending)

    def record() -> tuple[Record, Step | None]:
        if ending.reported:
            _check_report(session, call, ending.again)
        result = log.events.about(
            call, "tool_result", payload, outcome=outcome, duration_ms=ending.duration_ms
        )
        step = log.advance()
        session.update_status()
        return result, step

    try:
        if error is not None and not isinstance(error, Exception):
            session.transact(record)  # a task that is being cancelled or closed cannot wait
            return
        result, step = await session.write(runtime, record)
        if session.must_flush(runtime):
            await session.flush(runtime)
    except StoreError as failure:
        session.lost.add(call.seq)
        raise StoreError(f"{call.name} ran, but its result is not on record: {failure}") from error
    if step is not None and outcome != "cancelled" and session.watches("result", step.tool):
        await (_verify_seen if ending.seen else _verify)(session, runtime, call, result, step)


def _result_event(ending: Ending) -> tuple[str, dict[str, Any]]:
    """The outcome and the payload."""
    attempt, attempts, work = ending.attempt, ending.attempts, ending.work
    error, pauses = attempt.error, work.pauses if work else ()
    if error is None:
        viewed = work.view(attempt.value) if work and work.view else attempt.value
        outcome, payload = "ok", {"result": viewed}
    else:
        outcome = outcome_of(error, pauses)
        partial = attempt.value is not None
        payload = {"result": attempt.value if partial else describe_error(error)}
        if is_pause(error, pauses):
            payload["paused"] = True
        elif not isinstance(error, Exception | GeneratorExit):
            payload["cut_short"] = True
        elif outcome == "error" and ending.in_doubt:
            outcome = "unknown"
    if attempts > 1:
        payload["attempts"] = attempts
    if attempt.stdout or attempt.stderr:
        payload.update(stdout=attempt.stdout, stderr=attempt.stderr)
    return outcome, payload


async def _verify(
    session: LiveSession, runtime: Runtime, call: Record, result: Record, step: Step
) -> None:
    rulings = await runtime.offload(lambda: decisions.decide(session, step, call))

    def conclude() -> Record | None:
        stop = decisions.write(session, call, result, rulings)
        if stop is None and (found := unreadable(session, result)):
            return session.log.rule(call, "deny", *found, parent=result.seq)
        return stop

    stop = await session.write(runtime, conclude)
    await session.flush(runtime)
    if stop is not None:
        raise _withheld(call, stop)


async def _verify_seen(
    session: LiveSession, runtime: Runtime, call: Record, result: Record, step: Step
) -> None:
    """A denial is recorded as not enforced, or guards would forget a text that the model has."""
    rulings = await runtime.offload(lambda: decisions.decide(session, step, call))
    unenforced = [ruling._replace(mode="shadow") for ruling in rulings]
    await session.write(runtime, lambda: decisions.write(session, call, result, unenforced))
    await session.flush(runtime)
    if rulings and rulings[-1].outcome != "allow":
        raise Denied(rulings[-1].decision.reason, call.event_id, rulings[-1].decision.rule)


def _check_report(session: LiveSession, call: Record, again: bool) -> None:
    status = session.log.state.statuses[call.seq]
    if status in STOPPED and status != "not run":
        raise TracekitError(f"{call.event_id} is {status}, so it cannot have a result.")
    if status not in OPEN | UNCERTAIN | STOPPED and not again:
        raise TracekitError(f"{call.event_id} has a result already.")
    escalation.leave_unanswered(session, call)


def _withheld(call: Record, decision: Record) -> Denied:
    preface = f"{call.name} ran, but its result is withheld: "
    denied = decisions.denial(call, decision, preface=preface)
    denied.withheld = f"The result of {call.name}, which has run,"
    return denied
