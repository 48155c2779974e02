"""The calls of one request, on their way through the gate. All of it blocks."""

import getpass
from contextlib import suppress
from typing import Any

from tracekit.errors import ApprovalRequired, Denied, OutcomeUnknown
from tracekit.events.status import OPEN, UNCERTAIN
from tracekit.harness.door import Call, Door, Proposal, ToolFailed

RULE = "acp"
"""The rule under which the editor's own refusal or a cancellation is recorded."""


class RequestedCalls:
    """They run together or not at all."""

    def __init__(self, door: Door, proposals: list[Proposal]) -> None:
        self._door = door
        self._undecided = proposals
        self.allowed: list[Call] = []
        self.waiting: list[tuple[Proposal, ApprovalRequired]] = []
        self.approved: set[str] = set()
        """The ids of the allowed calls that a person approved."""

    @property
    def reason(self) -> str:
        """Why a person is asked."""
        return " ".join(dict.fromkeys(blocked.reason for _, blocked in self.waiting))

    def decide(self) -> None:
        """Raises `Denied` if any call is."""
        while self._undecided:
            proposal = self._undecided.pop(0)
            try:
                self.allowed.append(self._door.propose(proposal))
            except ApprovalRequired as blocked:
                self.waiting.append((proposal, blocked))
            except Denied as denied:
                self.abandon(denied.reason, rule=denied.rule or RULE)
                raise

    def approve(self) -> None:
        """Raises `Denied` if the guards, asked again, do not agree."""
        while self.waiting:
            proposal, _ = self.waiting.pop(0)
            self._door.approve(proposal, by=_person())
            self._undecided = [proposal]
            still_waiting = len(self.waiting)
            self.decide()
            if len(self.waiting) > still_waiting:  # another process settled it meanwhile
                event_id, reason = self.waiting[-1][1].event_id, "The request was withdrawn."
                self.abandon(reason)
                raise Denied(reason, event_id, "approval")
            self.approved.add(self.allowed[-1].event_id)

    def reject(self) -> None:
        for proposal, _ in self.waiting:
            self._door.reject(proposal.call_id or "", by=_person())
        self.abandon("Permission was refused in the editor.")

    def abandon(self, reason: str, *, rule: str = RULE) -> None:
        waiting = (self._door.find_call(event_id=each.event_id) for _, each in self.waiting)
        for call in (*self.allowed, *filter(None, waiting)):
            call.abandon(reason, rule=rule)
        self.allowed, self.waiting, self._undecided = [], [], []


def report(call: Call, result: Any, *, failed: bool) -> list[str]:
    """Record a result that the model has already. Gives the guards' objection, if they have one."""
    if call.status in OPEN | UNCERTAIN:
        try:
            call.finish(result, error=ToolFailed() if failed else None, seen=True)
        except Denied as denied:
            return [f"tracekit could not withhold the result of {call.tool}: {denied.reason}"]
    return []


def give_up(call: Call) -> None:
    """Record that nobody said how a call ended, which counts as having run."""
    if call.status in ("running", "proposed"):
        with suppress(Denied):
            call.finish(error=OutcomeUnknown("Nobody reported how the call ended."), seen=True)


def _person() -> str:
    try:
        return f"{getpass.getuser()}, in the editor"
    except (KeyError, OSError):  # a container's user can have no name
        return "unnamed, in the editor"
