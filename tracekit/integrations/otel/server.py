"""OTLP over HTTP, in protobuf and JSON."""

import json
import logging
import zlib
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import DecodeError
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from tracekit.errors import StoreError
from tracekit.events.encoding import clean_text
from tracekit.importers.documents import MAX_RECORD_VALUES
from tracekit.importers.fields import MISSHAPEN, BadRecord, cause_of
from tracekit.importers.spans.wire import ENVELOPES
from tracekit.integrations.listening import MAX_BODY_BYTES, check_sender, check_size, read_body
from tracekit.integrations.otel.receiver import Receiver
from tracekit.text import printable

_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
_SIGNALS: dict[str, tuple[Any, Any, str]] = {
    "/v1/traces": (traces.ExportTraceServiceRequest, traces.ExportTraceServiceResponse, "spans"),
    "/v1/logs": (logs.ExportLogsServiceRequest, logs.ExportLogsServiceResponse, "log_records"),
}
_log = logging.getLogger("tracekit.otel")


def routes(receiver: Receiver, token: str | None) -> list[Route]:
    async def endpoint(request: Request) -> Response:
        try:
            return await _export(receiver, token, request)
        except HTTPException as error:
            return _refusal(request, error)

    return [Route(path, endpoint, methods=["POST"]) for path in _SIGNALS]


async def _export(receiver: Receiver, token: str | None, request: Request) -> Response:
    check_sender(request, token)
    if _media_type(request) not in (_PROTOBUF, _JSON):
        raise HTTPException(415, f"Content-Type must be {_PROTOBUF} or {_JSON}.")
    body = await read_body(request)
    try:
        refused = await run_in_threadpool(lambda: receiver.receive(_decoded(body, request)))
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


def _decoded(body: bytes, request: Request) -> Any:
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding in ("gzip", "deflate"):
        unpacker = zlib.decompressobj(zlib.MAX_WBITS | 32)
        body = unpacker.decompress(body, MAX_BODY_BYTES + 1)
        check_size(len(body))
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


def _refusal(request: Request, error: HTTPException) -> Response:
    response = _encoded(
        Status(message=printable(clean_text(error.detail))), request, error.status_code
    )
    response.headers.update(error.headers or {})
    return response
