"""The second half of a call's path: execute, verify the result, record."""

import random
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from tracekit.errors import ApprovalRequired, Blocked, Denied, StoreError, TracekitError
from tracekit.events.record import Record
from tracekit.harness import decisions
from tracekit.harness.admission import Admitted, admit
from tracekit.harness.boxed import run_sandboxed
from tracekit.harness.breakers import CircuitBreaker
from tracekit.harness.proposal import Body, Proposal
from tracekit.harness.runtime import Attempt, Runtime
from tracekit.harness.scope import SCOPE, Scope

if TYPE_CHECKING:
    from tracekit.gate.settings import Retry, ToolSettings
    from tracekit.harness.live import LiveSession


class ToolFailed(Exception):
    """A failure that a tool reported as a value, or that a resumed session has on record."""


class Work(NamedTuple):
    """How to carry a call out."""

    run: Callable[[], Any]
    """Runs the tool once. Under the async runtime it gives an awaitable."""
    body: Body | None = None
    """The same for the sandbox. Without it, `run` may lead to a decorated function."""
    view: Callable[[Any], Any] | None = None
    """What to record of the value that `run` gives, if not all of it."""
    pauses: tuple[type[BaseException], ...] = ()
    """A framework's signals, which pass through without counting as failures."""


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
        return replayed(call, earlier)
    started = time.perf_counter()
    inner = Scope(session, call.seq, proposal if work.body is None else None, scope.held)
    attempts = 1
    try:
        if session.gate is None:
            attempt = await _attempt(inner, runtime, work, None)
        else:
            attempt, attempts = await _supervise(inner, runtime, call, work)
    except BaseException as error:
        attempt = Attempt(error=error)
    duration_ms = (time.perf_counter() - started) * 1000
    await finish(session, runtime, call, attempt, work, duration_ms, attempts)
    return attempt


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
    attempt: Attempt,
    work: Work | None = None,
    duration_ms: float | None = None,
    attempts: int = 1,
) -> None:
    """Record how an admitted call ended. Raises `Denied` if its result must be withheld."""
    error, trail = attempt.error, session.trail
    if trail.held_here:  # the garbage collector has closed a generator in mid-transaction
        session.lost.add(call.seq)
        return
    if error is None:
        viewed = work.view(attempt.value) if work and work.view else attempt.value
        outcome, payload = "ok", {"result": viewed}
    else:
        outcome = _outcome(error, work)
        partial = attempt.value is not None
        payload = {"result": attempt.value if partial else describe_error(error)}
        if not isinstance(error, Exception | GeneratorExit) and not is_pause(error, work):
            payload["cut_short"] = True
    if attempts > 1:
        payload["attempts"] = attempts
    if attempt.stdout or attempt.stderr:
        payload.update(stdout=attempt.stdout, stderr=attempt.stderr)
    try:
        with trail as events:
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


def describe_error(error: BaseException) -> str:
    """An error as the trace keeps it and the model reads it."""
    try:
        text = str(error)
    except Exception:
        text = ""
    if isinstance(error, ToolFailed):
        return text
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def _withheld(call: Record, decision: Record) -> Denied:
    reason = f"{call.name} ran, but its result is withheld: {decision.payload.get('reason', '')}"
    return Denied(reason, call.event_id, decision.rule)


def is_pause(error: BaseException | None, work: Work | None = None) -> bool:
    """Whether an error only says that a call waits, also from inside a task group."""
    if isinstance(error, BaseExceptionGroup):
        return all(is_pause(each, work) for each in error.exceptions)
    return isinstance(error, (ApprovalRequired, *(work.pauses if work else ())))


def _outcome(error: BaseException, work: Work | None) -> str:
    if is_pause(error, work) or not isinstance(error, Exception):
        return "cancelled"
    return "timeout" if isinstance(error, TimeoutError) else "error"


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
            failed = error is not None and not ours and _outcome(error, work) != "cancelled"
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
                    outcome=_outcome(error, work),
                    duration_ms=(time.perf_counter() - started) * 1000,
                )
            await runtime.sleep(delay_s)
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
