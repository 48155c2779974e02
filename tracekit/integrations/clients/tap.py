"""Watches the body of an HTTP response as its owner reads it, and never reads ahead."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, closing, contextmanager
from typing import Any


class Tap:
    """Gives `see` each line, or the whole body. A line for which it says False is left out.

    `ended` is then told the error, `GeneratorExit` if the reader gave up, or None.
    """

    def __init__(
        self,
        response: Any,
        see: Callable[[bytes], bool],
        ended: Callable[[BaseException | None], None],
        *,
        by_line: bool,
    ) -> None:
        self._see, self._ended, self._by_line = see, ended, by_line
        self._held = bytearray()
        self._reading = False
        if response.is_stream_consumed:
            self._pass(response.content)
            self._pass(None)
            return
        # These give the decoded bytes, and every other way to read goes through them.
        self._iter, response.iter_bytes = response.iter_bytes, self._iter_bytes
        self._aiter, response.aiter_bytes = response.aiter_bytes, self._aiter_bytes
        self._close, response.close = response.close, self._on_close
        self._aclose, response.aclose = response.aclose, self._on_aclose

    def _iter_bytes(self, chunk_size: int | None = None) -> Iterator[bytes]:
        with closing(self._iter(chunk_size)) as chunks:
            chunk: bytes | None = b""
            while chunk is not None:
                with self._read():
                    chunk = next(chunks, None)
                if passed := self._pass(chunk):
                    yield passed

    async def _aiter_bytes(self, chunk_size: int | None = None) -> AsyncIterator[bytes]:
        async with aclosing(self._aiter(chunk_size)) as chunks:
            chunk: bytes | None = b""
            while chunk is not None:
                with self._read():
                    chunk = await anext(chunks, None)
                if passed := self._pass(chunk):
                    yield passed

    @contextmanager
    def _read(self) -> Iterator[None]:
        self._reading = True
        try:
            yield
        except BaseException as error:
            self._ended(error)
            raise
        finally:
            self._reading = False

    def _pass(self, chunk: bytes | None) -> bytes:
        """What the reader gets of a chunk. None is the end of the body."""
        if chunk is None:
            rest, self._held = bytes(self._held), bytearray()
            shown = self._see(rest) and self._by_line
            self._ended(None)
            return rest if shown else b""
        self._held += chunk
        if not self._by_line:
            return chunk
        if b"\n" not in chunk:
            return b""
        whole, _, self._held = self._held.rpartition(b"\n")
        return b"".join(line + b"\n" for line in bytes(whole).split(b"\n") if self._see(line))

    def _on_close(self) -> None:
        try:
            self._give_up()
        finally:
            self._close()

    async def _on_aclose(self) -> None:
        try:
            self._give_up()
        finally:
            await self._aclose()

    def _give_up(self) -> None:
        if not self._reading:  # a response also closes itself when it has been read to the end
            self._ended(GeneratorExit())
