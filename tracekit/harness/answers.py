"""Passes a message to the user, or a write to memory, through the gate."""

from collections.abc import Callable
from typing import Any

from tracekit.errors import Denied
from tracekit.events.chat import without_blanks
from tracekit.events.record import Record
from tracekit.events.step import Step
from tracekit.harness import decisions
from tracekit.harness.live import LiveSession
from tracekit.harness.obstacles import unreadable
from tracekit.harness.runtime import Runtime
from tracekit.harness.stand_in import current_stand_in


async def send_answer(session: LiveSession, runtime: Runtime, text: str, *, final: bool) -> None:
    """Record an answer. Raises `Denied` if it must be withheld."""
    stand_in = current_stand_in()
    try:
        await _send(session, runtime, text, final)
    except Denied as denied:
        if stand_in is not None:
            stand_in.answered(text, final, denied)
        raise
    if stand_in is not None:
        stand_in.answered(text, final, None)


async def _send(session: LiveSession, runtime: Runtime, text: str, final: bool) -> None:
    def add(details: dict[str, Any]) -> Record:
        events = session.log.events
        payload = without_blanks({"text": text, "final": final, **details})
        return events.add("output", payload, events.last_said)

    await pass_gate(session, runtime, "answer", add, "The answer")


async def pass_gate(
    session: LiveSession,
    runtime: Runtime,
    kind: str,
    add: Callable[[dict[str, Any]], Record],
    what: str,
) -> Record:
    """Have `add` record a step that cannot wait for a person. Raises `Denied` unless it passes."""
    log, watched = session.log, session.watches(kind, "")
    details, failure = await decisions.look_up(session, runtime) if watched else ({}, None)
    session.refresh_ancestors()

    def record() -> tuple[Record, Step | None]:
        output = add(details)
        step = log.advance()
        if not session.closed and (stopped := session.stop_reason()):
            raise decisions.denial(output, log.rule(output, "deny", "session", stopped))
        return output, step

    def conclude(output: Record, rulings: list[decisions.Ruling]) -> None:
        stop = decisions.write(session, output, output, rulings)
        if stop is None and (
            found := ("context", failure) if failure else unreadable(session, output)
        ):
            stop = log.rule(output, "deny", *found)
        if stop is not None:
            denied = decisions.denial(output, stop)
            denied.withheld = what
            raise denied

    try:
        output, step = await session.write(runtime, record, last=not watched)
        if step is not None and watched:
            rulings = await runtime.offload(lambda: decisions.decide(session, step))
            await session.write(runtime, lambda: conclude(output, rulings))
    except Denied:
        await session.flush(runtime)
        raise
    await session.flush(runtime)
    return output
