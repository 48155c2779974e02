"""One side of the proxy. Messages stay raw JSON, so what tracekit does not know passes whole.

The protocol package's own connection would renumber requests, and let a notification overtake the
response that came before it.
"""

import asyncio
import json
import logging
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from acp import RequestError

from tracekit.errors import TracekitError
from tracekit.text import one_line

Json = dict[str, Any]

MAX_MESSAGE_BYTES = 64 * 2**20

log = logging.getLogger("tracekit.acp")


class Peer:
    def __init__(
        self, name: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self._name, self._reader, self._writer = name, reader, writer
        self._asked: dict[str, asyncio.Future[Json]] = {}

    async def messages(self) -> AsyncIterator[Json]:
        """What it sends until it leaves, except its responses to `ask`."""
        while line := await self._line():
            if not line.strip():
                continue
            try:
                message = json.loads(line)
            except (ValueError, RecursionError):
                message = None
            if not isinstance(message, dict) or not isinstance(message.get("method", ""), str):
                # A batch, or JSON that only the other side can read, could hold a call.
                shown = one_line(line[:400].decode(errors="replace"))
                log.warning("The %s sent what is not one JSON-RPC message: %s", self._name, shown)
                await self.send(failure({}, RequestError.invalid_request()))
            elif "method" not in message and key_of(message) in self._asked:
                response = self._asked.pop(key_of(message))
                if not response.cancelled():
                    response.set_result(message)
            else:
                yield message

    async def send(self, message: Json) -> None:
        """A peer that has left is noticed by whoever reads from it."""
        if self._writer.is_closing():
            return
        with suppress(ConnectionError):
            self._writer.write(json.dumps(message, separators=(",", ":")).encode() + b"\n")
            await self._writer.drain()

    async def notify(self, method: str, params: Json) -> None:
        await self.send({"jsonrpc": "2.0", "method": method, "params": params})

    async def ask(self, request: Json) -> Json:
        """Send a request, and give its response."""
        response: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        self._asked[key_of(request)] = response
        await self.send(request)
        return await response

    def close(self) -> None:
        """Send it nothing more."""
        self._writer.close()

    async def _line(self) -> bytes:
        try:
            return await self._reader.readline()
        except ValueError:
            limit = f"{MAX_MESSAGE_BYTES >> 20} MiB"
            raise TracekitError(f"The {self._name} sent a message of over {limit}.") from None


def key_of(message: Json) -> str:
    """A message's id, in a form that tells 1 from "1" and from true."""
    return json.dumps(message.get("id"))


def part(value: Any, name: str) -> Json:
    """A field that should be an object, or an empty one."""
    found = value.get(name) if isinstance(value, dict) else None
    return found if isinstance(found, dict) else {}


def objects(value: Json, name: str) -> list[Json]:
    """The objects in a field that should be a list of them."""
    found = value.get(name)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def success(request: Json, result: Json) -> Json:
    return {"jsonrpc": "2.0", "id": request.get("id"), "result": result}


def failure(request: Json, error: RequestError) -> Json:
    return {"jsonrpc": "2.0", "id": request.get("id"), "error": error.to_error_obj()}


def own_failure(request: Json, error: Exception) -> Json:
    return failure(request, RequestError(RequestError.internal_error().code, f"tracekit: {error}"))
