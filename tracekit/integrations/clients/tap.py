"""Watches the body of an HTTP response as its owner reads it."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, closing, contextmanager
from typing import Any


class Tap:
    """Gives `see` each line, or the whole body. A line for which it says False is left out.

    While `holds` says True, the lines are kept back from the reader. Nothing else is read ahead.
    `ended` is told the error, `GeneratorExit` if the reader gave up, or None.
    """

    def __init__(
        self,
        response: Any,
        see: Callable[[bytes], bool],
        ended: Callable[[BaseException | None], None],
        *,
        by_line: bool,
        holds: Callable[[], bool] = bool,
    ) -> None:
        self._see, self._ended, self._by_line = see, ended, by_line
        self._holds = holds
        self._unread = bytearray()
        self._kept_back = b""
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
                try:
                    with self._read():
                        chunk = next(chunks, None)
                except Exception:
                    if self._kept_back:
                        yield self._kept_back
                    raise
                if passed := self._pass(chunk):
                    yield passed

    async def _aiter_bytes(self, chunk_size: int | None = None) -> AsyncIterator[bytes]:
        async with aclosing(self._aiter(chunk_size)) as chunks:
            chunk: bytes | None = b""
            while chunk is not None:
                try:
                    with self._read():
                        chunk = await anext(chunks, None)
                except Exception:
                    if self._kept_back:
                        yield self._kept_back
                    raise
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
            rest, self._unread = bytes(self._unread), bytearray()
            shown = self._see(rest) and self._by_line
            self._ended(None)
            return self._kept_back + (rest if shown else b"")
        self._unread += chunk
        if not self._by_line:
            return chunk
        if b"\n" not in chunk:
            return b""
        whole, _, self._unread = self._unread.rpartition(b"\n")
        lines = bytes(whole).split(b"\n")
        self._kept_back += b"".join(line + b"\n" for line in lines if self._see(line))
        if self._holds():
            return b""
        passed, self._kept_back = self._kept_back, b""
        return passed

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
