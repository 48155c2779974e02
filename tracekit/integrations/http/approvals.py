"""Lists the calls that wait for a person, waits for an answer, and gives one."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from tracekit.errors import StoreError, TracekitError
from tracekit.events.record import Record, split_event_id
from tracekit.events.status import call_statuses
from tracekit.harness.door import approvals, find_approval
from tracekit.integrations.http import bodies
from tracekit.integrations.http.asked import Asked
from tracekit.integrations.http.refusals import Refusal
from tracekit.integrations.http.replies import Approval, ApprovalList
from tracekit.integrations.http.service import Service, next_chance
from tracekit.store.following import Follower


async def list_approvals(service: Service, asked: Asked[bodies.Query]) -> ApprovalList:
    """The requests that wait for an answer, oldest first, from every session of the store."""
    pending = await service.read(lambda: approvals(service.store))
    return ApprovalList(approvals=[Approval.model_validate(vars(each)) for each in pending])


async def get_approval(service: Service, asked: Asked[bodies.WaitQuery]) -> Approval:
    """One request. With `wait_s`, the reply comes once it is answered or the time is up."""
    deadline = time.monotonic() + asked.fields.wait_s
    records = list((await service.trace(asked)).records)
    approval = _approval(records, asked.event_id)
    if approval.status != "pending" or not asked.fields.wait_s:
        return approval
    service.require_room_to_listen()
    follower = Follower(service.store, asked.session_id, start=len(records))
    with service.listening(asked.session_id) as written:
        while approval.status == "pending" and time.monotonic() < deadline:
            if service.is_stopping or await asked.request.is_disconnected():
                break
            await next_chance(written)
            news = await service.read(lambda: list(follower.poll()))
            if news or datetime.now(UTC) >= approval.expires:
                records += news
                approval = _approval(records, asked.event_id)
    return approval


async def approve(service: Service, asked: Asked[bodies.ApprovalAnswer]) -> Approval:
    """Let a call run once, with exactly the arguments shown."""
    return await _answer(service, asked, "approved")


async def reject(service: Service, asked: Asked[bodies.ApprovalAnswer]) -> Approval:
    """Deny a call. The agent is told the reason."""
    return await _answer(service, asked, "rejected")


async def _answer(service: Service, asked: Asked[bodies.ApprovalAnswer], status: str) -> Approval:
    given, failure, key = asked.fields, None, asked.key

    def answer(session: object) -> None:
        pending = find_approval(service.store, asked.event_id)
        (pending.approve if status == "approved" else pending.reject)(given.approver, given.reason)

    _approval((await service.trace(asked)).records, asked.event_id)
    try:
        await service.sessions.run(asked.session_id, answer)
    except StoreError:
        raise
    except TracekitError as error:
        failure = error
    approval = _approval((await service.trace(asked)).records, asked.event_id)
    if failure is not None:
        # An answer never changes, so a retry is known by finding its own answer on record.
        if key is None or (approval.status, approval.approver) != (status, given.approver.strip()):
            raise failure
        asked.is_repeat = True
    return approval


def _approval(records: Sequence[Record], event_id: str) -> Approval:
    seq = split_event_id(event_id)[1]
    about = {record.kind: record for record in records[seq:] if record.step == seq}
    if (request := about.get("approval_request")) is None:
        raise Refusal(404, f"No approval was requested for {event_id!r}.")
    call, expires = records[seq], datetime.fromtimestamp(request.expires_us / 1e6, UTC)
    state: dict[str, Any] = {"status": "withdrawn"}
    if (answer := about.get("approval_answer")) is not None:
        if answer.outcome != "unknown":
            state = {"status": answer.outcome, "approver": answer.actor, "answer": answer.reason}
    elif call_statuses(records)[seq] == "awaiting":
        state = {"status": "pending" if datetime.now(UTC) < expires else "expired"}
    return Approval(
        event_id=call.event_id,
        session_id=call.session_id,
        session_name=records[0].name or "",
        tool=call.name or "",
        arguments=call.arguments,
        rule=request.rule,
        reason=request.reason,
        requested=request.time,
        expires=expires,
        **state,
    )
