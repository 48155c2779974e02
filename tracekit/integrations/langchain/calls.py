"""Sends a `ToolNode`'s call down the harness's path, and pauses the graph for an approval."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command, interrupt

from tracekit.errors import ApprovalRequired, Denied, TracekitError
from tracekit.events.encoding import as_text
from tracekit.harness.approvals import Approval, find_approval
from tracekit.harness.execution import ToolFailed, Work, perform
from tracekit.harness.live import LiveSession
from tracekit.harness.proposal import Proposal
from tracekit.harness.runtime import BLOCKING, Runtime
from tracekit.integrations import gating
from tracekit.integrations.langchain.graphs import GraphRun

_POLL_S = 0.01


class _Reported(ToolFailed):
    """A failure that came as a tool message."""

    def __init__(self, message: ToolMessage) -> None:
        super().__init__(as_text(message.content))
        self.message = message


async def call_tool(
    run: GraphRun, runtime: Runtime, request: ToolCallRequest, handler: Callable[..., Any]
) -> Any:
    place = request.runtime.execution_info
    node, this = run.node(place.task_id if place else None), object()
    event_id = None
    while True:
        node.running.add(this)
        try:
            with run.entered():
                return await _perform(run, runtime, request, handler)
        except ApprovalRequired as blocked:
            if blocked.event_id == event_id:  # it waits in a store that is not this session's
                raise
            event_id = blocked.event_id
        finally:
            node.running.discard(this)
        # An interrupt would cut off the node's other calls, and the resumed node would repeat them.
        await runtime.sleep(_POLL_S)
        while node.running:
            await runtime.sleep(_POLL_S)
        with node.pausing:
            while approval := _pending(run.session, event_id):
                _take_answer(run.session, approval, _pause(approval))


async def _perform(
    run: GraphRun, runtime: Runtime, request: ToolCallRequest, handler: Callable[..., Any]
) -> Any:
    async def arun() -> Any:
        return _succeeded(await handler(request))

    body = (lambda: _succeeded(handler(request))) if runtime is BLOCKING else arun
    work = Work(body, view=_view, pauses=(GraphBubbleUp,))
    try:
        value = (await perform(run.scope, runtime, _proposal(request), work)).unwrap()
    except _Reported as failure:
        value = failure.message
    except ToolFailed as earlier:
        return _message(request, str(earlier), "error")
    except Denied as denied:
        return _message(request, gating.refusal(denied), "error")
    if isinstance(value, ToolMessage) and isinstance(value.content, str):
        return value.model_copy(update={"content": gating.shown(run.scope, value.content)})
    if _is_update(value):
        return value
    return _message(request, gating.shown(run.scope, as_text(value)), "success")  # it ran before


def _proposal(request: ToolCallRequest) -> Proposal:
    call, tool = request.tool_call, request.tool
    if tool is None:  # another middleware may yet supply it
        return Proposal(call["name"], call["args"], call["id"])
    # With both, only the one that is decorated would keep to the sandbox.
    functions = [f for f in (getattr(tool, "func", None), getattr(tool, "coroutine", None)) if f]
    function = functions[0] if len(functions) == 1 else None
    return gating.propose(convert_to_openai_tool(tool), call["args"], call["id"], function)


def _succeeded(value: Any) -> Any:
    if isinstance(value, ToolMessage) and value.status == "error":
        raise _Reported(value)
    return value


def _is_update(value: Any) -> bool:
    parts = value if isinstance(value, list) else [value]
    return any(isinstance(part, ToolMessage | Command) for part in parts)


def _view(value: Any) -> Any:
    """What the model will read, which a `Command` has among its updates."""
    if isinstance(value, Command) and isinstance(value.update, dict):
        messages = value.update.get("messages") or ()
        value = next((m for m in messages if isinstance(m, ToolMessage)), value)
    return value.content if isinstance(value, ToolMessage) else value


def _message(request: ToolCallRequest, text: str, status: str) -> ToolMessage:
    call = request.tool_call
    return ToolMessage(text, name=call["name"], tool_call_id=call["id"], status=status)


def _pending(session: LiveSession, event_id: str) -> Approval | None:
    with suppress(TracekitError):
        return find_approval(session.trail.store, event_id)
    return None


def _pause(approval: Approval) -> Any:
    fields = ("event_id", "tool", "arguments", "rule", "reason")
    this = {"const": approval.event_id}
    text = {"type": "string"}
    schema = {
        "type": "object",
        "properties": {"approve": this, "reject": this, "by": text, "reason": text},
        "oneOf": [{"required": ["approve"]}, {"required": ["reject"]}],
    }
    return interrupt({key: getattr(approval, key) for key in fields}, response_schema=schema)


def _take_answer(session: LiveSession, asked: Approval, answer: Any) -> None:
    """Record the value that a graph was resumed with.

    It must name its request. LangGraph hands values out by position, so one that did not could go
    to another call of the node, or to the same call with other arguments.
    """
    if not isinstance(answer, dict):
        return
    event_id = str(answer.get("reject") or answer.get("approve"))
    ours = event_id == asked.event_id or event_id.rpartition(":")[0] == session.id
    if ours and (approval := _pending(session, event_id)):
        give = approval.reject if answer.get("reject") else approval.approve
        give(gating.approver_name(answer.get("by"), "LangGraph"), str(answer.get("reason", "")))
