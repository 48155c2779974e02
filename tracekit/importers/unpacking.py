"""Unpacks gzip files, and Inspect's `.eval` files, which are zip archives."""

import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Iterator
from typing import IO, Any

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

MAX_EXPANSION = 500
"""How many times its size a file may unpack to. Real traces reach 5 to 50."""

_FREE_BYTES = 64 * 2**20

# A run that has not finished has only the second.
_HEADERS = ("header.json", "_journal/start.json")
_SAMPLE = re.compile(r"samples/.*_epoch_\d+\.json", re.DOTALL)
_CHUNK = 2**16


class UnreadableFile(Exception):
    """The rest of a file cannot be read."""


def unpacked(file: IO[bytes]) -> "io.BufferedReader[Any]":
    """A file's bytes, unpacked if they are packed. An Inspect archive reads as Inspect's JSON."""
    source = io.BufferedReader(_Counted(file))
    if source.peek(2).startswith(b"\x1f\x8b"):
        return io.BufferedReader(_Gunzipped(source))
    if source.peek(4).startswith(b"PK\x03\x04"):
        return io.BufferedReader(_Joined(_inspect_log(file)))
    return source


def _inspect_log(file: IO[bytes]) -> Iterator[bytes]:
    """The log as one JSON object, in pieces."""
    if not file.seekable():
        raise UnreadableFile("a zip archive cannot be read from a pipe. Give its path")
    try:
        with zipfile.ZipFile(file) as archive:
            yield from _as_json(archive)
    except (zipfile.BadZipFile, ZstdError, zlib.error, EOFError, RuntimeError) as error:
        raise UnreadableFile(f"the zip archive is damaged or cut off ({error})") from error


def _as_json(archive: zipfile.ZipFile) -> Iterator[bytes]:
    # A sample that was run again is written again, and the last entry of a name counts.
    members = {member.filename: member for member in archive.infolist() if not member.is_dir()}
    header = next((members[name] for name in _HEADERS if name in members), None)
    samples = [name for name in members if name.startswith("samples/")]
    if header is None or not all(map(_SAMPLE.fullmatch, samples)):
        raise UnreadableFile(
            "this zip archive is no Inspect log that tracekit knows. Unpack it first"
        )
    packed = sum(member.compress_size for member in members.values())
    if sum(member.file_size for member in members.values()) > _FREE_BYTES + MAX_EXPANSION * packed:
        raise UnreadableFile(
            f"it unpacks to over {MAX_EXPANSION} times its size, which is the limit"
        )
    try:
        with archive.open(header) as file:
            about = json.loads(file.read(_FREE_BYTES))["eval"]
    except (ValueError, LookupError, TypeError):
        raise UnreadableFile(f"its {header.filename} is not that of an Inspect log") from None
    yield f'{{"eval": {json.dumps(about)}, "samples": ['.encode()
    for index, name in enumerate(samples):
        yield b",\n" if index else b"\n"
        with archive.open(members[name]) as file:
            while chunk := file.read(_CHUNK):
                yield chunk
    yield b"]}"


class _Counted(io.RawIOBase):
    """Knows how much was read, which a pipe cannot tell."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self._size = 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._size

    def readinto(self, buffer: Any) -> int:
        size: int = self._file.readinto(buffer)
        self._size += size
        return size


class _Joined(io.RawIOBase):
    """Reads a series of pieces as one stream."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = pieces
        self._piece = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (size := self._piece.readinto(buffer)) and (piece := next(self._pieces, None)):
            self._piece = io.BytesIO(piece)
        return size


class _Gunzipped(_Counted):
    def __init__(self, packed: "io.BufferedReader[Any]") -> None:
        super().__init__(gzip.GzipFile(fileobj=packed))
        self._packed = packed

    def readinto(self, buffer: Any) -> int:
        if self._size > _FREE_BYTES + MAX_EXPANSION * self._packed.tell():
            raise UnreadableFile(
                f"the gzip data unpacks to over {MAX_EXPANSION} times its size, which is the limit"
            )
        try:
            size: int = self._file.readinto1(buffer)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise UnreadableFile(f"the gzip data is damaged or cut off ({error})") from error
        self._size += size
        return size
