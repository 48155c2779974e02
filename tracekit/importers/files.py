"""Finds trace files and opens them as text, packed or not."""

import io
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from tracekit.errors import TracekitError
from tracekit.importers.unpacking import unpacked

STANDARD_INPUT = Path("-")
EXTENSIONS = re.compile(r"\.(json|jsonl|ndjson|traj|eval)(\.gz)?$", re.IGNORECASE)

# What agents keep beside their logs, and is no trace.
_SIDE_FILES = re.compile(
    r"""
    /subagents/(.*/)?([^/]*\.meta\.json|journal\.jsonl)$ | /sessions-index\.json$  # Claude Code
    | /[0-9a-f-]{36}/(tool-results|workflows)/
    | /\.gemini/tmp/[^/]+/([^/]+$|checkpoints/)
    | /(preds|eval-set)\.json$  # SWE-agent, Inspect
    """,
    re.VERBOSE,
)


def find_files(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Each file once, with those below a folder in name order. A missing path is an error."""
    found: dict[Path, Path] = {}
    for path in map(Path, paths):
        if path.is_dir():
            named = (f for f in path.rglob("*") if EXTENSIONS.search(f.name) and f.is_file())
            # As text, so that a session's log comes before the folder of its sub-agents.
            files = sorted(named, key=Path.as_posix)
            if not files:
                kinds = ".json, .jsonl, .traj or .eval"
                raise TracekitError(f"{path}: this folder holds no {kinds} file.")
        elif path == STANDARD_INPUT or path.exists():
            files = [path]
        else:
            raise TracekitError(f"{path}: there is no such file or folder.")
        for file in files:
            found.setdefault(file.resolve(), file)
    traces = [file for full, file in found.items() if not _SIDE_FILES.search(full.as_posix())]
    # Given nothing else, the reader says by name that these are no traces.
    return traces or list(found.values())


@contextmanager
def open_text(path: Path) -> Iterator[io.TextIOWrapper]:
    """The file's text. A byte that is not valid in it becomes a lone surrogate."""
    with ExitStack() as stack:
        file: Any = sys.stdin.buffer
        if path != STANDARD_INPUT:
            file = stack.enter_context(path.open("rb"))
        source = unpacked(file)
        encoding = json.detect_encoding(source.peek(4)[:4])
        yield io.TextIOWrapper(source, encoding, errors="surrogateescape")
