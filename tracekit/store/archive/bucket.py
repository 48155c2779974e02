"""An archive in S3, or in anything that speaks its protocol."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import pyarrow as pa
from pyarrow import fs

from tracekit.errors import StoreError
from tracekit.store.archive import inside
from tracekit.store.archive.parquet import SCHEMA


class BucketArchive:
    def __init__(self, address: str) -> None:
        parts = urlsplit(address)
        # The address can hold keys, which no message may show.
        self._shown = f"s3://{parts.netloc.rpartition('@')[2]}{parts.path}"
        with self._reporting("reach"):
            self._files, root = fs.FileSystem.from_uri(address)
        self._root = root.rstrip("/")

    def __str__(self) -> str:
        return self._shown

    def put(self, path: str, data: bytes) -> None:
        target = f"{self._root}/{path}"
        with self._reporting("write to"), self._files.open_output_stream(target) as stream:
            stream.write(data)

    def open(self, path: str) -> Any:
        with self._reporting("read"), suppress(FileNotFoundError):
            return self._files.open_input_file(f"{self._root}/{inside(path)}")
        raise FileNotFoundError(path)

    def delete(self, path: str) -> None:
        with self._reporting("delete from"), suppress(FileNotFoundError):
            self._files.delete_file(f"{self._root}/{inside(path)}")

    def sizes(self) -> dict[str, int]:
        everything = fs.FileSelector(self._root, recursive=True, allow_not_found=True)
        with self._reporting("read"):
            found = self._files.get_file_info(everything)
        sizes = {info.path.removeprefix(f"{self._root}/"): info.size for info in found}
        return {
            p: size for p, size in sizes.items() if p.endswith(".parquet") and p.count("/") == 1
        }

    def scan(self, paths: list[str]) -> Any:
        from pyarrow import dataset

        whole = [f"{self._root}/{path}" for path in paths]
        return dataset.dataset(whole, schema=SCHEMA, format="parquet", filesystem=self._files)

    @contextmanager
    def _reporting(self, action: str) -> Iterator[None]:
        try:
            yield
        except (OSError, pa.ArrowException) as error:
            cause = re.sub(r"s3://\S*", self._shown, str(error))
            raise StoreError(f"Cannot {action} the archive {self}: {cause}") from None
