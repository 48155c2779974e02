"""Continues a session with one of Claude Code's events."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tracekit.errors import Denied
from tracekit.events.encoding import as_text
from tracekit.harness.door import Door, open_session
from tracekit.integrations.claude_code.calls import after_tool, before_tool, refused
from tracekit.integrations.claude_code.outcomes import close_unreported
from tracekit.integrations.claude_code.process import Json, required_text
from tracekit.integrations.claude_code.prompts import take_prompt
from tracekit.store import Store
from tracekit.text import printable

_CONTEXT = ("cwd", "permission_mode", "agent_id", "agent_type")


def handle(event: Json, *, guards: str | None, store: Path | None, role: str | None) -> Json | None:
    """Continue the event's session. Gives the reply, or None where there is nothing to say."""
    handler = HANDLERS.get(required_text(event, "hook_event_name"))
    if handler is None:
        return None
    # A hook starts wherever the agent has moved to. Guards, store and workspace must not follow.
    os.chdir(os.environ.get("CLAUDE_PROJECT_DIR") or ".")
    gated: dict[str, Any] = {} if guards is None else {"guards": guards}
    door = open_session(
        "claude-code",
        store=Store(store),
        id=required_text(event, "session_id"),
        role=role,
        context=lambda: {key: event[key] for key in _CONTEXT if key in event},
        external=True,
        resends=False,
        **gated,
    )
    try:
        return handler(door, event)
    finally:
        door.release()


def _stop(door: Door, event: Json) -> Json | None:
    close_unreported(door, event, of_sub_agents=False)
    try:
        if answer := event.get("last_assistant_message"):
            door.answer(as_text(answer))
    except Denied as denied:
        reason = printable(f"tracekit refused this answer: {denied.reason}")
        # The model gets one turn to put it right, as it could otherwise be sent round for ever.
        if event.get("stop_hook_active"):
            return {"systemMessage": reason}
        return {"decision": "block", "reason": reason}
    return None


def _end(door: Door, event: Json) -> None:
    close_unreported(door, event, of_sub_agents=True)
    door.close()


HANDLERS: dict[str, Callable[[Door, Json], Json | None]] = {
    "UserPromptSubmit": take_prompt,
    "PreToolUse": before_tool,
    "PostToolUse": after_tool,
    "PostToolUseFailure": after_tool,
    "PermissionDenied": refused,
    "Stop": _stop,
    "SessionEnd": _end,
}
