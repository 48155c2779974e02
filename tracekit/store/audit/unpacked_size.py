"""Refuses an export whose Parquet files unpack to far more than their size.

A file's footer can understate its size, and says nothing of what a dictionary expands to. So the
files are unpacked once on trial, in a process whose memory is capped.
"""

import resource
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from tracekit.errors import StoreError
from tracekit.text import one_line

_MB = 2**20
_FREE_MB = 256
_MAX_EXPANSION = 100
_ROW_BYTES = 64
"""Counted for each row, since rows of nulls take no room until they are read in Python."""
_TOO_LARGE = 3


def require_within_limit(folder: Path, limit_mb: int | None) -> None:
    """Raise unless the Parquet files in a folder unpack to no more than the limit, in all."""
    if limit_mb is None:
        packed = sum(file.stat().st_size for file in _files(folder))
        limit_mb = _FREE_MB + _MAX_EXPANSION * packed // _MB
    command = [sys.executable, "-P", "-m", __name__, str(folder), str(limit_mb * _MB)]
    trial = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if trial.returncode == _TOO_LARGE:
        raise StoreError(
            f"{folder} unpacks to over {limit_mb:,} MB, which is the limit, so it was not verified."
            " If you trust its source, raise the limit with --max-unpacked-mb."
        )
    if trial.returncode:
        cause = one_line(trial.stderr[-200:], 200) or f"status {trial.returncode}"
        raise StoreError(f"{folder} was not verified: unpacking it failed ({cause}).")


def _files(folder: Path) -> list[Path]:
    """Every file, as the ledger can list any of them as sealed."""
    return [path for path in folder.rglob("*") if path.is_file()]


def _fits(folder: Path, limit: int) -> bool:
    pa.set_memory_pool(pa.system_memory_pool())
    # Arrow holds a page, a growing copy of its values and the finished column at once.
    cap = 512 * _MB + 4 * limit
    with suppress(ValueError):  # a lower cap is in force already
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    try:
        for size in (size for file in _files(folder) for size in _group_sizes(file)):
            if (limit := limit - size) < 0:
                return False
    except MemoryError:
        return False
    return True


def _group_sizes(path: Path) -> Iterator[int]:
    """The unpacked size of each row group. Damage is left for the verification to name."""
    unreadable = (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError)
    with suppress(*unreadable), pq.ParquetFile(path) as file:
        for index in range(file.num_row_groups):
            yield max(file.metadata.row_group(index).num_rows, 0) * _ROW_BYTES
            for name in file.schema_arrow.names:
                with suppress(*unreadable):
                    for column in file.read_row_group(index, [name], use_threads=False).columns:
                        yield _expanded(column).nbytes


def _expanded(column: Any) -> Any:
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


if __name__ == "__main__":
    sys.exit(0 if _fits(Path(sys.argv[1]), int(sys.argv[2])) else _TOO_LARGE)
