"""Remakes the stored-format fixture: python -m tests.store.make_fixture

Once a format is released its fixture stays as it is, and the next format gets a folder of its own.
"""

import shutil
from pathlib import Path

from tests.adversarial import billing
from tests.store.samples import imported, session, write
from tracekit.adversarial import attack
from tracekit.adversarial.reports.runs import keep_run
from tracekit.store import Redaction, Store
from tracekit.store.audit import checkpoint, erasing
from tracekit.store.chain import FORMAT


def make(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    store = Store(folder, journal="", archive="", redaction=Redaction(fields=["pin"]))
    store.add([imported("imported: é\n", 'a "quoted" wörd'), imported("erased", subject="ann")])
    resumed = session("resumed", context={"pin": "1234"})
    write(store, resumed[:4])
    store.compact()
    write(store, resumed[4:])
    store.compact()
    erasing.erase(store, ["erased"], reason="request 1")
    erasing.set_hold(store, ["resumed"], held=True, reason="case 2")
    write(store, session("awaiting", status="awaiting"))
    keep_run(store, attack(billing.sessions(2), billing.sound, workers=1))
    checkpoint.take(store).write(folder / "checkpoint.json")
    for derived in ("index.sqlite", "backlog"):
        (folder / derived).unlink()


if __name__ == "__main__":
    make(Path(__file__).with_name(f"format-{FORMAT}"))
