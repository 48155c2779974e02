"""Keeps other web pages out, since any page in the user's browser can reach a loopback port.

Streamlit's own check is not enough. It accepts any Host, trusts every port of localhost, lets
itself be framed, and on meeting a strange origin asks an outside service for its public address.
"""

from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

_HEADERS = {
    "content-security-policy": "default-src 'self' 'unsafe-inline' blob: data:; "
    "frame-ancestors 'none'; base-uri 'self'; form-action 'self'",
    "referrer-policy": "same-origin",
}


class Fence:
    """Lets through only the dashboard's own pages, under one of `hosts` if those are given."""

    def __init__(self, app: ASGIApp, hosts: Collection[str] | None) -> None:
        self._app = app
        self._hosts = hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] == "lifespan" or self.admits(Headers(scope=scope)):
            await self._app(scope, receive, send_with_headers)
        elif scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)
        else:
            refusal = "Open the dashboard at the address that `tracekit dashboard` printed."
            await PlainTextResponse(refusal, 403)(scope, receive, send)

    def admits(self, headers: Headers) -> bool:
        host, origin = headers.get("host", ""), headers.get("origin")
        try:
            known = self._hosts is None or urlsplit(f"//{host}").hostname in self._hosts
            return known and (origin is None or urlsplit(origin).netloc == host)
        except ValueError:
            return False
