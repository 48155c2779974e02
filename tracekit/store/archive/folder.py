"""An archive in a folder, which several hosts may share."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa

from tracekit.store import disk
from tracekit.store.archive import inside


class FolderArchive:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def __str__(self) -> str:
        return str(self._folder)

    def put(self, path: str, data: bytes) -> None:
        with disk.reporting("write to the archive", self):
            disk.write_whole(self._folder / inside(path), data)

    def open(self, path: str) -> Any:
        try:
            return pa.OSFile(str(self._folder / inside(path)))
        except FileNotFoundError:
            raise
        except OSError as error:
            raise disk.failure("read the archive", self, error) from error

    def delete(self, path: str) -> None:
        with disk.reporting("delete from the archive", self), suppress(FileNotFoundError):
            file = self._folder / inside(path)
            disk.draft_of(file).unlink(missing_ok=True)
            file.unlink(missing_ok=True)
            disk.sync_path(file.parent)

    def sizes(self) -> dict[str, int]:
        sizes = {}
        with disk.reporting("read the archive", self):
            for day in filter(Path.is_dir, disk.listing(self._folder)):
                for file in disk.listing(day, ".parquet"):
                    with suppress(FileNotFoundError):
                        sizes[f"{day.name}/{file.name}"] = file.stat().st_size
        return sizes

    def scan(self, paths: list[str]) -> list[str]:
        return [str(self._folder / path) for path in paths]
