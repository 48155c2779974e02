"""`UserPromptSubmit`, which also delivers text that no person typed."""

import re

from tracekit.errors import Denied
from tracekit.events.encoding import as_text
from tracekit.harness.door import Door
from tracekit.integrations.claude_code.outcomes import calls_with_id, close_unreported
from tracekit.integrations.claude_code.process import Json
from tracekit.text import printable

_DELIVERY = re.compile(
    r"^[ \t]*(?:<(?:task-notification|channel|[a-z]+(?:-[a-z]+)?-message)[\s>]"
    r"|Another Claude session sent a message:)",
    re.MULTILINE,
)
"""The start of a background task's report, or of a message from another agent or an MCP server."""
_REPORTED_CALL = re.compile(r"<tool-use-id>([^<]+)</tool-use-id>")
_SCHEDULERS = ("ScheduleWakeup", "CronCreate")
"""The tools by which the model has a prompt of its own submitted later."""


def take_prompt(door: Door, event: Json) -> Json | None:
    prompt = as_text(event.get("prompt", ""))
    # A report can hold a closing tag of its own, so nothing after its start counts as typed.
    start = delivery.start() if (delivery := _DELIVERY.search(prompt)) else len(prompt)
    typed, delivered = prompt[:start], prompt[start:]
    if "agent_id" in event or _was_scheduled(door, prompt):
        typed, delivered = "", prompt
    if typed.strip() or not delivered:
        close_unreported(door, event, of_sub_agents=False)
        door.message(typed, author="user")
    if not delivered:
        return None
    try:
        _finish_background_calls(door, delivered)
    except Denied as denied:
        return {"decision": "block", "reason": printable(f"tracekit: {denied.reason}")}
    door.message(delivered, author="agent")
    return None


def _was_scheduled(door: Door, prompt: str) -> bool:
    scheduled = (call.arguments for call in door.calls() if call.tool in _SCHEDULERS)
    prompts = (each.get("prompt") for each in scheduled if isinstance(each, dict))
    return any(isinstance(each, str) and each.strip() == prompt.strip() for each in prompts)


def _finish_background_calls(door: Door, report: str) -> None:
    """A report is a further result of the call that started the task, and is verified as one."""
    for call_id in dict.fromkeys(_REPORTED_CALL.findall(report)):
        for call in calls_with_id(door, call_id):
            first = call.result if isinstance(call.result, dict) else {}
            # Or a report could name a call that failed, and have it counted as a success.
            if call.status in ("ok", "withheld", "running"):
                call.finish({**first, "notification": report}, again=True)
