"""What became of a call once Claude Code had it. Its hooks report a run, but not a refusal."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from tracekit.errors import Denied, OutcomeUnknown
from tracekit.harness.door import Call, Door
from tracekit.integrations.claude_code.process import Json

RULE = "claude-code"
"""The rule under which a refusal of Claude Code's own is recorded."""
AS_BASH = "/Bash"
"""Ends the id of the `Bash` call that stands for another tool's shell command."""

_PROMPTING_MODES = (None, "default", "acceptEdits", "plan")


def can_prompt(fields: Json) -> bool:
    """Whether `ask` reaches a person in the permission mode of an event, or of a call's context."""
    return fields.get("permission_mode") in _PROMPTING_MODES


def calls_with_id(door: Door, call_id: str) -> list[Call]:
    return [call for each in (call_id, call_id + AS_BASH) if (call := door.find_call(each))]


def close_unreported(door: Door, event: Json, *, of_sub_agents: bool) -> None:
    """Account for the calls of a turn that is over. Sub-agents can work on in the background."""
    calls = [
        call
        for call in door.calls(only_open=True)
        if (of_sub_agents or "agent_id" not in call.context) and not _waits_in_queue(call)
    ]
    rejected = _rejected_ids(event.get("transcript_path")) if calls else set()
    for call in calls:
        if (call.call_id or "").removesuffix(AS_BASH) in rejected:
            call.abandon("Claude Code's transcript says that permission was refused.", rule=RULE)
        elif call.status == "proposed" and door.guarded:
            call.abandon("The hook failed before it could decide.", rule="session")
        else:
            with suppress(Denied):  # no result is there to withhold
                call.finish(error=OutcomeUnknown("Claude Code did not report how the call ended."))


def _waits_in_queue(call: Call) -> bool:
    return call.status == "approved" or (call.status == "awaiting" and not can_prompt(call.context))


def _rejected_ids(transcript: Any) -> set[str]:
    """The calls that were refused permission. A transcript that cannot be read names none."""
    rejected: set[str] = set()
    with suppress(OSError, TypeError), Path(transcript).open("rb") as lines:
        for line in (line for line in lines if b'"permissionDecision"' in line):
            with suppress(ValueError, LookupError, TypeError):
                entry = json.loads(line)
                if entry["permissionDecision"]["decision"] == "reject":
                    rejected.add(entry["message"]["content"][0]["tool_use_id"])
    return rejected
