"""Integrity and evidence, in the forms in which a browser sends and takes them."""

import shutil
import tempfile
from pathlib import Path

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


def evidence(store: Store, session_id: str) -> bytes:
    """A zip of what `tracekit audit export` writes for a session and its sub-sessions."""
    quoted = "'" + session_id.replace("'", "''") + "'"
    family = f"""session_id IN (
        WITH RECURSIVE family AS (
            SELECT {quoted} AS id
            UNION SELECT session_id FROM sessions JOIN family ON parent_session_id = id
        ) FROM family
    )"""
    with tempfile.TemporaryDirectory(prefix="tracekit-") as folder:
        out = Path(folder, "evidence")
        exporting.export(store, out, Filter(where=family))
        return Path(shutil.make_archive(str(out), "zip", folder, out.name)).read_bytes()
