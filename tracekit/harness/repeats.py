"""Tells a call that a resumed agent sends again from one that is new."""

import re

from tracekit.events.record import Record
from tracekit.harness.live import LiveSession
from tracekit.harness.log import SessionLog
from tracekit.harness.proposal import Proposal

_RANDOM_ID = re.compile(r"(?=[a-z]*[A-Z0-9])(?=[0-9]*[a-zA-Z])[a-zA-Z0-9]{16}|[0-9a-f-]{36}")
"""What an id holds that a server gives to one call alone. Others, such as `shell:0`, can recur."""


def waiting_call(session: LiveSession, proposal: Proposal) -> Record | None:
    """The escalated call that this is. Under a new id it can only be one that was approved."""
    log, now_us = session.log, session.log.clock()
    same = log.state.escalated.like(proposal.tool, proposal.arguments)
    if not same:
        return None
    asked = log.events.asked(proposal.tool, proposal.arguments, proposal.call_id)
    call_id = proposal.call_id or (asked and asked.call_id)
    own = (call for call in same if call_id is not None and call.call_id == call_id)
    approved = (call for call in same if log.state.waiting[call.seq].status(now_us) == "approved")
    unnamed = (call for call in same if call_id is None)
    return next((call for group in (own, approved, unnamed) for call in group), None)


def finished_call(session: LiveSession, proposal: Proposal) -> Record | None:
    """The side effect that this repeats, and whose recorded result must stand in for it.

    With a call id, that is the newest call of the same id and arguments, unless it failed. Without
    one, it is a sibling of a call that was waiting when the session was resumed.
    """
    log, state = session.log, session.log.state
    if proposal.call_id is None:
        candidates = session.siblings
    elif (earlier := state.finished_by_call_id.get(proposal.call_id)) is not None:
        candidates = [earlier] if _is_sent_again(session, earlier) else []
    else:
        return None
    settings = session.settings(proposal.tool) if candidates else None
    if not candidates or (settings is not None and settings.effect == "read"):
        return None
    if log.events.asked(proposal.tool, proposal.arguments, proposal.call_id):
        return None
    for call in candidates:
        known = state.results[call.seq].outcome not in ("unknown", "timeout", "cancelled")
        if known and log.is_same(call, proposal.tool, proposal.arguments):
            if proposal.call_id is None:
                session.siblings.remove(call)
            return call
    return None


def _is_sent_again(session: LiveSession, earlier: Record) -> bool:
    """Whether a call that has the id of a finished one is that call, and not a new one."""
    state = session.log.state
    ended = state.results[earlier.seq]
    if ended.outcome == "error" or not session.resends:
        return False
    # To run it again at once would repeat its effect for a result that is withheld again.
    is_just_withheld = ended.kind == "decision" and next(reversed(state.statuses)) == earlier.seq
    if is_just_withheld or _RANDOM_ID.search(earlier.call_id or ""):
        return True
    return state.rounds[earlier.seq] in session.resent_rounds


def expect_resending(session: LiveSession, call: Record) -> None:
    """Note that a call is paused, so that the agent may send those of its round again."""
    if (number := session.log.state.rounds.get(call.seq)) is not None:
        session.resent_rounds.add(number)


def note_progress(session: LiveSession, call: Record) -> None:
    """An agent that has begun a new round of calls sends no earlier one again."""
    state = session.log.state
    if call.call_id is not None and state.round not in session.resent_rounds:
        session.resent_rounds.clear()


def broken_off_rounds(log: SessionLog, status: str | None) -> set[int]:
    """The rounds that an agent may send again when it resumes a session that had this status."""
    state = log.state
    paused = {state.rounds[seq] for seq in state.waiting if seq in state.rounds}
    return paused if status == "completed" else paused | {state.round}


def may_replay(session: LiveSession, earlier: Record) -> bool:
    """Each resumption may ask for a result once more. Beyond that it is a loop, which counts."""
    if session.log.state.waiting:
        return True
    is_new = earlier.seq not in session.replayed
    session.replayed.add(earlier.seq)
    return is_new


def siblings(log: SessionLog) -> list[Record]:
    """The finished calls of the steps that are paused, which a resumed agent will run again."""
    records, state = log.events.records, log.state

    def step_of(record: Record) -> int:
        """Its cause, above any unfinished tool that the pause went through."""
        cause = records[record.parent or 0]
        result = state.results.get(cause.seq)
        paused = cause.kind == "tool_call" and (result is None or result.outcome == "cancelled")
        return step_of(cause) if paused else cause.seq

    steps = {step_of(waiting.call) for waiting in state.waiting.values()}
    steps.update(step_of(state.openings[child]) for child in state.waiting_children)
    return (
        [records[seq] for seq in state.results if step_of(records[seq]) in steps] if steps else []
    )


def doubtful_call(session: LiveSession, proposal: Proposal) -> str | None:
    """The id of an earlier call of the same side effect that may have gone through after all.

    A guarded ancestor knows those of its other sub-sessions.
    """
    for member in session.guarded_lineage or [session]:
        if member.log.state.in_doubt.keys:
            settings = session.settings(proposal.tool)
            if settings is not None and settings.repeatable:
                return None
            if same := _in_doubt(member.log, proposal):
                return same[0].link or same[0].event_id
    return None


def _in_doubt(log: SessionLog, proposal: Proposal) -> list[Record]:
    def find() -> list[Record]:
        return log.state.in_doubt.like(proposal.tool, proposal.arguments)

    return find() if log.held_here else log.transact(find)
