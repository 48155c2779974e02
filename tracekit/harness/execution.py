"""The second half of a call's path: execute, verify the result, record."""

import random
import threading
import time
from typing import TYPE_CHECKING, Any, NamedTuple

from tracekit.errors import Blocked, Denied, StoreError, TracekitError
from tracekit.events.record import Record
from tracekit.events.status import OPEN, STOPPED, UNCERTAIN
from tracekit.harness import decisions, escalation
from tracekit.harness.admission import Admitted, admit, seen_call
from tracekit.harness.arguments import prepared
from tracekit.harness.boxed import run_sandboxed
from tracekit.harness.breakers import CircuitBreaker
from tracekit.harness.failures import ToolFailed as ToolFailed
from tracekit.harness.failures import describe_error as describe_error
from tracekit.harness.failures import is_pause as is_pause
from tracekit.harness.failures import outcome_of
from tracekit.harness.proposal import Proposal
from tracekit.harness.proposal import Work as Work
from tracekit.harness.runtime import Attempt, Runtime
from tracekit.harness.scope import SCOPE, Scope
from tracekit.harness.stand_in import RUN_BODY, SeenCall, StandIn, current_stand_in

if TYPE_CHECKING:
    from tracekit.gate.settings import Retry, ToolSettings
    from tracekit.harness.live import LiveSession


class Ending(NamedTuple):
    """How an admitted call ended."""

    attempt: Attempt
    duration_ms: float | None = None
    attempts: int = 1
    work: Work | None = None
    reported: bool = False
    """Whether somebody else ran it, so that the report must be held against its status."""
    again: bool = False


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
    call, earlier = admitted
    if earlier is not None:
        attempt = replayed(call, earlier)
        restore = work.restore if attempt.error is None else None
        return Attempt(restore(attempt.value)) if restore else attempt
    started = time.perf_counter()
    unclaimed = prepared(proposal) if work.body is None else None
    inner = Scope(session, call.seq, unclaimed, scope.held)
    attempts = 1
    if (stand_in := current_stand_in()) is not None:
        function = proposal.function or (work.body and work.body.function)
        seen = seen_call(scope, call, proposal)._replace(function=function or None)
        work = _played_back(work, runtime, stand_in, seen)
    try:
        if session.gate is None:
            attempt = await _attempt(inner, runtime, work, None)
        else:
            attempt, attempts = await _supervise(inner, runtime, call, work)
    except BaseException as error:
        attempt = Attempt(error=error)
    duration_ms = (time.perf_counter() - started) * 1000
    try:
        await finish(session, runtime, call, Ending(attempt, duration_ms, attempts, work))
    except Denied as denied:
        if stand_in is not None:
            stand_in.denied(seen, denied)
        raise
    return attempt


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
    result = earlier.payload.get("result")
    return Attempt(result) if earlier.outcome == "ok" else Attempt(error=ToolFailed(result))


async def finish(
    session: "LiveSession",
    runtime: Runtime,
    call: Record,
    ending: Ending | Attempt,
    work: Work | None = None,
    duration_ms: float | None = None,
) -> None:
    """Record how an admitted call ended. Raises `Denied` if its result must be withheld."""
    if isinstance(ending, Attempt):
        ending = Ending(ending, duration_ms, 1, work)
    attempt, duration_ms, attempts, work = ending[:4]
    pauses = work.pauses if work else ()
    error, trail = attempt.error, session.trail
    if trail.held_here:  # the garbage collector has closed a generator in mid-transaction
        session.lost.add(call.seq)
        return
    if error is None:
        viewed = work.view(attempt.value) if work and work.view else attempt.value
        outcome, payload = "ok", {"result": viewed}
    else:
        outcome = outcome_of(error, pauses)
        partial = attempt.value is not None
        payload = {"result": attempt.value if partial else describe_error(error)}
        if not isinstance(error, Exception | GeneratorExit) and not is_pause(error, pauses):
            payload["cut_short"] = True
    if attempts > 1:
        payload["attempts"] = attempts
    if attempt.stdout or attempt.stderr:
        payload.update(stdout=attempt.stdout, stderr=attempt.stderr)
    try:
        with trail as events:
            if ending.reported:
                _check_report(session, call, ending.again)
            result = events.about(
                call, "tool_result", payload, outcome=outcome, duration_ms=duration_ms
            )
            step = trail.advance()
            session.settle()
    except StoreError as failure:
        session.lost.add(call.seq)
        raise StoreError(f"{call.name} ran, but its result is not on record: {failure}") from error
    if step is None or outcome == "cancelled" or not session.watches("result", step.tool):
        return
    rulings = await runtime.offload(lambda: decisions.decide(session, step))
    with trail:
        stop = decisions.write(session, call, result, rulings)
    if stop is not None:
        raise _withheld(call, stop)


def _check_report(session: "LiveSession", call: Record, again: bool) -> None:
    status = session.trail.book.statuses[call.seq]
    if status in STOPPED and status != "not run":
        raise TracekitError(f"{call.event_id} is {status}, so it cannot have a result.")
    if status not in OPEN | UNCERTAIN | STOPPED and not again:
        raise TracekitError(f"{call.event_id} has a result already.")
    escalation.leave_unanswered(session, call)


def _withheld(call: Record, decision: Record) -> Denied:
    preface = f"{call.name} ran, but its result is withheld: "
    return decisions.denial(call, decision, preface=preface)


async def _supervise(
    inner: Scope, runtime: Runtime, call: Record, work: Work
) -> tuple[Attempt, int]:
    """Run a call within its slots, time and sandbox, and again while it may be retried."""
    session, tool = inner.session, call.name or ""
    settings, state = session.settings(tool), session.tool_state(tool)
    was_open = state.breaker is not None and state.breaker.is_open
    held: list[threading.Semaphore] = []
    try:
        # A call made by a running tool uses that tool's slots, or each would wait for the other.
        for slots in (session.slots, state.slots):
            if slots is not None and slots not in inner.held:
                await runtime.acquire(slots)
                held.append(slots)
        if held:
            inner.held = (*inner.held, *held)
            _check_after_queue(session, call, None if was_open else state.breaker)
        number = 1
        while True:
            started = time.perf_counter()
            attempt = await _attempt(inner, runtime, work, settings, tool)
            error = attempt.error
            ours = isinstance(error, Blocked | TracekitError)
            failed = (
                error is not None and not ours and outcome_of(error, work.pauses) != "cancelled"
            )
            if state.breaker is not None and (failed or error is None):
                state.breaker.note(failed=failed)
            delay_s = _retry_delay_s(settings, number) if failed else None
            if error is None or delay_s is None or (state.breaker and state.breaker.is_open):
                return attempt, number
            with session.trail as events:
                if session.stop_reason() or delay_s >= session.time_left_s():
                    return attempt, number
                events.about(
                    call,
                    "tool_attempt",
                    {"attempt": number, "error": describe_error(error)},
                    outcome=outcome_of(error, work.pauses),
                    duration_ms=(time.perf_counter() - started) * 1000,
                )
            await runtime.sleep(0 if current_stand_in() else delay_s)
            number += 1
    finally:
        for slots in held:
            slots.release()


def _check_after_queue(
    session: "LiveSession", call: Record, breaker: CircuitBreaker | None
) -> None:
    """Raise if the session has stopped, or the breaker opened, while a call waited for its slot."""
    session.hear_ancestors()
    with session.trail:
        stopped = session.stop_reason()
    if stopped:
        raise Denied(stopped, call.event_id, "session")
    if breaker is not None and (reason := breaker.refusal()):
        raise Denied(f"{call.name} {reason}.", call.event_id, "breaker")


def _retry_delay_s(settings: "ToolSettings | None", attempts: int) -> float | None:
    from tracekit.gate.settings import Retry

    if settings is None or not settings.repeatable:
        return None
    retry = settings.retry or Retry()
    return backoff_s(retry, attempts) if attempts < retry.max_attempts else None


def backoff_s(retry: "Retry", attempts: int) -> float:
    """The pause after so many failed attempts: between half and all of the growing delay."""
    delay_ms = retry.initial_delay_ms * retry.multiplier ** min(attempts - 1, 64)
    return min(delay_ms, retry.max_delay_ms) * _JITTER.uniform(0.5, 1) / 1000


_JITTER = random.SystemRandom()  # the agent's own random numbers stay as it seeded them


async def _attempt(
    inner: Scope, runtime: Runtime, work: Work, settings: "ToolSettings | None", tool: str = ""
) -> Attempt:
    session, timeout_s = inner.session, None
    if settings is not None:
        timeout_s = settings.timeout_s or session.guard.config.limits.step_timeout_s
        boxed = settings.sandbox is not None and work.body is not None
        if (boxed or runtime.can_interrupt) and (left_s := session.time_left_s()) < 1e9:
            timeout_s = max(min(timeout_s or left_s, left_s), 0.001)
        if boxed and (body := work.body) is not None:
            return await runtime.offload(lambda: run_sandboxed(session, tool, body, timeout_s))
    token = SCOPE.set(Scope(session, inner.call, inner.unclaimed, inner.held))
    try:
        return await runtime.attempt(work.run, timeout_s)
    finally:
        SCOPE.reset(token)
