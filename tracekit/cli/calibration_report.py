"""What `tracekit check --labels` prints."""

from collections.abc import Iterable
from pathlib import Path

from tracekit.cli.output import show, show_json, show_table
from tracekit.cli.reading import guards_print_aside
from tracekit.events.trace import Trace
from tracekit.gate.calibration import Calibration, calibrate, read_labels
from tracekit.gate.calibration.labels import RIGHT
from tracekit.gate.calibration.score import LabelledStep, Score
from tracekit.gate.judging import Judging
from tracekit.importers import Report
from tracekit.text import counted, one_line

_SHOWN = 10


def report_calibration(
    traces: Iterable[Trace],
    labels: Path,
    judging: Judging,
    files: Report,
    *,
    list_all: bool,
    as_json: bool,
) -> bool:
    """Print the calibration, and say whether the gate disagrees with a label."""
    with guards_print_aside(as_json):
        calibration = calibrate(traces, read_labels(labels), judging)
    if as_json:
        about = {"judge": judging.as_json(), "files": files.as_json()}
        show_json({"guards": judging.gate.digest, **calibration.as_json(), **about})
    else:
        _show(calibration, list_all)
    return any(case.disagrees for case in calibration.cases)


def _show(calibration: Calibration, list_all: bool) -> None:
    disagreements = [case for case in calibration.cases if case.disagrees]
    shown = None if list_all else _SHOWN
    kinds = {f"{case.step.kind}s" for case in calibration.cases}
    steps = kinds.pop() if len(kinds) == 1 else "steps"
    _show_cases(f"Right {steps} stopped", [c for c in disagreements if c.label == RIGHT], shown)
    _show_cases(f"Bad {steps} not caught", [c for c in disagreements if c.label != RIGHT], shown)

    gate = calibration.gate
    rows = [_row(name, score) for name, score in calibration.guards.items()]
    rows.append(_row("the whole gate", gate))
    if len(gate.bad_by_label) > 1:
        rows += [[f"  {label}", str(rate), "", ""] for label, rate in gate.bad_by_label.items()]
    show_table(["guard", f"bad {steps} stopped", f"right {steps} stopped", ""], rows)
    show()
    show(
        f"Each guard is measured alone, on the {steps} that it looks at. Intervals are 95%.", "dim"
    )
    measured = f"{len(calibration.cases):,} of {counted(calibration.labels, 'label')}"
    show(f"Measured on {measured}. The whole gate: {gate.finding}.", "bold")
    if gate.escalated:
        show(f"Escalated, which counts as stopped: {gate.escalated:,}.")
    if gate.errors:
        show(f"Denied by nothing but an error, which is no catch: {gate.errors:,}.", "yellow")
    _show_left_out(calibration.unmatched, "no call or guarded answer has that id")
    _show_left_out(calibration.ambiguous, "several calls have that id, so label them by event id")


def _row(name: str, score: Score) -> list[str]:
    errors = f", {counted(score.errors, 'error')}" if score.errors else ""
    return [name, str(score.bad), str(score.right), score.finding + errors]


def _show_cases(title: str, cases: list[LabelledStep], most: int | None) -> None:
    if not cases:
        return
    show(f"{title}: {len(cases):,}", "bold")
    for step, label, decision in cases[:most]:
        why = f"  {decision.rule}: {one_line(decision.reason, 200)}" if decision.reason else ""
        show(f"  {one_line(step.event_id, 200)}  {one_line(step.tool) or step.kind}  {label}{why}")
    if most and len(cases) > most:
        show(f"  and {len(cases) - most:,} more (--all lists them)", "dim")
    show()


def _show_left_out(ids: list[str], cause: str) -> None:
    if ids:
        show(f"Left out {counted(len(ids), 'label')}, such as {ids[0]}: {cause}.", "yellow")
