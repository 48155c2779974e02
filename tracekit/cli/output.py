"""What commands print. Trace text passes through here, so it never acts on the terminal."""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import orjson
from rich.console import Console, RenderableType
from rich.progress import MofNCompleteColumn, Progress, SpinnerColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from tracekit.text import printable

T = TypeVar("T")

_QUIET_S = 15


def console(*, stderr: bool = False) -> Console:
    """A console that reads no markup, and does not fold lines that go to a pipe."""
    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else 10_000
    return Console(file=stream, markup=False, emoji=False, highlight=False, width=width)


def show(what: RenderableType = "", style: str = "") -> None:
    """Print a string safely, or anything that rich renders."""
    if isinstance(what, str):
        console().print(Text(printable(what), style), soft_wrap=True)
    else:
        console().print(what)


def show_lines(lines: Iterable[Text]) -> None:
    """Print styled lines whose text is printable already."""
    out = console()
    for line in lines:
        out.print(line, soft_wrap=True)


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr)


def show_json(value: Any) -> None:
    options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE | orjson.OPT_NON_STR_KEYS
    sys.stdout.flush()
    sys.stdout.buffer.write(orjson.dumps(value, default=str, option=options))
    sys.stdout.buffer.flush()


def show_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for column in columns:
        table.add_column(Text(printable(column)), overflow="fold")
    for row in rows:
        table.add_row(*(Text("" if cell is None else printable(str(cell))) for cell in row))
    show(table)


def long_progress(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """As `progress`, but a log that is no terminal gets a line now and then."""
    last = time.monotonic()
    for done, item in enumerate(progress(items, description, total)):
        if not sys.stderr.isatty() and (done == 0 or time.monotonic() - last > _QUIET_S):
            warn(f"{description}: {done:,} of {total or 0:,}")
            last = time.monotonic()
        yield item


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """The items, counted off on standard error when that is a terminal."""
    columns = (SpinnerColumn(), "{task.description}", MofNCompleteColumn(), TimeElapsedColumn())
    hidden = not sys.stderr.isatty()
    with Progress(*columns, console=console(stderr=True), transient=True, disable=hidden) as bar:
        yield from bar.track(items, total=total, description=description)
