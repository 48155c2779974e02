"""What tracekit's HTTP servers share: where they may listen, and whom they answer."""

import hmac
import ipaddress
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.exceptions import HTTPException
from starlette.requests import Request

from tracekit.errors import TracekitError

MAX_BODY_BYTES = 32 * 2**20


@contextmanager
def listening(host: str, port: int, token: str | None) -> Iterator[tuple[socket.socket, str]]:
    """A socket and its URL. Beyond loopback there must be a token."""
    family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    if not token and not ipaddress.ip_address(address[0]).is_loopback:
        raise TracekitError(
            f"Anyone who reaches {host} could write to the store. Set TRACEKIT_SERVE_TOKEN to a "
            "secret, which senders give in the header `Authorization: Bearer SECRET`."
        )
    with socket.create_server(address, family=family) as listener:
        # Connections inherit this. Without it, each reply's body waits 40 ms behind its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        shown = f"[{address[0]}]" if family == socket.AF_INET6 else address[0]
        yield listener, f"http://{shown}:{listener.getsockname()[1]}"


def check_sender(request: Request, token: str | None) -> None:
    """Refuse a request without the token or, where there is none, one from a web page."""
    if token:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(given.encode(), token.encode()):
            challenge = {"WWW-Authenticate": "Bearer"}
            raise HTTPException(401, "Send the header `Authorization: Bearer TOKEN`.", challenge)
    elif "origin" in request.headers:
        raise HTTPException(403, "A web page may not write to the store.")


async def read_body(request: Request) -> bytes:
    """The body, which is refused as soon as it is known to be too large."""
    check_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        check_size(len(body))
    return bytes(body)


def check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise HTTPException(413, f"The limit is {MAX_BODY_BYTES >> 20} MiB. Send less at a time.")
