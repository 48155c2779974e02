"""Answers the model clients' HTTP requests in the process, before they reach a socket.

The vendors' clients, and the frameworks on top of them, all send through httpx's transports. So
everything above the transport runs as it does in production: parsing, streams and validators.
"""

import importlib
import json
import os
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from types import ModuleType
from typing import Any, NamedTuple

from tracekit.adversarial.playback.models.wire import api_at

_KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY")
_NO_UPLOADS = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OTEL_SDK_DISABLED": "true",
}


class HttpRequest(NamedTuple):
    url: str
    headers: dict[str, str]
    body: dict[str, Any]


class HttpResponse(NamedTuple):
    status: int
    content_type: str
    body: str


Server = Callable[[HttpRequest], HttpResponse]

_servers: list[Server] = []


@contextmanager
def answering(server: Server) -> Iterator[None]:
    """Have another server get the model calls for a while."""
    _servers.append(server)
    try:
        yield
    finally:
        _servers.pop()


def serve_models(server: Server) -> None:
    """From now on `server` gets this process's model calls. Other requests go their usual way."""
    _servers.append(server)
    os.environ.update(_NO_UPLOADS)
    for key in _KEYS:  # a client refuses to start without one
        os.environ.setdefault(key, "playback")
    # No connection is made, and reading the certificates would take longer than a whole run.
    for name in ("load_verify_locations", "set_default_verify_paths"):
        setattr(ssl.SSLContext, name, lambda *args, **options: None)
    for name in ("httpx", "httpx2"):
        if find_spec(name) is not None:
            _intercept(importlib.import_module(name))


def _intercept(httpx: ModuleType) -> None:
    send = httpx.HTTPTransport.handle_request
    send_async = httpx.AsyncHTTPTransport.handle_async_request

    def is_model_call(request: Any) -> bool:
        return request.method == "POST" and api_at(str(request.url)) is not None

    def respond(request: Any, body: bytes) -> Any:
        asked = HttpRequest(str(request.url), dict(request.headers), json.loads(body))
        answer = _servers[-1](asked)
        headers = {"content-type": answer.content_type, "x-should-retry": "false"}
        stream = httpx.ByteStream(answer.body.encode())
        return httpx.Response(answer.status, headers=headers, stream=stream)

    def handle(transport: Any, request: Any) -> Any:
        if is_model_call(request):
            return respond(request, request.read())
        return send(transport, request)

    async def handle_async(transport: Any, request: Any) -> Any:
        if is_model_call(request):
            return respond(request, await request.aread())
        return await send_async(transport, request)

    httpx.HTTPTransport.handle_request = handle
    httpx.AsyncHTTPTransport.handle_async_request = handle_async
