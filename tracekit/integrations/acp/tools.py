"""The agent's own tool calls, which it reports in updates and may ask permission for."""

from dataclasses import dataclass, field
from typing import Any

from tracekit.events.encoding import as_text
from tracekit.harness.door import Call, Door, Proposal
from tracekit.integrations.acp import proposals
from tracekit.integrations.acp.calls import RequestedCalls, give_up, report
from tracekit.integrations.acp.peer import Json, objects
from tracekit.integrations.content import unwrapped, with_content


@dataclass
class _Tool:
    fields: Json = field(default_factory=dict)
    calls: list[Call] = field(default_factory=list)
    """Those on record for it."""
    was_asked: bool = False
    is_over: bool = False
    """Whether it or its turn has ended, after which its id can be another call's."""


@dataclass
class EditorCall:
    """A read, write or command that the agent asked the editor for."""

    target: tuple[str | None, Any]
    ran: bool = False
    terminal_id: str | None = None


class AgentTools:
    """Joins reports, permissions and requests to the editor, so that one action is one call."""

    def __init__(self, door: Door, cwd: str) -> None:
        self._door, self._cwd = door, cwd
        self._tools: dict[str, _Tool] = {}
        self._granted: dict[Call, bool] = {}
        """What was permitted and has not been asked of the editor, and if a person approved it."""
        self.editor_calls: list[EditorCall] = []
        """Those of this turn that no report has been matched with."""

    def update(self, update: Json) -> list[str]:
        """Gives what the guards have against its result."""
        tool = self._merged(update, may_be_new=update.get("sessionUpdate") == "tool_call")
        if (status := update.get("status")) not in ("completed", "failed"):
            return []
        failed = status == "failed"
        if not tool.calls and not tool.is_over and not (failed and tool.was_asked):
            self._record_ungated(tool, failed=failed)
        result, tool.fields, tool.is_over = _result(tool.fields), {}, True
        return [said for call in tool.calls for said in report(call, result, failed=failed)]

    def ask(self, tool_call: Json) -> tuple[Json, list[Proposal]]:
        """All that is known of a call for which permission is asked, and what it comes to."""
        tool = self._merged(tool_call, may_be_new=True)
        tool.was_asked = True
        return tool.fields, proposals.of_tool_call(tool.fields, self._cwd)

    def grant(self, tool_call: Json, requested: RequestedCalls) -> None:
        self._merged(tool_call, may_be_new=False).calls += requested.allowed
        self._granted |= {call: call.event_id in requested.approved for call in requested.allowed}

    def permitted_call(self, proposal: Proposal) -> Call | None:
        """The call that was granted for exactly what the editor is now asked. It is given once."""
        for call in self._granted:
            is_same = call.tool == proposal.tool and (
                proposal.arguments.items() <= call.arguments.items()
            )
            if is_same and call.is_open:
                del self._granted[call]
                return call
        return None

    def was_approved_as_edit(self, proposal: Proposal) -> bool:
        """Whether a person has just approved a diff that leaves a file with exactly this text."""
        written = proposal.arguments.get("file_path"), proposal.arguments.get("content")
        for call, was_approved in self._granted.items() if proposal.tool == "Write" else ():
            edited = call.arguments.get("file_path"), call.arguments.get("new_string")
            if was_approved and call.is_open and edited == written:
                del self._granted[call]
                return True
        return False

    def end_turn(self, still_running: set[str]) -> None:
        """Account for what the agent has not reported on, except the calls with these ids."""
        for tool in self._tools.values():
            if tool.is_over:
                continue
            if tool.fields.get("status") == "in_progress" and not (tool.calls or tool.was_asked):
                self._record_ungated(tool, failed=True)
            for call in tool.calls:
                if call.event_id not in still_running:
                    give_up(call)
            tool.is_over = bool(tool.calls) or tool.fields.get("status") == "in_progress"
            tool.was_asked = False
        self._granted.clear()
        self.editor_calls.clear()

    def _merged(self, fields: Json, *, may_be_new: bool) -> _Tool:
        key = as_text(fields.get("toolCallId"))
        if key not in self._tools or (may_be_new and self._tools[key].is_over):
            self._tools[key] = _Tool()
        tool = self._tools[key]
        tool.fields |= {name: value for name, value in fields.items() if value is not None}
        tool.fields["toolCallId"] = key
        return tool

    def _record_ungated(self, tool: _Tool, *, failed: bool) -> None:
        for proposal in proposals.of_tool_call(tool.fields, self._cwd):
            if not self._went_through_editor(tool.fields, proposal, failed):
                call = self._door.record_ungated(
                    proposal.tool, proposal.arguments, proposal.call_id
                )
                tool.calls.append(call)

    def _went_through_editor(self, fields: Json, proposal: Proposal, failed: bool) -> bool:
        """Whether a reported call is on record already. One that succeeded after the editor's part
        was refused was done another way."""
        target = proposals.target(proposal.tool, proposal.arguments)
        terminals = [each.get("terminalId") for each in objects(fields, "content")]
        for each in self.editor_calls:
            is_same_kind = target[0] is None and each.target[0] == fields.get("kind")
            is_shown = each.terminal_id is not None and each.terminal_id in terminals
            if (each.target == target or is_same_kind or is_shown) and (each.ran or failed):
                self.editor_calls.remove(each)
                return True
        return False


def _result(fields: Json) -> Any:
    """The tool's own output, with what the user was shown if that says more."""
    blocks = [each.get("content", each) for each in objects(fields, "content")]
    raw, shown = fields.get("rawOutput"), unwrapped(blocks) if blocks else None
    if raw is None or shown is None or shown == as_text(raw):
        return shown if raw is None else raw
    return with_content(raw, shown)
