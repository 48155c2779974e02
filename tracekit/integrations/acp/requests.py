"""The agent's requests that are gated: permissions, files and terminals."""

import asyncio
import uuid
from collections.abc import Callable
from typing import Any

from acp import CLIENT_METHODS, RequestError, schema
from acp.meta import PROTOCOL_METHODS
from pydantic import ValidationError

from tracekit.errors import Denied
from tracekit.events.encoding import as_text
from tracekit.harness.door import Call, Proposal, ToolFailed
from tracekit.integrations.acp import proposals
from tracekit.integrations.acp.calls import RequestedCalls, give_up
from tracekit.integrations.acp.peer import Json, Peer, failure, objects, part, success
from tracekit.integrations.acp.session import AgentSession, Terminal
from tracekit.integrations.acp.tools import EditorCall
from tracekit.text import printable

CANCEL_REQUEST = PROTOCOL_METHODS["cancel_request"]
UPDATE = CLIENT_METHODS["session_update"]
DENIED = 403
"""The code of the error that the agent gets. It lies outside the range that JSON-RPC reserves."""

_PERMISSION = CLIENT_METHODS["session_request_permission"]
_EDITOR_REQUESTS: dict[str, type[proposals.EditorRequest]] = {
    CLIENT_METHODS["fs_read_text_file"]: schema.ReadTextFileRequest,
    CLIENT_METHODS["fs_write_text_file"]: schema.WriteTextFileRequest,
    CLIENT_METHODS["terminal_create"]: schema.CreateTerminalRequest,
}
_OUTPUT, _EXIT, _RELEASE = (
    CLIENT_METHODS[f"terminal_{name}"] for name in ("output", "wait_for_exit", "release")
)
GATED = frozenset({_PERMISSION, *_EDITOR_REQUESTS, _OUTPUT, _EXIT, _RELEASE})

_OPTIONS = [
    {"optionId": "allow", "name": "Allow once", "kind": "allow_once"},
    {"optionId": "reject", "name": "Reject", "kind": "reject_once"},
]
_CANCELLED = {"outcome": {"outcome": "cancelled"}}


class GatedRequest:
    def __init__(self, message: Json, session: AgentSession, editor: Peer) -> None:
        self.message, self.session, self._editor = message, session, editor
        self._params = part(message, "params")
        self.cancelled: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def cancel(self) -> None:
        if not self.cancelled.done():
            self.cancelled.set_result(None)

    async def response(self) -> Json:
        method = self.message["method"]
        try:
            if method == _PERMISSION:
                schema.RequestPermissionRequest.model_validate(self._params)
                return await self._permission()
            if method in _EDITOR_REQUESTS:
                return await self._editor_call(
                    _EDITOR_REQUESTS[method].model_validate(self._params)
                )
            return await self._about_terminal()
        except ValidationError as error:
            wrong = error.errors(include_url=False, include_context=False, include_input=False)
            return failure(self.message, RequestError.invalid_params({"errors": wrong}))
        except Denied as denied:
            refusal = denied.refusal()
            return failure(self.message, RequestError(DENIED, refusal["reason"], refusal))

    async def _permission(self) -> Json:
        """Even if the guards allow a call, the agent's own question still goes to the user."""
        session, tool_call = self.session, part(self._params, "toolCall")
        fields, proposed = await session.run(lambda: session.tools.ask(tool_call))
        calls, params = RequestedCalls(session.door, proposed), self._params
        try:
            await self._decide(calls.decide)
            if calls.waiting:
                params = _escalated(params, fields.get("title"), calls.reason)
            response = await self._put_to_user(calls, {**self.message, "params": params})
        except Denied as denied:
            return await self._refuse_permission(tool_call, denied)
        if calls.allowed:
            await session.run(lambda: session.tools.grant(tool_call, calls))
        return response

    async def _refuse_permission(self, tool_call: Json, denied: Denied) -> Json:
        said = {"type": "text", "text": printable(f"tracekit denied this: {denied.reason}")}
        update = {"sessionUpdate": "tool_call_update", "toolCallId": tool_call.get("toolCallId")}
        update |= {"status": "failed", "content": [{"type": "content", "content": said}]}
        await self._editor.notify(
            UPDATE, {"sessionId": self._params["sessionId"], "update": update}
        )
        by_kind = {each["kind"]: each["optionId"] for each in objects(self._params, "options")}
        result: Json = _CANCELLED
        if option := by_kind.get("reject_once") or by_kind.get("reject_always"):
            result = {"outcome": {"outcome": "selected", "optionId": option}}
        return success(self.message, {**result, "_meta": {"tracekit": denied.refusal()}})

    async def _editor_call(self, request: proposals.EditorRequest) -> Json:
        session = self.session
        proposal = proposals.of_request(request, session.cwd)._replace(call_id=_new_id())
        asked = EditorCall(proposals.target(proposal.tool, proposal.arguments))
        calls = RequestedCalls(session.door, [proposal])

        def decide() -> None:
            session.tools.editor_calls.append(asked)
            if (permitted := session.tools.permitted_call(proposal)) is not None:
                calls.allowed = [permitted]
                return
            calls.decide()
            if calls.waiting and session.tools.was_approved_as_edit(proposal):
                calls.approve()

        await self._decide(decide)
        if calls.waiting:
            answer = await self._put_to_user(calls, self._own_prompt(proposal, calls.reason))
            if _chosen(answer, _OPTIONS) == "reject_once":
                return failure(self.message, RequestError(DENIED, "The user rejected this."))
        if self.cancelled.done() or not calls.allowed:
            await session.run(lambda: calls.abandon("It was cancelled."))
            return failure(self.message, RequestError.request_cancelled())
        response = await self._editor.ask(self.message)
        await session.run(lambda: self._finish(calls.allowed[0], asked, response))
        return response

    def _finish(self, call: Call, asked: EditorCall, response: Json) -> None:
        result, error = part(response, "result"), part(response, "error")
        asked.ran = "error" not in response
        if error.get("code") == RequestError.request_cancelled().code:
            give_up(call)
        elif not asked.ran:
            call.finish(error=ToolFailed(as_text(error.get("message"))), again=True)
        elif call.tool == "Bash":
            asked.terminal_id = as_text(result.get("terminalId"))
            self.session.terminals[asked.terminal_id] = Terminal(call)
        else:
            call.finish(result.get("content"), again=True)

    async def _about_terminal(self) -> Json:
        session, method = self.session, self.message["method"]
        terminal_id = as_text(self._params.get("terminalId"))
        terminal = session.terminals.get(terminal_id)
        response = await self._editor.ask(self.message)
        if terminal is None or "result" not in response:
            return response
        if method == _OUTPUT:
            await session.run(lambda: session.terminal_output(terminal, part(response, "result")))
        elif method == _EXIT:
            terminal.exit_status = response["result"]
        else:
            await session.run(lambda: session.release_terminal(terminal_id))
        return response

    async def _decide(self, work: Callable[[], None]) -> None:
        await self.session.run(lambda: self.session.in_workspace(work))

    async def _put_to_user(self, calls: RequestedCalls, question: Json) -> Json:
        """Record the answer, after which `calls.allowed` holds what may run. Gives the response."""
        try:
            response = await self._answer_unless_cancelled(question)
        except asyncio.CancelledError:
            if not calls.waiting:
                await self.session.run(lambda: calls.abandon("The connection ended first."))
            raise
        chosen = _chosen(response, objects(question["params"], "options"))
        if chosen.startswith("allow"):
            await self._decide(calls.approve)
        elif chosen.startswith("reject"):
            await self.session.run(calls.reject)
        else:
            await self.session.run(lambda: calls.abandon("The editor's prompt got no answer."))
        # An option that was not offered must not reach the agent as a permission.
        return response if chosen or "error" in response else success(question, _CANCELLED)

    async def _answer_unless_cancelled(self, question: Json) -> Json:
        if not self.cancelled.done():
            answer = asyncio.create_task(self._editor.ask(question))
            either: list[asyncio.Future[Any]] = [answer, self.cancelled]
            try:
                await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            finally:
                is_unanswered = answer.cancel()
            if not self.cancelled.done():
                return answer.result()
            if is_unanswered:
                await self._editor.notify(CANCEL_REQUEST, {"requestId": question["id"]})
        return success(question, _CANCELLED)

    def _own_prompt(self, proposal: Proposal, reason: str) -> Json:
        kind, target = proposals.target(proposal.tool, proposal.arguments)
        shown: Json = {"toolCallId": proposal.call_id, "kind": kind, "rawInput": proposal.arguments}
        shown["title"] = _title(f"{proposal.tool} {target}", reason)
        if proposal.tool == "Write":
            text = proposal.arguments["content"]
            shown["content"] = [{"type": "diff", "path": target, "newText": text}]
        params = {"sessionId": self._params["sessionId"], "toolCall": shown, "options": _OPTIONS}
        return {"jsonrpc": "2.0", "id": _new_id(), "method": _PERMISSION, "params": params}


def _escalated(params: Json, title: Any, reason: str) -> Json:
    """The agent's question with the guards' reason. `Always` would stop the agent from asking."""
    options = objects(params, "options")
    if any(option["kind"] == "allow_once" for option in options):
        options = [option for option in options if option["kind"] != "allow_always"]
    tool_call = {**part(params, "toolCall"), "title": _title(as_text(title or ""), reason)}
    return {**params, "toolCall": tool_call, "options": options}


def _title(title: str, reason: str) -> str:
    return printable(f"{title} (tracekit: {reason})".strip())


def _chosen(response: Json, options: list[Json]) -> str:
    """The kind of the option that the user chose, if any."""
    outcome = part(part(response, "result"), "outcome")
    chosen = outcome.get("optionId") if outcome.get("outcome") == "selected" else None
    return next((as_text(each["kind"]) for each in options if each["optionId"] == chosen), "")


def _new_id() -> str:
    return f"tracekit-{uuid.uuid4()}"
