"""Prints the result of a query."""

from datetime import datetime
from decimal import Decimal
from typing import Any

from tracekit.cli.output import show, show_json, show_table
from tracekit.errors import TracekitError
from tracekit.text import counted, printable

_MOST_ROWS_TO_ALIGN = 2000


def show_rows(table: Any, *, as_json: bool) -> None:
    """Print an Arrow table, as an array of objects if `as_json`."""
    names = _distinct(table.column_names)
    try:
        columns = [[_plain(value) for value in column.to_pylist()] for column in table.columns]
    except (OverflowError, ValueError) as error:
        raise TracekitError(f"A value cannot be printed: {error}. Cast it to VARCHAR.") from None
    rows = list(zip(*columns, strict=True))
    if as_json:
        show_json([dict(zip(names, row, strict=True)) for row in rows])
    elif len(rows) <= _MOST_ROWS_TO_ALIGN:
        show_table(names, ([_cell(value) for value in row] for row in rows))
        show(counted(len(rows), "row"), "dim")
    else:
        # Laying out a table takes about a millisecond a row.
        for row in [tuple(names), *rows]:
            cells = ("" if value is None else str(_cell(value)) for value in row)
            print("\t".join(printable(" ".join(cell.split())) for cell in cells))


def _distinct(names: list[str]) -> list[str]:
    """A join can give two columns one name, and an object has room for only one of them."""
    distinct: list[str] = []
    for name in names:
        numbered = (f"{name}_{number}" for number in range(1, len(names) + 1))
        distinct.append(next(each for each in (name, *numbered) if each not in distinct))
    return distinct


def _plain(value: Any) -> Any:
    if isinstance(value, Decimal):
        # The sum of integers is a 128-bit decimal in DuckDB.
        whole = value == value.to_integral_value() and abs(value) < 2**63
        return int(value) if whole else float(value)
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value


def _cell(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds").removesuffix("+00:00")
    return float(f"{value:.12g}") if isinstance(value, float) else value
