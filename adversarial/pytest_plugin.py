"""The `attack_guards` fixture. pytest loads this for every run, so it imports little."""

from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from tracekit.adversarial.report import AttackReport


@pytest.fixture
def attack_guards(record_property: Callable[[str, object], None]) -> "Callable[..., AttackReport]":
    """Attacks guards on trace files, or else on the store, and fails as `tracekit attack` does.

    Call it with the guards and the files. It takes `min_score`, `min_answers_score`, `baseline`
    and the options of `tracekit.adversarial.attack`, and returns the report.
    """
    from tracekit.adversarial.grading.baseline import Baseline
    from tracekit.adversarial.grading.thresholds import grade
    from tracekit.adversarial.playback.agent import Agent
    from tracekit.adversarial.reports import wording
    from tracekit.adversarial.runner import attack
    from tracekit.importers import Report, select_traces
    from tracekit.store import Filter, Store
    from tracekit.text import printable

    def run(
        guards: Any,
        *files: str | PathLike[str],
        min_score: float | None = None,
        min_answers_score: float | None = None,
        baseline: str | PathLike[str] | None = None,
        **options: Any,
    ) -> "AttackReport":
        known, reading = None if baseline is None else Baseline.read(Path(baseline)), Report()
        if known is not None and isinstance(guards, Agent) and guards.max_mutants is None:
            guards = replace(guards, max_mutants=known.max_mutants)
        report = attack(select_traces(files, Store(), Filter(), reading), guards, **options)
        record_property("tracekit_score", report.score)
        record_property("tracekit_coverage", wording.coverage_line(report))
        record_property("tracekit_untested", [each.what for each in report.untested])
        failures = grade(
            report, min_score=min_score, min_answers_score=min_answers_score, baseline=known
        ).failures
        if failures or reading.problem_count:
            holes = {hole.id: "\n" + wording.hole_text(hole) for hole in report.holes}
            said = [f"{key}: {text}{holes.get(key, '')}" for key, text in failures.items()]
            opening = [*wording.headline(report), *wording.untested_lines(report)]
            parts = ["\n".join(opening), *reading.lines(), *said]
            pytest.fail(printable("\n\n".join(parts)), pytrace=False)
        return report

    return run
