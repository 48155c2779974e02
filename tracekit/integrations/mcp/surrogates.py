"""Mends JSON that holds half an emoji, as JavaScript writes a string that it has cut.

The MCP SDK refuses such a message whole. Here the half becomes U+FFFD before the SDK parses it.
"""

import codecs
import re
from collections.abc import AsyncIterator
from typing import Any

MENDED_UTF8 = "tracekit_mended_utf8"
"""The name of an encoding that mends what it decodes: the only hook of the SDK's stdio client."""

_ESCAPES = re.compile(rb"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)


def mended(json: bytes) -> bytes:
    return _ESCAPES.sub(lambda escape: rb"\ufffd" if escape[1] else escape[0], json)


async def mend_response(response: Any) -> None:
    """A response hook for httpx. Every way to read a body goes through `aiter_bytes`."""
    read = response.aiter_bytes

    async def aiter_bytes(*args: Any, **how: Any) -> AsyncIterator[bytes]:
        lines = _Lines()
        async for chunk in read(*args, **how):
            yield lines.mend(chunk, final=False)
        yield lines.mend(b"", final=True)

    response.aiter_bytes = aiter_bytes


class _Lines:
    """Mends whole lines, as a chunk can end in the middle of an escape."""

    def __init__(self) -> None:
        self._unfinished = bytearray()

    def mend(self, chunk: bytes, *, final: bool) -> bytes:
        end = len(chunk) if final else max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1
        if not (end or final):
            self._unfinished += chunk
            return b""
        whole, self._unfinished = self._unfinished + chunk[:end], bytearray(chunk[end:])
        return mended(bytes(whole))


class _Decoder(codecs.IncrementalDecoder):
    def __init__(self, errors: str = "strict") -> None:
        super().__init__(errors)
        self._lines = _Lines()

    def decode(self, input: Any, final: bool = False) -> str:
        return self._lines.mend(bytes(input), final=final).decode(errors="replace")


_UTF8 = codecs.lookup("utf-8")
_CODEC = codecs.CodecInfo(_UTF8.encode, _UTF8.decode, incrementaldecoder=_Decoder)
codecs.register({MENDED_UTF8: _CODEC}.get)
