"""What each of Claude Code's events puts on record, and the reply that it gets."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tracekit.errors import ApprovalRequired, Denied, TracekitError
from tracekit.events.encoding import as_text
from tracekit.harness.admission import admit
from tracekit.harness.answers import send_answer
from tracekit.harness.execution import ToolFailed, finish
from tracekit.harness.lifecycle import close_session, open_session, release_session
from tracekit.harness.live import LiveSession
from tracekit.harness.proposal import Proposal
from tracekit.harness.runtime import BLOCKING, Attempt, complete
from tracekit.harness.scope import Scope
from tracekit.integrations.claude_code import outcomes
from tracekit.integrations.claude_code.process import Json, permission
from tracekit.store import Store
from tracekit.text import printable

_CONTEXT = ("cwd", "permission_mode", "agent_id", "agent_type")


def handle(event: Json, *, guards: str | None, store: Path | None, role: str | None) -> Json | None:
    """Continue the event's session. Gives the reply, or None where there is nothing to say."""
    handler = HANDLERS.get(_text(event, "hook_event_name"))
    if handler is None:
        return None
    # A hook starts wherever the agent has moved to. Guards, store and workspace must not follow.
    os.chdir(os.environ.get("CLAUDE_PROJECT_DIR") or ".")
    gate = None
    if guards is not None:
        from tracekit.gate import load_gate

        gate = load_gate(guards)
    session = open_session(
        "claude-code",
        store=Store(store),
        gate=gate,
        id=_text(event, "session_id"),
        role=role,
        context=lambda: {key: event[key] for key in _CONTEXT if key in event},
        external=True,
    )
    try:
        return handler(session, event)
    finally:
        release_session(session)


def _prompt(session: LiveSession, event: Json) -> None:
    with session.trail as events:
        outcomes.close_unreported(session, of_sub_agents=False)
        events.message({"role": "user", "content": as_text(event.get("prompt", ""))})


def _before_tool(session: LiveSession, event: Json) -> Json | None:
    tool = _text(event, "tool_name")
    proposal = Proposal(tool, _arguments(session, tool, event), event.get("tool_use_id"))
    scope = Scope(session, outcomes.starter_of(session, event.get("agent_id")))
    try:
        call, earlier = complete(admit(scope, BLOCKING, proposal))
    except ApprovalRequired as blocked:
        return permission("ask", printable(f"tracekit: {blocked.reason}"))
    except Denied as denied:
        return permission("deny", as_text(denied.refusal()))
    if earlier is not None and session.enforcing:
        return permission("deny", f"This call has run already, as {call.event_id}.")
    return None


def _arguments(session: LiveSession, tool: str, event: Json) -> Any:
    """The tool's input, where a relative path is put after the folder that the agent is in."""
    arguments, cwd, settings = event.get("tool_input"), event.get("cwd"), session.settings(tool)
    if settings is None or not isinstance(arguments, dict) or not isinstance(cwd, str):
        return arguments

    def placed(path: Any) -> Any:
        if isinstance(path, list):
            return [placed(each) for each in path]
        relative = isinstance(path, str) and not path.startswith("~")
        return os.path.join(cwd, path) if relative else path  # noqa: PTH118

    return {k: placed(value) if k in settings.paths else value for k, value in arguments.items()}


def _after_tool(session: LiveSession, event: Json) -> Json | None:
    response = event.get("tool_response")
    attempt = Attempt(response)
    if event["hook_event_name"] == "PostToolUseFailure":
        error = as_text(event.get("error", ""))
        attempt = Attempt(error, KeyboardInterrupt() if event.get("is_interrupt") else ToolFailed())
    tool, call_id = _text(event, "tool_name"), event.get("tool_use_id")
    with session.trail as events:
        call = outcomes.find_call(session, tool, call_id)
        if call is None:  # the hook was set up while this call ran, so it is on record as ungated
            call = events.call(tool, event.get("tool_input"), call_id=call_id)
        outcomes.note_run(session, call)
    took = event.get("duration_ms")
    duration_ms = float(took) if isinstance(took, int | float) else None
    try:
        complete(finish(session, BLOCKING, call, attempt, duration_ms=duration_ms))
    except Denied as denied:
        reply: Json = {"decision": "block", "reason": as_text(denied.refusal())}
        if attempt.error is None:
            replaced = {"hookEventName": "PostToolUse", "updatedToolOutput": _blanked(response)}
            reply["hookSpecificOutput"] = replaced
        return reply
    return None


def _blanked(value: Any) -> Any:
    """A result without its words. Claude Code ignores a replacement that has another shape."""
    if isinstance(value, dict):
        return {k: item if k in ("type", "mode") else _blanked(item) for k, item in value.items()}
    if isinstance(value, list):
        return [_blanked(item) for item in value]
    return "[withheld]" if isinstance(value, str) and value else value


def _refused(session: LiveSession, event: Json) -> None:
    with session.trail:
        call = outcomes.find_call(session, _text(event, "tool_name"), event.get("tool_use_id"))
        if call is not None:
            outcomes.note_refusal(session, call, as_text(event.get("reason", "")))
        session.settle()


def _stop(session: LiveSession, event: Json) -> Json | None:
    with session.trail:
        outcomes.close_unreported(session, of_sub_agents=False)
    try:
        if answer := event.get("last_assistant_message"):
            complete(send_answer(session, BLOCKING, as_text(answer), final=True))
    except Denied as denied:
        reason = printable(f"tracekit refused this answer: {denied.reason}")
        # The model gets one turn to put it right, as it could otherwise be sent round for ever.
        if event.get("stop_hook_active"):
            return {"systemMessage": reason}
        return {"decision": "block", "reason": reason}
    return None


def _end(session: LiveSession, event: Json) -> None:
    with session.trail:
        outcomes.close_unreported(session, of_sub_agents=True)
    close_session(session)


def _text(event: Json, key: str) -> str:
    value = event.get(key)
    if not isinstance(value, str) or not value:
        raise TracekitError(f'The event on standard input has no "{key}".')
    return value


HANDLERS: dict[str, Callable[[LiveSession, Json], Json | None]] = {
    "UserPromptSubmit": _prompt,
    "PreToolUse": _before_tool,
    "PostToolUse": _after_tool,
    "PostToolUseFailure": _after_tool,
    "PermissionDenied": _refused,
    "Stop": _stop,
    "SessionEnd": _end,
}
