"""Seals without anyone having to remember it, in a process of its own.

That keeps Arrow, its memory and its work out of the agent's process.
"""

import os
import pickle
import sys
import threading
from contextlib import suppress

from tracekit.errors import StoreError
from tracekit.store.storage import Storage

_PROGRAM = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer);"
    "from tracekit.store.compacting import main; main()"
)
_sealer: threading.Thread | None = None


def seal_if_due(store: Storage, size: int) -> None:
    """Note that a session has closed, and start a sealer if it is time. This never raises."""
    global _sealer
    if os.environ.get("TRACEKIT_AUTO_SEAL") == "0" or getattr(sys, "frozen", False):
        return
    # No thread can be started while Python exits: that is the RuntimeError.
    with suppress(OSError, StoreError, RuntimeError):
        busy = _sealer is not None and _sealer.is_alive()
        if store.can_seal and store.journal.seal_is_due(size) and not busy:
            # Python waits for the thread at exit, so no sealer outlives the program.
            _sealer = threading.Thread(
                target=_run, args=[store], name="tracekit-seal", daemon=False
            )
            _sealer.start()


def _run(store: Storage) -> None:
    import subprocess

    with suppress(OSError):
        subprocess.run(
            [sys.executable, "-P", "-c", _PROGRAM],
            input=pickle.dumps(sys.path) + pickle.dumps(store),
            stdout=subprocess.DEVNULL,
            check=False,
        )
