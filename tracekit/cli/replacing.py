"""Keeps a slip in `--out` from destroying a file of another kind, such as the guards or a key."""

import gzip
import zlib
from collections.abc import Callable
from pathlib import Path

from tracekit.errors import TracekitError


def refuse_other_file(out: Path, kind: str, read: Callable[[Path], object]) -> None:
    """`read` gives something false, or raises, for a file that is not of this kind."""
    if not out.is_file() or not out.stat().st_size:
        return
    try:
        if read(out):
            return
    except (TracekitError, gzip.BadGzipFile, zlib.error, EOFError):
        pass
    raise TracekitError(f"{out} exists, and is no {kind}. Choose another --out, or remove it.")


def is_corpus(path: Path) -> bool:
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        start = file.read(64)
    return not start or start.startswith(b'{"tracekit":')
