"""Tells a call that a resumed agent sends again from one that is new."""

from typing import TYPE_CHECKING

from tracekit.events.record import Record
from tracekit.harness.proposal import Proposal

if TYPE_CHECKING:
    from tracekit.harness.live import LiveSession
    from tracekit.harness.trail import Trail


def waiting_call(session: "LiveSession", proposal: Proposal) -> Record | None:
    """The escalated call that this is. Under a new id it can only be one that was approved."""
    trail, now_us = session.trail, session.trail.clock()
    asked = trail.events.asked(proposal.tool, proposal.arguments, proposal.call_id)
    call_id = proposal.call_id or (asked and asked.call_id)
    same = [
        waiting
        for waiting in trail.book.waiting.values()
        if trail.is_same(waiting.call, proposal.tool, proposal.arguments)
    ]
    own = (w for w in same if call_id is not None and w.call.call_id == call_id)
    approved = (w for w in same if w.status(now_us) == "approved")
    unnamed = (w for w in same if call_id is None)
    return next((w.call for group in (own, approved, unnamed) for w in group), None)


def finished_call(session: "LiveSession", proposal: Proposal) -> Record | None:
    """The side effect that this repeats, and whose recorded result must stand in for it.

    With a call id, that is the call of the same id and arguments. Without one, it is a sibling of a
    call which was waiting when the session was resumed: the agent is running that step again.
    """
    trail, book = session.trail, session.trail.book
    if proposal.call_id is not None:
        candidates = book.by_call_id.get(proposal.call_id, [])[::-1]
    elif session.siblings:
        candidates = session.siblings
    else:
        return None
    settings = session.settings(proposal.tool)
    if not candidates or (settings is not None and settings.effect == "read"):
        return None
    if trail.events.asked(proposal.tool, proposal.arguments, proposal.call_id):
        return None
    for call in candidates:
        result = book.results.get(call.seq)
        known = result is not None and result.outcome not in ("unknown", "timeout", "cancelled")
        if known and trail.is_same(call, proposal.tool, proposal.arguments):
            if proposal.call_id is None:
                session.siblings.remove(call)
            return call
    return None


def may_replay(session: "LiveSession", earlier: Record) -> bool:
    """Each resumption may ask for a result once more. Beyond that it is a loop, which counts."""
    if session.trail.book.waiting:
        return True
    is_new = earlier.seq not in session.replayed
    session.replayed.add(earlier.seq)
    return is_new


def siblings(trail: "Trail") -> list[Record]:
    """The finished calls of the steps that are paused, which a resumed agent will run again."""
    records, book = trail.events.records, trail.book

    def step_of(record: Record) -> int:
        """Its cause, above any unfinished tool that the pause went through."""
        cause = records[record.parent or 0]
        result = book.results.get(cause.seq)
        paused = cause.kind == "tool_call" and (result is None or result.outcome == "cancelled")
        return step_of(cause) if paused else cause.seq

    steps = {step_of(waiting.call) for waiting in book.waiting.values()}
    steps.update(step_of(book.openings[child]) for child in book.waiting_children)
    return [records[seq] for seq in book.results if step_of(records[seq]) in steps] if steps else []


def doubtful_call(session: "LiveSession", proposal: Proposal) -> Record | None:
    """The earlier call of the same side effect that may have gone through after all."""
    settings = session.settings(proposal.tool)
    if settings is not None and settings.repeatable:
        return None
    trail = session.trail
    same = (c for c in trail.book.in_doubt if trail.is_same(c, proposal.tool, proposal.arguments))
    return next(same, None)
