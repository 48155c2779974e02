"""Serves clients by streamable HTTP, in both generations of the protocol."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import uvicorn
from mcp.client.streamable_http import MCP_SESSION_ID
from mcp.shared import inbound
from mcp.types import (
    INVALID_REQUEST,
    PROTOCOL_VERSION_META_KEY,
    JSONRPCError,
    JSONRPCMessage,
    JSONRPCRequest,
    jsonrpc_message_adapter,
)
from pydantic import ValidationError
from sse_starlette import EventSourceResponse
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tracekit.errors import TracekitError
from tracekit.harness.door import Door
from tracekit.integrations.listening import check_sender, listening, read_body
from tracekit.integrations.mcp.http_clients import HttpClient, Stream
from tracekit.integrations.mcp.proxy import connect
from tracekit.integrations.mcp.server import meta_of
from tracekit.integrations.mcp.surrogates import mended
from tracekit.integrations.mcp.target import Upstream
from tracekit.text import printable

MAX_CONNECTIONS = 100
"""Each can have a server process of its own."""
IDLE_S = 3600
"""The least time that an MCP session lasts with no request and no open stream."""

_SHARED = ""
"""The key of the one connection for all requests that have no MCP session."""
_PLAIN_REPLY_S = 1
"""An answer that takes longer goes out as a stream, which notices a client that leaves."""
_log = logging.getLogger("tracekit.mcp")

OpenSession = Callable[[str | None], Door]
"""Opens a new session, or the one with this id."""


def serve(
    target: Upstream,
    open_session: OpenSession,
    *,
    host: str,
    port: int,
    token: str | None,
    on_ready: Callable[[str], None],
) -> None:
    """Serve until interrupted. `on_ready` gets the URL once it can be connected to."""
    with listening(host, port, token) as (listener, url):
        app = application(target, open_session, token)
        config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1)
        on_ready(f"{url}/mcp")
        uvicorn.Server(config).run([listener])


def application(target: Upstream, open_session: OpenSession, token: str | None) -> Starlette:
    connections = _Connections(target, open_session)

    async def endpoint(request: Request) -> Response:
        check_sender(request, token)
        if request.method == "POST":
            return await _post(connections, request)
        if MCP_SESSION_ID not in request.headers:
            raise HTTPException(405, "Without a session, send POST.", {"Allow": "POST"})
        client = connections.find(request.headers[MCP_SESSION_ID])
        if request.method != "DELETE":
            return _events(client, client.listen(), [])
        client.left.set()
        return Response()

    return Starlette(
        routes=[Route("/mcp", endpoint, methods=["POST", "GET", "DELETE"])],
        lifespan=connections.lifespan,
        exception_handlers={HTTPException: _refusal, TracekitError: _refusal},
    )


class _Connections:
    """Each MCP session has its own session in the store and its own connection to the server."""

    def __init__(self, target: Upstream, open_session: OpenSession) -> None:
        self._target, self._open_session = target, open_session
        self._clients: dict[str, HttpClient] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._shared_session_id: str | None = None

    @asynccontextmanager
    async def lifespan(self, app: Starlette) -> AsyncIterator[None]:
        yield
        for client in self._clients.values():
            client.left.set()
        await asyncio.gather(*self._tasks)

    def find(self, key: str) -> HttpClient:
        client = self._clients.get(key) if key != _SHARED else None
        if client is None or client.left.is_set():
            raise HTTPException(404, "Session not found. Send initialize to begin another.")
        return client

    def shared(self) -> HttpClient:
        return self._clients.get(_SHARED) or self.open(_SHARED)

    def open(self, key: str) -> HttpClient:
        if len(self._clients) >= MAX_CONNECTIONS:
            raise HTTPException(503, f"{MAX_CONNECTIONS} sessions are open, which is the limit.")
        # The shared session outlasts a server that leaves, so its guards keep their history.
        door = self._open_session(self._shared_session_id if key == _SHARED else None)
        if key == _SHARED:
            self._shared_session_id = door.id
        client = self._clients[key] = HttpClient(shared=key == _SHARED)
        task = asyncio.create_task(self._relay(key, client, door))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return client

    async def _relay(self, key: str, client: HttpClient, door: Door) -> None:
        expiry = asyncio.create_task(client.leave_when_idle(IDLE_S))
        try:
            await connect(client, self._target, door)
        except Exception as error:  # the other connections carry on
            _log.error(printable(f"{door.id}: {error}"))
        finally:
            expiry.cancel()
            del self._clients[key]
            client.close()


async def _post(connections: _Connections, request: Request) -> Response:
    try:
        message = jsonrpc_message_adapter.validate_json(mended(await read_body(request)))
    except ValidationError:
        raise HTTPException(400, "The body is not one JSON-RPC message.") from None
    key = request.headers.get(MCP_SESSION_ID)
    if not isinstance(message, JSONRPCRequest):
        if key is not None:
            connections.find(key).tell(message)
        return Response(status_code=202)
    if key is not None:
        return await _answer(connections.find(key), message)
    if message.method == "initialize":
        key = secrets.token_hex(16)
        response = await _answer(connections.open(key), message)
        response.headers[MCP_SESSION_ID] = key
        return response
    if PROTOCOL_VERSION_META_KEY not in meta_of(message.params):
        raise HTTPException(400, f"Send initialize first, and then its {MCP_SESSION_ID} header.")
    # Gateways route by headers that repeat the body, so the two must agree.
    route = inbound.classify_inbound_request(message.model_dump(), headers=request.headers)
    if isinstance(route, inbound.InboundLadderRejection):
        error = {"code": route.code, "message": route.message, "data": route.data}
        return JSONResponse({"jsonrpc": "2.0", "id": message.id, "error": error}, 400)
    return await _answer(connections.shared(), message)


async def _answer(client: HttpClient, request: JSONRPCRequest) -> Response:
    stream, first = client.ask(request), None
    with suppress(TimeoutError):
        async with asyncio.timeout(_PLAIN_REPLY_S):
            first = await stream.messages.get()
            if first is None:  # it was cancelled
                return Response(status_code=202)
    if first is None or hasattr(first, "method"):
        return _events(client, stream, [] if first is None else [first])
    # In the 2026 protocol, some errors have an HTTP status of their own.
    status = 200
    if isinstance(first, JSONRPCError) and PROTOCOL_VERSION_META_KEY in meta_of(request.params):
        status = inbound.ERROR_CODE_HTTP_STATUS.get(first.error.code, status)
    return Response(_as_json(first), status, media_type="application/json")


def _events(client: HttpClient, stream: Stream, taken: list[JSONRPCMessage]) -> Response:
    async def events() -> AsyncIterator[dict[str, str]]:
        while message := taken.pop() if taken else await stream.messages.get():
            yield {"event": "message", "data": _as_json(message)}

    async def hang_up() -> None:
        client.hang_up(stream)

    return EventSourceResponse(events(), background=BackgroundTask(hang_up))


def _as_json(message: JSONRPCMessage) -> str:
    return message.model_dump_json(by_alias=True, exclude_unset=True)


def _refusal(request: Request, error: Exception) -> Response:
    refusal = error if isinstance(error, HTTPException) else HTTPException(500, str(error))
    said = {"code": INVALID_REQUEST, "message": refusal.detail}
    body = {"jsonrpc": "2.0", "id": None, "error": said}
    return JSONResponse(body, refusal.status_code, refusal.headers)
