"""Sends `tools/call` through the door."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from mcp.types import (
    CLIENT_CAPABILITIES_META_KEY,
    CONNECTION_CLOSED,
    ErrorData,
    JSONRPCRequest,
    RequestId,
)

from tracekit.errors import Blocked, OutcomeUnknown, StoreError, TracekitError
from tracekit.events.encoding import as_text
from tracekit.harness.door import Door, Proposal, ToolFailed, Work, describe_error, here
from tracekit.integrations.content import mcp_value
from tracekit.integrations.mcp import results
from tracekit.integrations.mcp.catalog import ToolCatalog, ToolVersion
from tracekit.integrations.mcp.server import RENEWED, Answer, Json, Server, meta_of

INPUT_WAIT_S = 3600
"""How long a call stays open for a client that was asked for input."""
MAX_PAGES = 1000

_FORWARDED = ("name", "arguments", "_meta", "inputResponses", "requestState")
_UNSENT = ("ConnectError", "ConnectTimeout")
"""How the SDK's message ends for a request that never reached the server."""
_TASKS = "io.modelcontextprotocol/tasks"

Reply = Callable[[RequestId, Answer], Awaitable[None]]


class ProxiedCall:
    """One call. In the 2026 protocol, a server that needs input makes it several requests."""

    def __init__(self, request: JSONRPCRequest) -> None:
        self.request_id: RequestId | None = request.id
        """The request that waits for an answer. There is none while the client has the turn."""
        self.params = request.params or {}
        self.answer: Answer | None = None
        self.continued = asyncio.Event()

    def take_up(self, request: JSONRPCRequest) -> bool:
        """Go on with this request, if it is this very call come back with the input."""
        params = request.params or {}
        if self.request_id is not None or not isinstance(self.answer, dict):
            return False
        same = all(
            as_text(params.get(key)) == as_text(self.params.get(key))
            for key in ("name", "arguments")
        )
        state = params.get("requestState")
        answers = state is not None or "inputResponses" in params
        if not (same and answers and state == self.answer.get("requestState")):
            return False
        self.request_id, self.params = request.id, params
        self.continued.set()
        return True


class Calls:
    def __init__(self, door: Door, server: Server, catalog: ToolCatalog, reply: Reply) -> None:
        self._door, self._server, self._catalog, self._reply = door, server, catalog, reply
        self._listing = asyncio.Lock()

    async def answer(self, exchange: ProxiedCall) -> Answer:
        """What to tell the client. A refusal is a tool error, so that the model can carry on."""
        tool, proposal = await self._propose(exchange.params)
        structured = tool is not None and "outputSchema" in tool.listed
        restore = partial(results.restored, structured=structured)
        work = Work(lambda: self._run(exchange, tool), view=mcp_value, restore=restore)
        try:
            answer: Answer = await self._door.arun(proposal, work)
        except Blocked as blocked:
            return results.refusal(blocked)
        except StoreError:
            raise
        except Exception as error:
            if exchange.answer is None or not isinstance(error, ToolFailed):
                return results.failure(describe_error(error))
            answer = exchange.answer  # the server's own words for the failure
        if isinstance(answer, ErrorData) or not self._door.guarded:
            return answer
        return results.within(answer, self._door.result_chars)

    async def _propose(self, params: Json) -> tuple[ToolVersion | None, Proposal]:
        name, arguments = as_text(params.get("name")), params.get("arguments", {})
        # The protocol's own SDK sends null for a call without arguments.
        proposal = Proposal(name, {} if arguments is None else arguments)
        tool, trouble = await self._find(name, params)
        if tool is None:
            # A server could take another spelling for a tool that the guards deny.
            refusal = trouble or f"The server lists no tool {name!r}."
            return None, proposal._replace(refusal=refusal if self._door.enforcing else None)
        hold = ("definition-changed", tool.change) if tool.change else None
        return tool, proposal._replace(definition=tool.listed, hold=hold)

    async def _find(self, name: str, params: Json) -> tuple[ToolVersion | None, str | None]:
        """The tool, and why the server's tools could not be listed, if that is so."""
        async with self._listing:
            trouble = None if name in self._catalog.tools else await self._list(meta_of(params))
        return self._catalog.tools.get(name), trouble

    async def _list(self, meta: Json) -> str | None:
        """Read the tools for a client that calls one unlisted. Gives the reason if that fails."""
        envelope = {key: value for key, value in meta.items() if key != "progressToken"}
        params: Json = {"_meta": envelope} if envelope else {}
        for _ in range(MAX_PAGES):
            page = await self._server.ask("tools/list", params)
            if isinstance(page, ErrorData):
                return f"The server's tools could not be listed: {page.message}"
            self._catalog.take(page.get("tools"))
            if not page.get("nextCursor"):
                return None
            params = {**params, "cursor": page["nextCursor"]}
        return f"The server's list of tools goes on past {MAX_PAGES} pages."

    async def _run(self, exchange: ProxiedCall, tool: ToolVersion | None) -> Json:
        if tool is not None and tool.change and self._door.enforcing:
            self._accept_approved(tool)
        while True:
            answer = exchange.answer = await self._ask(exchange.params, tool)
            if isinstance(answer, ErrorData):
                # With the connection lost, as after a time-out, the call may have had its effect.
                lost = answer.code == CONNECTION_CLOSED and not answer.message.endswith(_UNSENT)
                raise (OutcomeUnknown if lost else ToolFailed)(answer.message)
            if answer.get("resultType") != "input_required":
                break
            await self._await_input(exchange, answer)
        if answer.get("isError"):
            raise ToolFailed(as_text(mcp_value(answer)))
        return answer

    async def _ask(self, params: Json, tool: ToolVersion | None) -> Answer:
        """Send a call, and again if the server had lost the session and still has this tool."""
        schema = None if tool is None else tool.listed.get("inputSchema")
        answer = await self._server.ask("tools/call", _forwarded(params), schema)
        if answer != RENEWED:
            return answer
        if tool is not None:
            now, _ = await self._find(tool.listed["name"], params)
            if now is None or now.listed != tool.listed:
                raise TracekitError(
                    f"{RENEWED.message} The tool has changed since, and did not run."
                )
        return await self._server.ask("tools/call", _forwarded(params), schema)

    def _accept_approved(self, tool: ToolVersion) -> None:
        """A changed tool runs only once approved, and that accepts the version which was shown."""
        call = here().running_call
        if call is None or call.definition_seq != tool.seq:
            raise TracekitError(f"The approval is older than this change. {tool.change}")
        self._catalog.accept(tool)

    async def _await_input(self, exchange: ProxiedCall, question: Json) -> None:
        asker, exchange.request_id = exchange.request_id, None
        exchange.continued.clear()
        if asker is not None:
            await self._reply(asker, question)
        async with asyncio.timeout(INPUT_WAIT_S):
            await exchange.continued.wait()


def _forwarded(params: Json) -> Json:
    """The call without a wish to run as a task, whose result would come by a path with no gate."""
    forwarded = {key: params[key] for key in _FORWARDED if key in params}
    capabilities: Any = meta_of(forwarded).get(CLIENT_CAPABILITIES_META_KEY)
    if isinstance(capabilities, dict) and isinstance(capabilities.get("extensions"), dict):
        capabilities["extensions"].pop(_TASKS, None)
    return forwarded
