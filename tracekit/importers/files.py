"""Finds trace files and opens them as text, gzipped or not."""

import gzip
import io
import json
import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from tracekit.errors import TracekitError

STANDARD_INPUT = Path("-")
EXTENSIONS = re.compile(r"\.(json|jsonl|ndjson)(\.gz)?$", re.IGNORECASE)

MAX_EXPANSION = 500
"""How many times its size a gzip file may unpack to. Real traces reach 5 to 50."""

_FREE_BYTES = 64 * 2**20


class Unreadable(Exception):
    """The rest of a file cannot be read."""


def find_files(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Each file once, with those below a folder in name order. A missing path is an error."""
    found: dict[Path, Path] = {}
    for path in map(Path, paths):
        if path.is_dir():
            files = sorted(f for f in path.rglob("*") if EXTENSIONS.search(f.name) and f.is_file())
            if not files:
                raise TracekitError(f"{path}: this folder holds no .json or .jsonl file.")
        elif path == STANDARD_INPUT or path.exists():
            files = [path]
        else:
            raise TracekitError(f"{path}: there is no such file or folder.")
        for file in files:
            found.setdefault(file.resolve(), file)
    return list(found.values())


@contextmanager
def open_text(path: Path) -> Iterator[io.TextIOWrapper]:
    """The file's text. A byte that is not valid in it becomes a lone surrogate."""
    with ExitStack() as stack:
        file: Any = sys.stdin.buffer
        if path != STANDARD_INPUT:
            file = stack.enter_context(path.open("rb"))
        source: io.BufferedReader[Any] = io.BufferedReader(_Counted(file))
        if source.peek(2).startswith(b"\x1f\x8b"):
            source = io.BufferedReader(_Unpacked(source))
        encoding = json.detect_encoding(source.peek(4)[:4])
        yield io.TextIOWrapper(source, encoding, errors="surrogateescape")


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


class _Unpacked(_Counted):
    def __init__(self, packed: io.BufferedReader) -> None:
        super().__init__(gzip.GzipFile(fileobj=packed))
        self._packed = packed

    def readinto(self, buffer: Any) -> int:
        if self._size > _FREE_BYTES + MAX_EXPANSION * self._packed.tell():
            raise Unreadable(
                f"the gzip data unpacks to over {MAX_EXPANSION} times its size, which is the limit"
            )
        try:
            size: int = self._file.readinto1(buffer)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise Unreadable(f"the gzip data is damaged or cut off ({error})") from error
        self._size += size
        return size
