"""Integrity and evidence, in the forms in which a browser sends and takes them."""

import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

from tracekit.errors import TracekitError
from tracekit.store import Filter, Store
from tracekit.store.audit import exporting, verifying
from tracekit.store.audit.checkpoint import read_checkpoint
from tracekit.store.audit.findings import Findings


def verify(store: Store, checkpoint: bytes | None) -> Findings:
    """As `tracekit audit verify`, with the content of a checkpoint file if there is one."""
    manifest = store.path / exporting.MANIFEST
    checkpoints = [read_checkpoint(manifest)] if manifest.is_file() else []
    if checkpoint is not None:
        with tempfile.TemporaryDirectory(prefix="tracekit-") as folder:
            path = Path(folder, "checkpoint.json")
            path.write_bytes(checkpoint)
            try:
                checkpoints.append(read_checkpoint(path))
            except TracekitError as error:
                raise TracekitError(str(error).replace(str(path), "The file")) from None
    return verifying.verify(store, checkpoints)


class Evidence(NamedTuple):
    zipped: bytes
    exported: exporting.Exported
    may_lack_some: bool
    """Whether the store is damaged, so that a sub-session may have been left out."""


def evidence(store: Store, session_id: str) -> Evidence:
    """A zip of what `tracekit audit export` writes for a session and its sub-sessions."""
    store.load(session_id)  # one that is unknown or damaged is an error, and no empty export
    quoted = "'" + session_id.replace("'", "''") + "'"
    family = f"""session_id IN (
        WITH RECURSIVE family AS (
            SELECT {quoted} AS id
            UNION SELECT session_id FROM sessions JOIN family ON parent_session_id = id
        ) FROM family
    )"""
    with tempfile.TemporaryDirectory(prefix="tracekit-") as folder:
        out = Path(folder, "evidence")
        exported = exporting.export(store, out, Filter(where=family))
        zipped = Path(shutil.make_archive(str(out), "zip", folder, out.name)).read_bytes()
    return Evidence(zipped, exported, may_lack_some=bool(store.damage))
