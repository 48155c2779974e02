"""Finds the labelled calls and answers, and asks the gate and each of its guards about them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from tracekit.errors import TracekitError
from tracekit.events.step import Step
from tracekit.events.trace import Trace
from tracekit.events.verdict import Decision
from tracekit.gate.calibration.score import LabelledStep, Score, score
from tracekit.gate.core import Gate
from tracekit.gate.judging import Judging
from tracekit.gate.replay import watched_steps


class Calibration(NamedTuple):
    gate: Score
    guards: dict[str, Score]
    """Each guard alone, on the labelled steps that it looks at."""
    cases: list[LabelledStep]
    """The whole gate's decision on each step that was measured."""
    labels: int
    unmatched: list[str]
    """Labelled ids that name no call, and no answer that a guard looks at."""
    ambiguous: list[str]
    """Labelled call ids that several calls share. They are left out."""

    def as_json(self) -> dict[str, Any]:
        return {
            "gate": self.gate.as_json(),
            "by_guard": {name: guard.as_json() for name, guard in self.guards.items()},
            "labels": self.labels,
            "unmatched": self.unmatched,
            "ambiguous": self.ambiguous,
            "disagreements": [case.as_json() for case in self.cases if case.disagrees],
            "calls": [case.as_json() for case in self.cases],
        }


def calibrate(traces: Iterable[Trace], labels: Mapping[str, str], judging: Judging) -> Calibration:
    """Measure on the labelled steps, or on an even sample of them if the judges' cap demands it.

    A session's id stands for its last answer.
    """
    found: dict[str, dict[str, Step]] = defaultdict(dict)
    for step, _ in watched_steps(traces, judging.gate):
        key = step.event_id if step.event_id in labels else step.call_id
        if step.kind != "result" and key is not None and key in labels:
            found[key][step.event_id] = step
        elif step.kind == "answer" and step.session_id in labels:
            found[step.session_id] = {step.event_id: step}
    keys = [key for key, calls in found.items() if len(calls) == 1]
    if not keys:
        raise TracekitError(
            f"None of the labels names exactly one call or answer. Their ids look like "
            f"{next(iter(labels))}, and must be the event_id or call_id that `tracekit check "
            "--json` shows. A session_id names its last answer, if a guard looks at answers."
        )
    steps = [step for key in keys for step in found[key].values()]

    whole: list[LabelledStep] = []
    alone: dict[str, list[LabelledStep]] = defaultdict(list)
    for index, (decision, each) in judging.run(steps, _decisions).items():
        whole.append(LabelledStep(steps[index], labels[keys[index]], decision))
        for name, own in each.items():
            alone[name].append(whole[-1]._replace(decision=own))
    if not whole:
        raise TracekitError("The judge's cap leaves no labelled step to measure.")
    return Calibration(
        gate=score(whole),
        guards={name: score(alone[name]) for name in judging.gate.guard_names if name in alone},
        cases=whole,
        labels=len(labels),
        unmatched=[key for key in labels if key not in found],
        ambiguous=[key for key, calls in found.items() if len(calls) > 1],
    )


def _decisions(step: Step, gate: Gate) -> tuple[Decision, dict[str, Decision]]:
    return gate.decide(step), gate.each(step)
