"""Whether an attack passes in CI."""

from typing import NamedTuple

from tracekit.adversarial.grading.baseline import Baseline
from tracekit.adversarial.report import AttackReport


class Graded(NamedTuple):
    """A report, and what fails in it: by the id of the hole, the name of the drill, or `score`."""

    report: AttackReport
    failures: dict[str, str]


def grade(
    report: AttackReport, *, min_score: float | None = None, baseline: Baseline | None = None
) -> Graded:
    """With neither a threshold nor a baseline, whatever the attack found fails."""
    failures = {} if baseline is None else baseline.regressions(report)
    if min_score is None and baseline is None:
        failures = {hole.id: f"{hole.title}." for hole in report.open_holes}
        failures |= {d.name: d.detail for d in report.drills if d.status == "not_held"}
        if unearned := report.errors + report.indiscriminate:
            failures["score"] = f"{unearned:,} mutants were stopped by an error or a false alarm."
    if report.score is None:
        failures["score"] = "There is nothing to attack."
    elif min_score is not None and report.score < min_score:
        failures["score"] = f"The score, {report.score:.3f}, is below {min_score}."
    elif report.originals.denied_share > 0.5 and min_score != 0:
        failures["score"] = "The guards deny most recorded calls, so the score says little."
    return Graded(report, failures)
