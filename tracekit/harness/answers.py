"""Passes a message to the user through the gate."""

from tracekit.errors import Denied
from tracekit.events.chat import without_blanks
from tracekit.harness import decisions
from tracekit.harness.live import LiveSession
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
    trail, watched = session.trail, session.watches("answer", "")
    details, failure = await decisions.look_up(session, runtime) if watched else ({}, None)
    session.hear_ancestors()
    with trail as events:
        payload = without_blanks({"text": text, "final": final, **details})
        output = events.add("output", payload, events.last_said)
        step = trail.advance()
        if not session.closed and (stopped := session.stop_reason()):
            trail.rule(output, "deny", "session", stopped)
            raise Denied(stopped, output.event_id, "session")
    if step is None or not watched:
        return
    rulings = await runtime.offload(lambda: decisions.decide(session, step))
    with trail:
        stop = decisions.write(session, output, output, rulings)
        if stop is None and failure is not None:
            stop = trail.rule(output, "deny", "context", failure)
    if stop is not None:
        raise decisions.denial(output, stop)
