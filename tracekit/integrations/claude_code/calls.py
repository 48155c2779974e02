"""The events before and after a tool call."""

import os
import re
import shlex
from fnmatch import fnmatchcase
from typing import Any

from tracekit.errors import ApprovalRequired, Denied
from tracekit.events.encoding import as_text
from tracekit.events.status import OPEN, UNCERTAIN
from tracekit.harness.door import Call, Door, Proposal, ToolFailed
from tracekit.integrations.claude_code.outcomes import AS_BASH, RULE, calls_with_id, can_prompt
from tracekit.integrations.claude_code.process import Json, permission, required_text
from tracekit.text import printable

_AGENT_TOOLS = ("Agent", "Task")
_CHOICE_KEYS = ("type", "mode", "status", "kind")
"""The keys of a result whose value must be one of a few words for its shape to hold."""
_CHOICE = re.compile(r"[a-zA-Z_]{1,24}")


def before_tool(door: Door, event: Json) -> Json | None:
    place = door.inside(_starter_of(door, event.get("agent_id")))
    waiting: list[ApprovalRequired] = []
    for proposal in _proposals(door, event):
        try:
            place.propose(proposal)
        except ApprovalRequired as blocked:
            waiting.append(blocked)
        except Denied as denied:
            for call in _reported(door, event, OPEN):
                call.abandon(denied.reason, rule=denied.rule or RULE)
            return permission("deny", as_text(denied.refusal()))
    if not waiting:
        return None
    if can_prompt(event):
        return permission("ask", printable(f"tracekit: {waiting[0].reason}"))
    return permission("deny", _left_to_queue(door, waiting))


def _proposals(door: Door, event: Json) -> list[Proposal]:
    """The call, and a call of `Bash` too if it runs a shell command by another way."""
    tool, call_id = required_text(event, "tool_name"), event.get("tool_use_id")
    arguments = _arguments(door, tool, event)
    own = Proposal(tool, arguments, call_id=call_id)
    if not (door.guarded and isinstance(arguments, dict) and "command" in arguments):
        return [own]
    if tool == "Monitor" or (tool == "PowerShell" and not _has_own_rules(door, tool)):
        command = {"command": arguments["command"]}
        return [own, Proposal("Bash", command, call_id=f"{call_id}{AS_BASH}")]
    return [own]


def _has_own_rules(door: Door, tool: str) -> bool:
    return any(fnmatchcase(tool, p) and not fnmatchcase("Bash", p) for p in door.tool_patterns)


def _arguments(door: Door, tool: str, event: Json) -> Any:
    """The tool's input, where a relative path is put after the folder that the agent is in."""
    arguments, cwd, settings = event.get("tool_input"), event.get("cwd"), door.settings(tool)
    if settings is None or not isinstance(arguments, dict) or not isinstance(cwd, str):
        return arguments

    def placed(path: Any) -> Any:
        if isinstance(path, list):
            return [placed(each) for each in path]
        relative = isinstance(path, str) and not path.startswith("~")
        return os.path.join(cwd, path) if relative else path  # noqa: PTH118

    return {k: placed(value) if k in settings.paths else value for k, value in arguments.items()}


def _starter_of(door: Door, agent_id: Any) -> Call | None:
    """The call that started a sub-agent: the one whose result names it, or the only one running."""
    if agent_id is None:
        return None
    starts = [call for call in door.calls() if call.tool in _AGENT_TOOLS]
    for call in starts:
        if isinstance(call.result, dict) and call.result.get("agentId") == agent_id:
            return call
    running = [call for call in starts if call.is_open]
    return running[0] if len(running) == 1 else None


def _left_to_queue(door: Door, waiting: list[ApprovalRequired]) -> str:
    store = ["--store", str(door.store.path)]
    commands = (["tracekit", "approvals", "approve", each.event_id, *store] for each in waiting)
    advice = (
        "Claude Code shows no prompt in this permission mode. Do not approve the call yourself. "
        f"Ask the user to run `{' && '.join(map(shlex.join, commands))}`, then make it again."
    )
    return as_text({**waiting[0].refusal(), "next": advice})


def after_tool(door: Door, event: Json) -> Json | None:
    response = result = event.get("tool_response")
    error: BaseException | None = None
    if event["hook_event_name"] == "PostToolUseFailure":
        result = as_text(event.get("error", ""))
        error = KeyboardInterrupt() if event.get("is_interrupt") else ToolFailed()
    tool, took = required_text(event, "tool_name"), event.get("duration_ms")
    duration_ms = float(took) if isinstance(took, int | float) else None
    # With no call to end, the hook was set up while this one ran, or its denial was overruled.
    calls = _reported(door, event, OPEN | UNCERTAIN) or [
        door.record_ungated(tool, event.get("tool_input"), event.get("tool_use_id"))
    ]
    reply: Json | None = None
    for call in calls:
        try:
            call.finish(result, error=error, duration_ms=duration_ms)
        except Denied as denied:
            reply = {"decision": "block", "reason": as_text(denied.refusal())}
    if reply is not None and error is None:
        replaced = {"hookEventName": "PostToolUse", "updatedToolOutput": _blanked(response)}
        reply["hookSpecificOutput"] = replaced
    return reply


def _blanked(value: Any, key: str | None = None) -> Any:
    """A result without its words. Claude Code ignores a replacement that has another shape."""
    if isinstance(value, dict):
        return {name: _blanked(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_blanked(item) for item in value]
    if not isinstance(value, str) or not value:
        return value
    return value if key in _CHOICE_KEYS and _CHOICE.fullmatch(value) else "[withheld]"


def refused(door: Door, event: Json) -> None:
    for call in _reported(door, event, OPEN):
        call.abandon(as_text(event.get("reason", "")), rule=RULE)


def _reported(door: Door, event: Json, statuses: frozenset[str]) -> list[Call]:
    """The calls on record that an event is about, if they have one of these statuses."""
    tool, call_id = required_text(event, "tool_name"), event.get("tool_use_id")
    if call_id is None:
        unnamed = [call for call in door.calls() if (call.tool, call.call_id) == (tool, None)]
        found = unnamed[-1:]
    else:
        found = calls_with_id(door, as_text(call_id))
    return [call for call in found if call.status in statuses]
