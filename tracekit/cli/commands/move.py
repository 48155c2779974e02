from pathlib import Path
from typing import Annotated

import typer

from tracekit.cli import options
from tracekit.cli.output import show, show_json
from tracekit.text import counted


def command(
    folder: Annotated[Path, typer.Argument(help="The store to move, such as .tracekit.")],
    as_json: options.AsJson = False,
) -> None:
    """Copy a local store to TRACEKIT_JOURNAL and TRACEKIT_ARCHIVE.

    Its checkpoints hold there too. The folder is left as it is.
    """
    from tracekit.store import Store
    from tracekit.store.moving import move

    moved = move(Store(folder, journal="", archive=""), Store(folder))
    if as_json:
        show_json(moved._asdict())
        return
    show(
        f"Copied {counted(moved.files, 'file')} and {counted(moved.open_sessions, 'open session')}."
    )
    show("Run `tracekit audit verify`, then delete the old copy: no erasure will reach it.")
