"""OTLP over HTTP, in protobuf and JSON."""

import hmac
import ipaddress
import json
import logging
import socket
import zlib
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import uvicorn
from google.protobuf import json_format
from google.protobuf.message import DecodeError
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from tracekit.errors import StoreError, TracekitError
from tracekit.events.encoding import clean_text
from tracekit.importers.documents import MAX_RECORD_VALUES
from tracekit.importers.fields import MISSHAPEN, BadRecord, cause_of
from tracekit.importers.spans.wire import ENVELOPES
from tracekit.integrations.otel.receiver import Receiver
from tracekit.store import Store
from tracekit.text import printable

MAX_BODY_BYTES = 32 * 2**20
"""As sent, and again once it is unpacked."""

_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
_SIGNALS: dict[str, tuple[Any, Any, str]] = {
    "/v1/traces": (traces.ExportTraceServiceRequest, traces.ExportTraceServiceResponse, "spans"),
    "/v1/logs": (logs.ExportLogsServiceRequest, logs.ExportLogsServiceResponse, "log_records"),
}
_log = logging.getLogger("tracekit.otel")


def serve(
    store: Store, *, host: str, port: int, token: str | None, on_ready: Callable[[str], None]
) -> None:
    """Receive spans until interrupted. `on_ready` gets the address once it can be connected to."""
    family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    if not token and not ipaddress.ip_address(address[0]).is_loopback:
        raise TracekitError(
            f"Anyone who reaches {host} could write to the store. Set TRACEKIT_SERVE_TOKEN to a "
            "secret, which senders give in the header `Authorization: Bearer SECRET`."
        )
    with socket.create_server(address, family=family) as listener:
        config = uvicorn.Config(_application(Receiver(store), token), log_level="warning")
        shown = f"[{address[0]}]" if family == socket.AF_INET6 else address[0]
        on_ready(f"http://{shown}:{listener.getsockname()[1]}")
        uvicorn.Server(config).run([listener])


def _application(receiver: Receiver, token: str | None) -> Starlette:
    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        yield
        receiver.close()

    routes = [Route(path, partial(_export, receiver, token), methods=["POST"]) for path in _SIGNALS]
    return Starlette(routes=routes, lifespan=lifespan, exception_handlers={HTTPException: _refusal})


async def _export(receiver: Receiver, token: str | None, request: Request) -> Response:
    _admit(request, token)
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        _check_size(len(body))
    try:
        refused = await run_in_threadpool(lambda: receiver.receive(_decoded(bytes(body), request)))
    except StoreError as error:
        _log.error("%s", printable(str(error)))
        raise HTTPException(503, "The store could not be written. Send this again.") from error
    except (BadRecord, DecodeError, zlib.error, *MISSHAPEN) as error:
        raise HTTPException(400, f"This is no OTLP request: {cause_of(error)}") from error
    _, response_type, noun = _SIGNALS[request.url.path]
    cause = printable(clean_text(refused[0])) if refused else ""
    partly = {f"rejected_{noun}": len(refused), "error_message": cause} if refused else None
    if refused:
        _log.warning("Refused %d of a request's %s: %s", len(refused), noun, cause)
    return _encoded(response_type(partial_success=partly), request)


def _admit(request: Request, token: str | None) -> None:
    if token:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(given.encode(), token.encode()):
            challenge = {"WWW-Authenticate": "Bearer"}
            raise HTTPException(401, "Send the header `Authorization: Bearer TOKEN`.", challenge)
    elif "origin" in request.headers:
        raise HTTPException(403, "A web page may not write to the store.")
    if _media_type(request) not in (_PROTOBUF, _JSON):
        raise HTTPException(415, f"Content-Type must be {_PROTOBUF} or {_JSON}.")
    _check_size(int(request.headers.get("content-length", 0)))


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise HTTPException(413, f"The limit is {MAX_BODY_BYTES >> 20} MiB. Send smaller batches.")


def _decoded(body: bytes, request: Request) -> Any:
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding in ("gzip", "deflate"):
        unpacker = zlib.decompressobj(zlib.MAX_WBITS | 32)
        body = unpacker.decompress(body, MAX_BODY_BYTES + 1)
        _check_size(len(body))
        if not unpacker.eof or unpacker.unused_data:
            raise BadRecord(f"the body is not one whole {encoding} stream")
    elif encoding != "identity":
        raise HTTPException(415, "Content-Encoding must be gzip, deflate or none.")
    if _media_type(request) == _PROTOBUF:
        return json_format.MessageToDict(_SIGNALS[request.url.path][0].FromString(body))
    if sum(map(body.count, b",[{")) > MAX_RECORD_VALUES:
        raise HTTPException(
            413, f"The limit is {MAX_RECORD_VALUES:,} values. Send smaller batches."
        )
    # orjson would refuse the whole batch for half an emoji, which a JavaScript `slice` leaves.
    message = json.loads(body)
    if not isinstance(message, dict) or (message and not message.keys() & set(ENVELOPES)):
        raise BadRecord("it has neither resourceSpans nor resourceLogs")
    return message


def _media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def _encoded(message: Any, request: Request, status: int = 200) -> Response:
    if _media_type(request) == _PROTOBUF:
        return Response(message.SerializeToString(), status, media_type=_PROTOBUF)
    return Response(json_format.MessageToJson(message, indent=None), status, media_type=_JSON)


def _refusal(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    response = _encoded(
        Status(message=printable(clean_text(error.detail))), request, error.status_code
    )
    response.headers.update(error.headers or {})
    return response
