"""What became of a call once Claude Code had it. It reports a run, but not a user's refusal."""

from typing import Any

from tracekit.events.record import Record
from tracekit.harness.live import LiveSession

ACTOR = "claude-code"
"""Who answers an `ask`. The hook is not told which person did."""

_AGENT_TOOLS = ("Agent", "Task")
_UNREPORTED = "Claude Code reported no run: the user declined it, or broke it off."


def find_call(session: LiveSession, tool: str, call_id: Any) -> Record | None:
    """The newest call with this id, or the approved one that was allowed again under it."""
    records = session.trail.events.records
    about = (r for r in reversed(records) if (r.name, r.call_id) == (tool, call_id))
    found = next((r for r in about if r.kind in ("tool_call", "decision")), None)
    return found if found is None or found.step is None else records[found.step]


def starter_of(session: LiveSession, agent_id: Any) -> int | None:
    """The call that started a sub-agent: the one whose result names it, or the only one running."""
    if agent_id is None:
        return None
    book, records = session.trail.book, session.trail.events.records
    starts = [r.seq for r in records if r.kind == "tool_call" and r.name in _AGENT_TOOLS]
    for seq in starts:
        result = book.results[seq].payload.get("result") if seq in book.results else None
        if isinstance(result, dict) and result.get("agentId") == agent_id:
            return seq
    running = [seq for seq in starts if book.unfinished.get(seq)]
    return running[0] if len(running) == 1 else None


def note_run(session: LiveSession, call: Record) -> None:
    """A call that was put to the user and has run was approved, even if it was given up on."""
    records = session.trail.events.records[call.seq :]
    about = [r for r in records if r.step == call.seq]
    request = next((r for r in about if r.kind == "approval_request"), None)
    if request is not None and not session.trail.book.unfinished.get(call.seq):
        _answer(session, call, request, "approved", "Approved at Claude Code's prompt.")


def note_refusal(session: LiveSession, call: Record, reason: str) -> None:
    trail = session.trail
    if (waiting := trail.book.waiting.get(call.seq)) is not None:
        _answer(session, call, waiting.request, "rejected", reason)
    elif call.seq in trail.book.unfinished:
        trail.rule(call, "deny", ACTOR, reason)


def close_unreported(session: LiveSession, *, of_sub_agents: bool) -> None:
    """Account for the calls of a turn that is over. Sub-agents can work on in the background."""
    trail = session.trail
    for seq, allowed in list(trail.book.unfinished.items()):
        call = trail.events.records[seq]
        if not of_sub_agents and "agent_id" in call.payload.get("context", {}):
            continue
        if seq in trail.book.waiting:
            note_refusal(session, call, _UNREPORTED)
        elif allowed or session.gate is None:
            trail.events.result(call, None, outcome="unknown")
        else:
            trail.rule(call, "deny", "session", "The hook failed before it could decide.")
    trail.advance()
    session.settle()


def _answer(session: LiveSession, call: Record, request: Record, status: str, reason: str) -> None:
    trail = session.trail
    said = {"reason": reason, "authenticated": False, "automatic": False}
    answer = trail.answer(request, status, actor=ACTOR, **said)
    outcome = "allow" if status == "approved" else "deny"
    trail.rule(call, outcome, "approval", reason, parent=answer.seq)
