"""One server for OTLP and, if it has guards, for the routes that gate an agent."""

from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, closing
from types import FrameType
from typing import TYPE_CHECKING

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tracekit.integrations.http.openapi import document
from tracekit.integrations.http.refusals import refusal_response
from tracekit.integrations.http.routes import OPERATIONS, routes
from tracekit.integrations.http.service import Service
from tracekit.integrations.http.tokens import Tokens
from tracekit.integrations.listening import listening
from tracekit.integrations.otel import server as otlp
from tracekit.integrations.otel.receiver import Receiver
from tracekit.store import Store

if TYPE_CHECKING:
    from tracekit.gate import Gate

_GRACE_S = 10
"""How long requests in flight may take to end, once the server is told to stop."""


class Server(uvicorn.Server):
    def __init__(
        self, store: Store, gate: "Gate | None", *, token: str | None, approver_token: str | None
    ) -> None:
        self._store, self._token = store, token
        self._at_exit = ExitStack()
        self._service = (
            None if gate is None else Service(store, gate, Tokens(token, approver_token))
        )
        self.app = Starlette(lifespan=self._lifespan, exception_handlers={HTTPException: _refusal})
        if self._service is not None:
            self._at_exit.callback(self._service.sessions.close)
            self.app.routes.extend([*routes(self._service), Route("/openapi.json", _openapi)])
        else:
            paths = {"/openapi.json", *(each.path for each in OPERATIONS)}
            self.app.routes.extend(Route(p, _needs_guards, methods=["GET", "POST"]) for p in paths)
        config = uvicorn.Config(self.app, log_level="warning", timeout_graceful_shutdown=_GRACE_S)
        super().__init__(config)

    def serve_at(self, host: str, port: int, on_ready: Callable[[str], None]) -> None:
        """Serve until interrupted. `on_ready` gets the address once it can be connected to."""
        with listening(host, port, self._token) as (listener, url):
            receiver = self._at_exit.enter_context(closing(Receiver(self._store)))
            self.app.routes.extend(otlp.routes(receiver, self._token))
            on_ready(url)
            self.run([listener])

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if self._service is not None:
            self._service.is_stopping = True
        super().handle_exit(sig, frame)

    @asynccontextmanager
    async def _lifespan(self, app: Starlette) -> AsyncIterator[None]:
        with self._at_exit:
            yield


async def _openapi(request: Request) -> Response:
    return JSONResponse(document())


async def _needs_guards(request: Request) -> Response:
    raise HTTPException(404, "This server only receives OTLP. Start it with --guards.")


def _refusal(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return refusal_response(error)
