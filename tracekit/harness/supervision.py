"""Runs an admitted call within its slots, time and sandbox, and again while it may be retried."""

import functools
import random
import threading
import time
from typing import TYPE_CHECKING, NamedTuple

from tracekit.errors import Blocked, Denied, TracekitError
from tracekit.events.record import Record
from tracekit.events.status import UNCERTAIN
from tracekit.harness.breakers import CircuitBreaker
from tracekit.harness.failures import describe_error, outcome_of
from tracekit.harness.live import LiveSession
from tracekit.harness.proposal import Work
from tracekit.harness.runtime import Attempt, Runtime
from tracekit.harness.sandboxed import run_sandboxed
from tracekit.harness.scope import SCOPE, Scope
from tracekit.harness.stand_in import current_stand_in

if TYPE_CHECKING:
    from tracekit.gate.settings import Retry, ToolSettings


class _Failure(NamedTuple):
    error: BaseException
    number: int
    duration_ms: float


async def supervise(
    inner: Scope, runtime: Runtime, call: Record, work: Work, doubts: list[str]
) -> tuple[Attempt, int]:
    """The last attempt and its number.

    `doubts` gains the outcome of each retried attempt that may have had an effect.
    """
    session, tool = inner.session, call.name or ""
    settings, shared = session.settings(tool), session.tool_state(tool)
    held: list[threading.Semaphore] = []
    try:
        # A call made by a running tool uses that tool's slots, or each would wait for the other.
        for slots in (session.slots, shared.slots):
            if slots is not None and slots not in inner.held:
                await runtime.acquire(slots)
                held.append(slots)
        if held:
            inner.held = (*inner.held, *held)
            _check_after_queue(
                session, call, None if call.seq in session.trials else shared.breaker
            )
        number = 1
        while True:
            started = time.perf_counter()
            attempt = await attempt_once(inner, runtime, work, settings, tool)
            error = attempt.error
            ours = isinstance(error, Blocked | TracekitError)
            failed = (
                error is not None and not ours and outcome_of(error, work.pauses) != "cancelled"
            )
            if shared.breaker is not None and (failed or error is None):
                shared.breaker.note(failed=failed)
            delay_s = _retry_delay_s(settings, number) if failed else None
            if error is None or delay_s is None or (shared.breaker and shared.breaker.is_open):
                return attempt, number
            failure = _Failure(error, number, (time.perf_counter() - started) * 1000)
            if not session.transact(
                functools.partial(_note_retry, session, call, failure, delay_s)
            ):
                return attempt, number
            outcome = outcome_of(error, work.pauses)
            if outcome in UNCERTAIN and settings is not None and settings.effect != "read":
                doubts.append(outcome)
            await runtime.sleep(0 if current_stand_in() else delay_s)
            number += 1
    finally:
        for slots in held:
            slots.release()


def _note_retry(session: LiveSession, call: Record, failure: _Failure, delay_s: float) -> bool:
    """Record a failed attempt, unless the session leaves no room for another."""
    error = failure.error
    if session.stop_reason() or delay_s >= session.time_left_s():
        return False
    payload = {"attempt": failure.number, "error": describe_error(error)}
    session.log.events.about(
        call, "tool_attempt", payload, outcome=outcome_of(error), duration_ms=failure.duration_ms
    )
    return True


def _check_after_queue(session: LiveSession, call: Record, breaker: CircuitBreaker | None) -> None:
    """Raise if the session has stopped, or the breaker opened, while a call waited for its slot."""
    session.refresh_ancestors()
    if stopped := session.transact(session.stop_reason):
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


async def attempt_once(
    inner: Scope, runtime: Runtime, work: Work, settings: "ToolSettings | None", tool: str = ""
) -> Attempt:
    session, timeout_s = inner.session, None
    if settings is not None:
        timeout_s = settings.timeout_s or session.guard.config.limits.step_timeout_s
        sandboxed = settings.sandbox is not None and work.body is not None
        if (sandboxed or runtime.can_interrupt) and (left_s := session.time_left_s()) < 1e9:
            timeout_s = max(min(timeout_s or left_s, left_s), 0.001)
        if sandboxed and (body := work.body) is not None:
            return await runtime.offload(lambda: run_sandboxed(session, tool, body, timeout_s))
    token = SCOPE.set(SCOPE.get())  # it changes only inside `try`, for a Ctrl-C's sake
    try:
        SCOPE.set(Scope(session, inner.call, inner.unclaimed, inner.held))
        return await runtime.attempt(work.run, timeout_s)
    finally:
        SCOPE.reset(token)
