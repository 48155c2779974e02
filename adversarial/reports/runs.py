"""Past attacks, kept beside a store for the dashboard. They are no part of the audit trail."""

import os
from datetime import UTC, datetime
from typing import NamedTuple

from pydantic import ValidationError

from tracekit.adversarial.report import AttackReport
from tracekit.store import Store, disk

MAX_RUNS = 400
"""Runs that are kept: over a year of nights."""

_STAMP = "%Y%m%dT%H%M%S.%fZ"


class KeptRun(NamedTuple):
    time: datetime
    report: AttackReport


def keep_run(store: Store, report: AttackReport, time: datetime | None = None) -> None:
    """Keep a report. Erasing a session that it quotes deletes it."""
    folder = store.side_path("attacks")
    name = f"{(time or datetime.now(UTC)).astimezone(UTC):{_STAMP}}-{os.urandom(2).hex()}.json"
    with disk.reporting("keep the attack's report in", folder):
        disk.write_whole(folder / name, store.redact(report.model_dump_json().encode()))
        for old in sorted(folder.glob("*.json"))[:-MAX_RUNS]:
            old.unlink(missing_ok=True)


def kept_runs(store: Store) -> list[KeptRun]:
    """The runs, oldest first. One that cannot be read is listed in `store.damage`."""
    runs = []
    for path in sorted((store.path / "side" / "attacks").glob("*.json")):
        try:
            time = datetime.strptime(path.stem.partition("-")[0], _STAMP).replace(tzinfo=UTC)
            runs.append(KeptRun(time, AttackReport.model_validate_json(path.read_bytes())))
        except (OSError, ValueError, ValidationError):
            store.report(f"{path} is not the report of an attack.")
    return runs
