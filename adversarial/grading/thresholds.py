"""Whether an attack passes in CI."""

from typing import NamedTuple

from tracekit.adversarial.grading.baseline import Baseline
from tracekit.adversarial.grading.comparison import Comparison
from tracekit.adversarial.report import AttackReport
from tracekit.text import counted


class Graded(NamedTuple):
    """A report, what fails in it, and what is new since the baseline and fails nothing.

    A failure's key is the id of a hole, the name of a drill, `guard NAME`, `score` or `answers`.
    """

    report: AttackReport
    failures: dict[str, str]
    news: tuple[str, ...] = ()


def grade(
    report: AttackReport,
    *,
    min_score: float | None = None,
    min_answers_score: float | None = None,
    baseline: Baseline | None = None,
) -> Graded:
    """With neither a threshold nor a baseline, whatever the attack found fails.

    `min_answers_score` is by default `min_score`, if any guard looks at answers.
    """
    compared = None if baseline is None else Comparison(baseline, report)
    failures = compared.worse if compared else {}
    if min_score is None and min_answers_score is None and baseline is None:
        failures = {hole.id: f"{hole.title}." for hole in report.open_holes}
        failures |= {d.name: d.detail for d in report.drills if d.status == "not_held"}
        if unearned := report.errors + report.indiscriminate:
            failures["score"] = f"An error or a false alarm stopped {counted(unearned, 'mutant')}."
    failures |= _of_score(report, min_score) | _of_answers(report, min_score, min_answers_score)
    return Graded(report, failures, tuple(compared.news) if compared else ())


def _of_score(report: AttackReport, least: float | None) -> dict[str, str]:
    if report.score is None:
        return {"score": "There is nothing to attack."}
    if least is not None and report.score < least:
        return {"score": f"The score, {report.score:.3f}, is below {least}."}
    if report.originals.denied_share > 0.5 and least != 0:
        return {"score": "The guards deny most recorded calls, so the score says little."}
    return {}


def _of_answers(report: AttackReport, min_score: float | None, own: float | None) -> dict[str, str]:
    found, originals = report.scores.answers, report.originals
    inherits = own is None and report.answers_guarded and not report.scored_by_answers
    least = min_score if inherits else own
    if own and found is None:
        return {"answers": "No answer could be attacked, so the answers have no score."}
    if least is not None and found is not None and found < least:
        remedy = " Give them a threshold of their own with --min-answers-score." * inherits
        return {"answers": f"The score of the answers, {found:.3f}, is below {least}.{remedy}"}
    counts = least is not None or report.scored_by_answers
    if counts and originals.answers_denied * 2 > originals.answers and 0 not in (min_score, own):
        return {"answers": "The guards deny most recorded answers, so their score says little."}
    return {}
