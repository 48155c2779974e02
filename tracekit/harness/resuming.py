"""Takes up a session that is on record, and accounts for what its last process left open."""

from typing import Any

from tracekit.errors import GuardsError, TracekitError
from tracekit.events.chat import without_blanks
from tracekit.harness import family, repeats
from tracekit.harness.live import LiveSession


def resume(session: LiveSession, given: dict[str, Any], external: bool) -> None:
    log, state, events = session.log, session.log.state, session.log.events
    start, status = events.records[0], events.status
    if state.cancelled is not None:
        remedy = f"`tracekit resume {session.id}` lets it go on."
        raise TracekitError(f"{session.stop_reason()}. {remedy}")
    if start.inherits_guards and len(session.guarded_lineage) < 2:
        raise GuardsError(
            f"{session.id} is a sub-session under its parent's guards. Resume it inside the "
            f"session of {start.link}."
        )
    if log.alone and not external:
        _recover(session)
    changed = without_blanks({key: given[key] for key in ("role", "context")})
    known = {"role": log.fold.role, "context": log.fold.context}
    if events.status != "running" or log.fold.erased or not changed.items() <= known.items():
        log.change("running", **changed)
    if session.resends:
        session.siblings = repeats.siblings(log)
        session.resent_rounds = repeats.broken_off_rounds(log, status)


def _recover(session: LiveSession) -> None:
    """Account for the calls that were in flight when the session's last process died."""
    log, state, events = session.log, session.log.state, session.log.events
    if events.status == "running":
        log.change("interrupted")
    for seq, allowed in list(state.unfinished.items()):
        if seq in state.waiting:
            continue
        if allowed or not state.guards:
            events.result(events.records[seq], None, outcome="unknown")
        else:
            log.rule(events.records[seq], "deny", "session", "The session was interrupted.")
    family.give_up_on_sub_calls(log)
    log.advance()
