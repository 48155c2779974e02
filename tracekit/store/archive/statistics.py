"""Holds a Parquet file's statistics against its rows. Queries skip rows on their word alone."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc


def misdescribed(file: Any) -> str | None:
    """The first column whose statistics are false, or that has an index which no store writes."""
    for number in range(file.num_row_groups):
        group = file.metadata.row_group(number)
        for index, column in enumerate(file.schema):
            name, chunk = str(column.name), group.column(index)
            # Arrow ends the process if asked for statistics of another type than the column's.
            if chunk.physical_type != column.physical_type:
                return name
            if chunk.has_column_index or chunk.bloom_filter_offset is not None:
                return name
            if chunk.statistics is not None:
                values = file.read_row_group(number, [name], use_threads=False)[name]
                if not _describe(chunk.statistics, values):
                    return name
    return None


def _describe(statistics: Any, values: Any) -> bool:
    if statistics.has_null_count and statistics.null_count != values.null_count:
        return False
    if not statistics.has_min_max:
        return True
    stored = {"BYTE_ARRAY": pa.binary(), "INT64": pa.int64()}.get(statistics.physical_type)
    found = pc.min_max(values.cast(stored or values.type)).as_py()
    return bool(found == {"min": statistics.min_raw, "max": statistics.max_raw})
