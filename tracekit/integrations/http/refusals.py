"""How a request is turned down: a status, and JSON that says why."""

import logging

from starlette.exceptions import HTTPException
from starlette.responses import Response

from tracekit.errors import StoreError, TracekitError
from tracekit.events.encoding import clean_text, encode
from tracekit.text import printable

_log = logging.getLogger("tracekit.http")


class Refusal(TracekitError):
    """`field` is the part of the request that is wrong, if one is."""

    def __init__(self, status: int, message: str, field: str | None = None) -> None:
        super().__init__(message if field is None else f"`{field}`: {message}")
        self.status, self.field = status, field


def refusal_response(error: TracekitError | HTTPException) -> Response:
    status, message, field, headers = 409, str(error), None, None
    if isinstance(error, Refusal):
        status, field = error.status, error.field
    elif isinstance(error, HTTPException):
        status, message, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, StoreError):
        _log.error("%s", printable(message))  # it names paths and hosts, which no client needs
        status, message = 503, "The store failed. Run nothing, and send this request again."
    body = encode({"error": clean_text(message), "field": field})
    return Response(body, status, headers, "application/json")
