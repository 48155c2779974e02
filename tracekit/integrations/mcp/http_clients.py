"""Clients on streamable HTTP, as a relay sees them: which response each message goes out on."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any

from mcp.shared.subscriptions import SUBSCRIPTION_ID_META_KEY
from mcp.types import (
    JSONRPCError,
    JSONRPCMessage,
    JSONRPCNotification,
    JSONRPCRequest,
    JSONRPCResponse,
    RequestId,
)

from tracekit.integrations.mcp.server import CANCELLED, GONE, meta_of

_PROGRESS = "progressToken"


@dataclass(eq=False)
class Stream:
    """The messages for one HTTP response. None ends them."""

    request_id: RequestId | None = None
    """As the client gave it. A stream that was opened with GET has none."""
    progress_token: Any = None
    messages: asyncio.Queue[JSONRPCMessage | None] = field(default_factory=asyncio.Queue)


class HttpClient:
    """One client's MCP session or, if `shared`, all clients of the protocol that has no sessions.

    Requests are numbered afresh on their way in, as two clients can use the same id or token.
    """

    def __init__(self, *, shared: bool) -> None:
        self.left = asyncio.Event()
        self._shared = shared
        self._incoming: asyncio.Queue[JSONRPCMessage] = asyncio.Queue()
        self._streams: dict[RequestId | None, Stream] = {}
        self._asked = 0

    async def leave_when_idle(self, idle_s: float) -> None:
        """End an MCP session after a whole period with no request and no open stream."""
        while not (self._shared or self.left.is_set()):
            asked = self._asked
            await asyncio.sleep(idle_s)
            if asked == self._asked and not self._streams:
                self.left.set()

    def ask(self, request: JSONRPCRequest) -> Stream:
        """Pass a request on, and give the stream that will end with its answer."""
        self._asked += 1
        number, meta = self._asked, meta_of(request.params)
        stream = self._streams[number] = Stream(request.id, meta.get(_PROGRESS))
        if _PROGRESS in meta:
            meta[_PROGRESS] = number
        self._incoming.put_nowait(request.model_copy(update={"id": number}))
        return stream

    def listen(self) -> Stream:
        """A stream for what the server sends unasked. It takes the place of an earlier one."""
        self._end(None)
        stream = self._streams[None] = Stream()
        return stream

    def tell(self, message: JSONRPCMessage) -> None:
        """Pass on a notification, or the answer to a request of the server's."""
        if not (isinstance(message, JSONRPCNotification) and message.method == CANCELLED):
            self._incoming.put_nowait(message)
            return
        named = (message.params or {}).get("requestId")
        for number, stream in list(self._streams.items()):
            if not self._shared and named is not None and stream.request_id == named:
                self._cancel(number)

    def hang_up(self, stream: Stream) -> None:
        """Without sessions, closing a response is how a client cancels its request."""
        for number in [n for n, other in self._streams.items() if other is stream]:
            (self._cancel if self._shared else self._end)(number)

    def close(self) -> None:
        """Answer what is still open, once the relay has ended."""
        for number, stream in list(self._streams.items()):
            if stream.request_id is not None:
                error = JSONRPCError(jsonrpc="2.0", id=stream.request_id, error=GONE)
                stream.messages.put_nowait(error)
            self._end(number)

    async def messages(self) -> AsyncIterator[JSONRPCMessage]:
        while True:
            yield await self._incoming.get()

    async def send(self, message: JSONRPCMessage) -> None:
        if not isinstance(message, JSONRPCResponse | JSONRPCError):
            if (stream := self._stream_for(message)) is not None:
                stream.messages.put_nowait(message)
        elif message.id is not None and (stream := self._streams.get(message.id)) is not None:
            stream.messages.put_nowait(message.model_copy(update={"id": stream.request_id}))
            self._end(message.id)

    def _stream_for(self, message: JSONRPCRequest | JSONRPCNotification) -> Stream | None:
        """Where a message of the server's goes. It gets the client's own token or id back."""
        params, meta = message.params or {}, meta_of(message.params)
        for fields, key in ((params, _PROGRESS), (meta, SUBSCRIPTION_ID_META_KEY)):
            if key in fields:
                stream = self._streams.get(fields[key]) if isinstance(fields[key], int) else None
                if stream is not None:
                    fields[key] = stream.progress_token if key == _PROGRESS else stream.request_id
                return stream
        if self._shared:  # nothing says whose it is, and it must not reach another client
            return None
        # The server cannot say which request a question belongs to, and any open stream will do.
        return self._streams.get(None) or next(reversed(self._streams.values()), None)

    def _cancel(self, number: RequestId | None) -> None:
        named = {"requestId": number}
        self._incoming.put_nowait(
            JSONRPCNotification(jsonrpc="2.0", method=CANCELLED, params=named)
        )
        self._end(number)

    def _end(self, number: RequestId | None) -> None:
        if (stream := self._streams.pop(number, None)) is not None:
            stream.messages.put_nowait(None)
