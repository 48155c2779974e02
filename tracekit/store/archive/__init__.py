"""Where sealed files lie: a folder, or a bucket. A file is written once and never changed."""

from pathlib import Path
from typing import Any, Protocol

from tracekit.errors import StoreError


class Archive(Protocol):
    """Paths are relative. A missing file is a `FileNotFoundError`; any other trouble in reaching
    the archive is a `StoreError`."""

    def put(self, path: str, data: bytes) -> None:
        """Store a file durably."""

    def open(self, path: str) -> Any:
        """A file for Arrow to read."""

    def delete(self, path: str) -> None:
        """Remove a file and any draft of it, if they are there."""

    def sizes(self) -> dict[str, int]:
        """Every Parquet file, committed or not."""

    def scan(self, paths: list[str]) -> Any:
        """What DuckDB reads these files through: their local paths, or an Arrow dataset."""


def inside(path: str) -> str:
    """A path from the ledger or `pending`. One that would lead out of the archive names no file."""
    if path.startswith("/") or ".." in path.split("/"):
        raise FileNotFoundError(path)
    return path


def raise_if_outage(error: Exception) -> None:
    """A bucket that fails in the middle of a read must not pass for a damaged file."""
    if "AWS Error" in str(error):
        raise StoreError(f"Cannot read the archive: {error}") from error


def open_archive(location: str) -> Archive:
    if location.startswith("s3://"):
        from tracekit.store.archive.bucket import BucketArchive

        return BucketArchive(location)
    if "://" in location:
        scheme = location.partition("://")[0]
        raise StoreError(f"TRACEKIT_ARCHIVE takes a folder or an s3:// address, not {scheme}://.")
    from tracekit.store.archive.folder import FolderArchive

    return FolderArchive(Path(location))
