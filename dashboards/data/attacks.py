"""Kept attacks: which of them compare, and which of their examples the store holds."""

from collections.abc import Hashable, Sequence

from tracekit.adversarial.report import AttackReport, Hole
from tracekit.adversarial.reports.runs import KeptRun, kept_runs
from tracekit.errors import TracekitError
from tracekit.store import Store


def run_id(run: KeptRun) -> str:
    return f"{run.time:%Y%m%dT%H%M%S.%f}"


def find_run(runs: Sequence[KeptRun], wanted: str) -> KeptRun:
    for run in runs:
        if run_id(run) == wanted:
            return run
    cause = "An old run is deleted, and so is one that quotes an erased session."
    raise TracekitError(f'This store keeps no attack "{wanted}". {cause}')


def find_hole(store: Store, run: str, hole_id: str) -> tuple[KeptRun, Hole]:
    found = find_run(kept_runs(store), run)
    for hole in found.report.holes:
        if hole.id == hole_id:
            return found, hole
    raise TracekitError(f'The attack "{run}" found no hole "{hole_id}".')


def comparable(runs: Sequence[KeptRun], current: KeptRun) -> list[KeptRun]:
    """Those whose scores differ from this one's only through the guards or the seed."""
    return [run for run in runs if _basis(run.report) == _basis(current.report)]


def _basis(report: AttackReport) -> Hashable:
    # A report of 0.1.0 has no digest of its sessions, so their counts stand in for it.
    sessions = report.sessions_digest or (report.sessions_read, report.originals.calls)
    return sessions, report.sessions, report.mutator_set, report.attacked, report.scored_by_answers


def stored_names(store: Store, session_ids: Sequence[str]) -> dict[str, str]:
    """The name of each of these sessions that the store holds. An attack on files stores none."""
    if not session_ids or not store.journal.exists():
        return {}
    query = f"""
        SELECT session_id, coalesce(name, '') AS name FROM events
        WHERE kind = 'session_start' AND session_id IN ({", ".join("?" * len(session_ids))})
    """
    return dict(zip(*store.sql(query, session_ids).to_pydict().values(), strict=True))
