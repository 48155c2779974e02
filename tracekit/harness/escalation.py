"""An escalated call: from the request, through the wait, to its one use of the answer."""

import time
import warnings
from typing import TYPE_CHECKING

from tracekit.errors import ApprovalRequired, Denied
from tracekit.events.builder import now_us
from tracekit.events.encoding import snapshot
from tracekit.events.record import Record
from tracekit.events.step import Step
from tracekit.harness import decisions
from tracekit.harness.approvals import describe, read_state
from tracekit.harness.arguments import prepared
from tracekit.harness.live import LiveSession
from tracekit.harness.obstacles import obstacle
from tracekit.harness.proposal import Proposal
from tracekit.harness.runtime import Runtime
from tracekit.harness.state import Waiting

if TYPE_CHECKING:
    from tracekit.store import Store

POLL_S = 0.1


def request(session: LiveSession, call: Record, decision: Record) -> None:
    """Put a call in the queue."""
    log = session.log
    expires_us = log.clock() + int(session.guard.config.approvals.expires_s * 1e6)
    payload = {"reason": decision.reason, "expires_us": expires_us}
    log.events.about(call, "approval_request", payload, parent=decision.seq, rule=decision.rule)
    log.advance()


async def notify(session: LiveSession, runtime: Runtime, waiting: Waiting) -> None:
    """Tell the user's own channel of a new request. If that fails, the queue still has it."""
    if session.on_approval is None:
        return
    log = session.log
    approval = describe(log.store, log.events.records[0], waiting, callback=True)
    try:
        await runtime.ask(session.on_approval, approval)
    except Exception as error:
        warnings.warn(f"on_approval failed for {approval.event_id}: {error!r}", stacklevel=1)
    finally:
        # An answer given from now on comes from a person whom the callback reached.
        object.__setattr__(approval, "_in_callback", False)


async def redeem(session: LiveSession, runtime: Runtime, call: Record, proposal: Proposal) -> None:
    """Wait as long as the session may, then allow the call or raise."""
    deadline = time.monotonic() + session.wait_s

    def look() -> Waiting:
        waiting = _unused(session, call)
        if (status := waiting.status(session.log.clock())) in ("rejected", "expired"):
            raise close(session, waiting, status)
        session.update_status()
        return waiting

    while (waiting := await session.write(runtime, look)).status(0) != "approved":
        if time.monotonic() >= deadline:
            raise ApprovalRequired(waiting.request.reason, call.event_id, waiting.request.rule)
        await runtime.sleep(POLL_S)
    await _use(session, runtime, call, prepared(proposal, session.log.secrets))


def close(session: LiveSession, waiting: Waiting, status: str) -> Denied:
    """Deny a call whose request was rejected or has expired."""
    log, call, answer = session.log, waiting.call, waiting.answer
    if answer is None:
        answer = log.answer(waiting.request, "expired")
    reason = "The request for approval expired."
    if status == "rejected":
        reason = f"Rejected by {answer.actor}: {answer.reason or 'no reason given'}"
    decision = log.rule(call, "deny", "approval", reason, parent=answer.seq)
    session.update_status()
    return decisions.denial(call, decision)


def approve(session: LiveSession, proposal: Proposal, approver: str) -> None:
    """Record a framework's approval. It holds only for the arguments that were escalated."""
    log, proposal = session.log, prepared(proposal, session.log.secrets)

    def answer() -> None:
        for waiting in _with_call_id(session, proposal.call_id, ("pending",)):
            if log.is_same(waiting.call, proposal.tool, proposal.arguments):
                log.answer(waiting.request, "approved", actor=approver, reason="")
            else:
                _reject(session, waiting, approver, "It was resumed with other arguments.")

    session.transact(answer)


def reject(session: LiveSession, call_id: str, approver: str, reason: str) -> None:
    def answer() -> None:
        for waiting in _with_call_id(session, call_id, ("pending", "approved")):
            _reject(session, waiting, approver, reason)

    session.transact(answer)


def leave_unanswered(session: LiveSession, call: Record) -> None:
    """Take a call's request out of the queue, when another program has settled it unseen."""
    waiting = session.log.state.waiting.get(call.seq)
    if waiting is not None and waiting.answer is None:
        session.log.answer(waiting.request, "unknown")


def waiting_statuses(store: "Store", session_id: str) -> dict[str | None, str]:
    _, state = read_state(store, session_id)
    found = {waiting.call.call_id: waiting.status(now_us()) for waiting in state.waiting.values()}
    for child_id in state.waiting_children:
        found |= waiting_statuses(store, child_id)
    return found


def _with_call_id(
    session: LiveSession, call_id: str | None, statuses: tuple[str, ...]
) -> list[Waiting]:
    now, waiting = session.log.clock(), session.log.state.waiting.values()
    return [w for w in waiting if w.call.call_id == call_id and w.status(now) in statuses]


def _reject(session: LiveSession, waiting: Waiting, approver: str, reason: str) -> None:
    answer = session.log.answer(waiting.request, "rejected", actor=approver, reason=reason)
    close(session, waiting._replace(answer=answer), "rejected")


def _unused(session: LiveSession, call: Record) -> Waiting:
    waiting = session.log.state.waiting.get(call.seq)
    if waiting is None:
        reason = session.stop_reason() or "The approval has been used or withdrawn."
        raise Denied(reason, call.event_id, "approval")
    return waiting


async def _use(session: LiveSession, runtime: Runtime, call: Record, proposal: Proposal) -> None:
    """Run the guards again, since the world has moved on, and spend the approval if they agree."""
    details, failure = await decisions.look_up(session, runtime, proposal.tool, proposal.arguments)
    step = await session.write(runtime, lambda: _step_now(session, call, proposal, details))
    rulings = await runtime.offload(lambda: decisions.decide(session, step, call))
    await session.write(runtime, lambda: _spend(session, call, proposal, rulings, failure))


def _spend(
    session: LiveSession,
    call: Record,
    proposal: Proposal,
    rulings: list[decisions.Ruling],
    failure: str | None,
) -> None:
    log, waiting = session.log, _unused(session, call)
    if waiting.answer is None or waiting.status(log.clock()) != "approved":
        raise close(session, waiting, "expired")
    answer = waiting.answer
    if rulings and rulings[-1].outcome == "deny":
        last = rulings[-1]._replace(mode="harness")
        stop = decisions.write(session, call, answer, [last]) or answer
        session.update_status()
        raise decisions.denial(call, stop, last.decision.limit)
    for ruling in rulings:
        decisions.write_verdicts(session, call, answer, ruling)
    if found := _obstacle(session, call, proposal, failure):
        decision = log.rule(call, "deny", *found, parent=answer.seq)
        session.update_status()
        raise decisions.denial(call, decision)
    # A model that asks again does so under a new id, and that asking is answered by this call.
    asked = log.events.asked(proposal.tool, proposal.arguments, proposal.call_id)
    log.rule(
        call,
        "allow",
        "approval",
        f"Approved by {answer.actor}.",
        parent=answer.seq,
        guards=session.gate and session.gate.digest,
        call_id=proposal.call_id or (asked and asked.call_id) or call.call_id,
    )
    session.update_status()


def _obstacle(
    session: LiveSession, call: Record, proposal: Proposal, failure: str | None
) -> tuple[str, str] | None:
    if not session.log.is_same(call, proposal.tool, proposal.arguments):
        return "approval", "The arguments have changed since the request for approval."
    return ("context", failure) if failure else obstacle(session, call, proposal)


def _step_now(
    session: LiveSession, call: Record, proposal: Proposal, details: dict[str, object]
) -> Step:
    fold, now_us = session.log.fold, session.log.clock()
    seen = snapshot(details)
    return fold.proposed.get(call.seq, Step())._replace(
        args=snapshot(proposal.arguments),
        history=fold.history().without(call.event_id),
        role=fold.role,
        context={**fold.context, **seen.get("context", {})},
        facts=seen.get("facts", {}),
        spent=fold.spent(now_us),
        time_us=now_us,
        recalled=fold.recalled,
    )
