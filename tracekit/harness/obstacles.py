"""What stops a call whatever its guards say. Each rests on live state, so no replay has it."""

from tracekit.errors import TracekitError
from tracekit.events.encoding import MAX_DEPTH, MAX_VALUE_BYTES, is_cut
from tracekit.events.record import Record
from tracekit.harness.live import LiveSession
from tracekit.harness.proposal import Proposal
from tracekit.harness.scope import stray_refusal
from tracekit.harness.stand_in import current_stand_in

Obstacle = tuple[str, str]
"""The rule and the reason."""


def obstacle(
    session: LiveSession, call: Record, proposal: Proposal, *, starting: bool = True
) -> Obstacle | None:
    if reason := session.stop_reason():
        return "session", reason
    if session.ambient and (reason := stray_refusal()):
        return "session", reason
    if proposal.refusal is not None:
        return "harness", proposal.refusal
    if (settings := session.settings(proposal.tool)) is None:
        return None
    if found := unreadable(session, call):
        return found
    sandboxed = settings.sandbox is not None and current_stand_in() is None
    if sandboxed and (reason := _sandbox_refusal(proposal)):
        return "sandbox", reason
    breaker = session.tool_state(proposal.tool).breaker if settings.breaker else None
    if starting and breaker is not None and breaker.is_open:
        if reason := breaker.refusal():
            return "breaker", f"{proposal.tool} {reason}."
        session.trials.add(call.seq)
    return None


def unreadable(session: LiveSession, step: Record) -> Obstacle | None:
    """Why the guards cannot have judged a call, result or answer: they did not see all of it."""
    if not session.enforcing:
        return None
    if is_cut(step.data):
        limits = f"{MAX_VALUE_BYTES // 2**20} MiB of JSON and {MAX_DEPTH} levels of nesting"
        return "harness", f"It is too large for the guards to read whole. They read up to {limits}."
    for member in session.guarded_lineage:
        for name in member.log.fold.erased:
            gate = member.guard
            if gate.blocking or any(name in text for text in gate.files.values()):
                remedy = f"Give `{name}=` again when you resume it, or start a new session."
                return "session", f"The {name} of session {member.id!r} was erased. {remedy}"
    return None


def _sandbox_refusal(proposal: Proposal) -> str | None:
    from tracekit.harness.sandbox import require_sandbox

    if not proposal.can_sandbox:
        return f"{proposal.tool} has a sandbox profile. Decorate its function with @tracekit.tool."
    try:
        require_sandbox()
    except TracekitError as error:
        return str(error)
    return None
