"""Sends a `ToolNode`'s call through the door."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage, convert_to_messages
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command

from tracekit.errors import ApprovalRequired, Denied
from tracekit.events.encoding import as_text, snapshot
from tracekit.harness.door import Proposal, ToolFailed, Work
from tracekit.integrations import gating
from tracekit.integrations.content import split_content, unwrapped, with_content
from tracekit.integrations.langchain.graphs import GraphRun
from tracekit.integrations.langchain.pausing import pause_until_answered
from tracekit.integrations.validation import is_invalid, validated

_POLL_S = 0.01

RUNNING_CALL_ID: ContextVar[str | None] = ContextVar("tracekit_tool_call_id", default=None)
"""The model's id for the gated call that runs here. An approved one can be on record by another."""


class _Reported(ToolFailed):
    """A failure that came as a tool message."""

    def __init__(self, message: ToolMessage) -> None:
        super().__init__(as_text(unwrapped(message.content)))
        self.message = message


class GatedCall:
    """One call. If it is escalated, the graph pauses and the call is then proposed again."""

    def __init__(self, run: GraphRun, request: ToolCallRequest) -> None:
        place = request.runtime.execution_info
        self._run, self._request = run, request
        self._node = run.node(place.task_id if place else None)
        self._waiting: str | None = None
        self._result: Any = None

    def run(self, handler: Callable[..., Any]) -> Any:
        work = self._work(lambda: _succeeded(handler(self._request)))
        while True:
            with self._attempt():
                self._result = self._run.door.run(self._proposal(), work)
            if self._waiting is None:
                self._run.answer(self._direct_answer())
                return self._shown()
            # An interrupt would cut off the node's other calls, and resuming would repeat them.
            time.sleep(_POLL_S)
            while self._node.running:
                time.sleep(_POLL_S)
            self._pause(self._waiting)

    async def arun(self, handler: Callable[..., Any]) -> Any:
        async def body() -> Any:
            return _succeeded(await handler(self._request))

        while True:
            with self._attempt():
                self._result = await self._run.door.arun(self._proposal(), self._work(body))
            if self._waiting is None:
                await self._run.aanswer(self._direct_answer())
                return self._shown()
            await asyncio.sleep(_POLL_S)
            while self._node.running:
                await asyncio.sleep(_POLL_S)
            await asyncio.to_thread(self._pause, self._waiting)

    def _pause(self, event_id: str) -> None:
        with self._node.pausing:
            pause_until_answered(self._run.door, event_id)

    @contextmanager
    def _attempt(self) -> Iterator[None]:
        """Leaves a failure or a denial as the result, and an escalation as what is waited for."""
        waited, self._waiting = self._waiting, None
        self._node.running.add(self)
        token = RUNNING_CALL_ID.set(self._request.tool_call["id"])
        try:
            with self._run.entered():
                yield
        except _Reported as failure:
            self._result = failure.message
        except ToolFailed as recorded:
            self._result = self._message(str(recorded), "error")
        except Denied as denied:
            self._result = self._message(gating.refusal(denied), "error")
        except ApprovalRequired as blocked:
            if blocked.event_id == waited:  # it waits in a store that is not this session's
                raise
            self._waiting = blocked.event_id
        finally:
            RUNNING_CALL_ID.reset(token)
            self._node.running.discard(self)

    def _proposal(self) -> Proposal:
        call, tool = self._request.tool_call, self._request.tool
        if tool is None:  # another middleware may yet supply it
            return Proposal(call["name"], call["args"], call_id=call["id"], is_invalid=True)
        # With both, only the one that is decorated would keep to the sandbox.
        functions = [f for kind in ("func", "coroutine") if (f := getattr(tool, kind, None))]
        schema, injected = tool.args_schema, _injected(tool)
        arguments = validated(schema, call["args"], injected=injected)
        return Proposal(
            tool.name,
            arguments,
            call_id=call["id"],
            definition=convert_to_openai_tool(tool),
            function=functions[0] if len(functions) == 1 else None,
            is_invalid=arguments is call["args"]
            and is_invalid(schema, arguments, injected=injected),
        )

    def _work(self, body: Callable[[], Any]) -> Work:
        return Work(body, view=_recorded, pauses=(GraphBubbleUp,), restore=self._restored)

    def _restored(self, recorded: Any) -> ToolMessage:
        parts = [as_text(part) for part in split_content(recorded) if part is not None]
        return self._message("\n".join(parts) or as_text(recorded), "success")

    def _message(self, text: str, status: str) -> ToolMessage:
        call = self._request.tool_call
        return ToolMessage(text, name=call["name"], tool_call_id=call["id"], status=status)

    def _shown(self) -> Any:
        result = self._result
        if isinstance(result, ToolMessage) and isinstance(result.content, str):
            shown = gating.shown(self._run.door, result.content)
            return result.model_copy(update={"content": shown})
        return result

    def _direct_answer(self) -> str:
        """A hand-built graph has no hook at its end, so a `return_direct` result is gated here."""
        tool, outer = self._request.tool, self._run.outer
        is_answer = tool is not None and tool.return_direct and outer is not None and outer.watched
        return (
            str(self._shown().text) if is_answer and isinstance(self._result, ToolMessage) else ""
        )


def _injected(tool: BaseTool) -> set[str]:
    """The parameters that the graph fills in, such as its state."""
    declared = getattr(tool.args_schema, "model_fields", {})
    return declared.keys() - getattr(tool.tool_call_schema, "model_fields", declared).keys()


def _succeeded(value: Any) -> Any:
    if isinstance(value, ToolMessage) and value.status == "error":
        raise _Reported(value)
    return value


def _recorded(value: Any) -> Any:
    """All that the model will read. A `Command` can add other messages beside the result."""
    parts = value if isinstance(value, list) else [value]
    messages = [message for part in parts for message in _messages(part)]
    result = next((message for message in messages if isinstance(message, ToolMessage)), None)
    if result is None:
        return value
    beside = [as_text(unwrapped(m.content)) for m in messages if m is not result and m.content]
    content = unwrapped(snapshot(result.content))
    return with_content(content, "\n".join(beside)) if beside else content


def _messages(part: Any) -> list[BaseMessage]:
    if not isinstance(part, Command):
        return [part] if isinstance(part, BaseMessage) else []
    added = part.update.get("messages") if isinstance(part.update, dict) else None
    return convert_to_messages(added if isinstance(added, list) else [added] if added else [])
