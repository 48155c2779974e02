"""What `tracekit attack` does with a report once it has shown it."""

from functools import partial
from pathlib import Path

from tracekit.adversarial.grading.baseline import Baseline
from tracekit.adversarial.grading.thresholds import Graded, grade
from tracekit.adversarial.report import AttackReport
from tracekit.adversarial.reports import renderer, write_report
from tracekit.adversarial.reports.runs import keep_run
from tracekit.cli.attack_report import show_hole
from tracekit.cli.output import show, warn
from tracekit.errors import StoreError, TracekitError
from tracekit.store import Store


class AfterAttack:
    """Made before the attack, so that a wrong option costs no waiting."""

    def __init__(
        self,
        *,
        min_score: float | None,
        min_answers_score: float | None,
        baseline: Path | None,
        update: bool,
        files: list[Path],
        hole: str | None,
    ) -> None:
        if update and baseline is None:
            raise TracekitError("--update-baseline needs --baseline FILE.")
        if hole and (baseline or (min_score, min_answers_score) != (None, None)):
            raise TracekitError("--hole plants too few faults for --baseline or --min-score.")
        for path in files:
            renderer(path)
        self._known = None if baseline is None or update else Baseline.read(baseline)
        self._baseline, self._to_update = baseline, baseline if update else None
        self._grade = partial(grade, min_score=min_score, min_answers_score=min_answers_score)
        self._files, self._hole = files, hole

    def conclude(self, report: AttackReport, store: Store | None, *, as_json: bool) -> bool:
        """Write what was asked for, keep the run in the store, and say whether it fails."""
        if self._hole and not report.planted:
            raise TracekitError(f"No fault in these sessions belongs to a hole {self._hole}.")
        if report.score is None and not self._hole:
            raise TracekitError(
                "There is nothing to attack: no session has a successful call of a consequential "
                "tool, or an answer that a fault fits."
            )
        known = self._known
        if self._to_update is not None:
            known = Baseline.of(report)
            known.write(self._to_update)
        graded = self._grade(report, baseline=known)
        for path in self._files:
            write_report(graded, path)
        if self._hole:
            return bool(report.open_holes)
        if store is not None:
            try:
                keep_run(store, report)
            except StoreError as error:
                warn(f"The run is not kept for the dashboard. {error}")
        if self._known is not None and not as_json:
            _show_worse_holes(graded)
        _warn_of_failures(graded, with_holes=known is not None)
        if known is not None:
            warn(self._comparison(report, known))
        return bool(graded.failures)

    def _comparison(self, report: AttackReport, known: Baseline) -> str:
        if self._to_update is not None:
            return f"Wrote the baseline {self._baseline}."
        if known.regressions(report):
            return f"This is worse than {self._baseline}. If that is meant, use --update-baseline."
        return f"Nothing is worse than in {self._baseline}."


def _warn_of_failures(graded: Graded, *, with_holes: bool) -> None:
    for text in graded.news:
        warn(f"News: {text}")
    for key, text in graded.failures.items():
        if key in ("score", "answers") or key.startswith("guard "):
            warn(text)
        elif with_holes:
            warn(f"{key}  {text}")


def _show_worse_holes(graded: Graded) -> None:
    """The report spells out only the gravest holes, which need not be those that fail the run."""
    if worse := [hole for hole in graded.report.holes if hole.id in graded.failures]:
        show("\nWorse than the baseline", "bold")
        for hole in worse:
            show_hole(hole)
        show()
