"""Takes in how the application answered the calls that a run had handed to it."""

from collections.abc import Sequence

from pydantic_ai import CallDeferred, ToolReturn
from pydantic_ai.messages import ModelMessage, ModelRequest, ToolReturnPart, UserPromptPart

from tracekit.errors import Denied
from tracekit.events.encoding import as_text
from tracekit.harness.door import Call, Door, ToolFailed
from tracekit.integrations import gating
from tracekit.integrations.pydantic_ai.messages import UserPrompts
from tracekit.integrations.pydantic_ai.toolset import FRAMEWORK, recorded


async def take_answers(door: Door, messages: Sequence[ModelMessage], prompts: UserPrompts) -> None:
    """Record the rejections and results since the last reply, before the model reads them.

    They come with a resumed run or from a handler within one, and only the history shows both.
    """
    for request in reversed(messages):
        if not isinstance(request, ModelRequest):
            return
        for part in [part for part in request.parts if isinstance(part, ToolReturnPart)]:
            if part.outcome == "denied":
                approver = gating.approver_name(part.answered_by, FRAMEWORK)
                door.reject(part.tool_call_id, by=approver, reason=as_text(part.content))
            elif (call := door.find_call(part.tool_call_id)) is not None and _is_deferred(call):
                await _finish(call, part, request, prompts)


def _is_deferred(call: Call) -> bool:
    return call.status == "cancelled" and call.result == CallDeferred.__name__


async def _finish(
    call: Call, part: ToolReturnPart, request: ModelRequest, prompts: UserPrompts
) -> None:
    # Nothing says which call a piece of content came with, so each result is judged with all.
    beside = [p for p in request.parts if isinstance(p, UserPromptPart) and p not in prompts]
    content = "\n".join(as_text(each.content) for each in beside)
    error = None if part.outcome == "success" else ToolFailed()
    try:
        await call.afinish(recorded(ToolReturn(part.content, content=content)), error=error)
    except Denied as denied:
        part.content = denied.refusal()
        request.parts = [each for each in request.parts if all(each is not p for p in beside)]
