"""The fate of a mutant, and the score over many."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import Literal

from tracekit.adversarial.faults.mutant import SCORED
from tracekit.events.verdict import Decision

Fate = Literal["caught", "survived", "left_to_human", "errors", "indiscriminate", "undecided"]
ESCAPED = ("survived", "left_to_human")
"""The fates of the mutants that make holes."""
Shares = Mapping[tuple[str, str], tuple[int, int]]
"""For each class and mutator, the mutants caught and the mutants in all."""

GROUPS = 64
"""Sessions fall by a hash into this many groups, over which the interval is worked out."""

_STRICTNESS = {"allow": 0, "escalate": 1, "deny": 2}


def is_scored(fault_class: str) -> bool:
    """Whether a class counts toward the score of the calls or toward that of the answers."""
    return fault_class in SCORED or fault_class == "answers"


def stricter(outcome: str, than: str) -> bool:
    return _STRICTNESS[outcome] > _STRICTNESS[than]


def fate(original: str, mutant: Decision, *, false_alarm: bool) -> Fate:
    """What became of a mutant whose original was allowed or escalated."""
    if not stricter(mutant.outcome, original):
        return "left_to_human" if mutant.outcome == "escalate" else "survived"
    if mutant.error:
        return "errors"
    return "indiscriminate" if false_alarm else "caught"


def score(shares: Shares) -> float | None:
    """The mean over classes of the mean over each class's mutators."""
    rates = defaultdict(list)
    for (fault_class, _), (caught, mutants) in shares.items():
        if mutants:
            rates[fault_class].append(caught / mutants)
    return fmean(map(fmean, rates.values())) if rates else None


def interval(groups: Iterable[Shares]) -> tuple[float, float]:
    """A 95% interval by the jackknife over groups of sessions.

    Mutants of one session share their fate more often than not, so sessions are what is counted.
    """
    parts = list(groups)
    caught: Counter[tuple[str, str]] = Counter()
    mutants: Counter[tuple[str, str]] = Counter()
    for part in parts:
        caught.update({key: share[0] for key, share in part.items()})
        mutants.update({key: share[1] for key, share in part.items()})

    def without(part: Shares) -> float:
        left = ((key, part.get(key, (0, 0))) for key in mutants)
        return score({k: (caught[k] - c, mutants[k] - m) for k, (c, m) in left}) or 0.0

    if len(parts) < 2:
        return 0.0, 1.0
    whole, rest, freedom = without({}), [without(part) for part in parts], len(parts) - 1
    middle = fmean(rest)
    spread = math.sqrt(freedom * fmean((each - middle) ** 2 for each in rest))
    # Sessions that all agree show no spread, which is no proof that there is none (rule of three).
    margin = max(_student(freedom) * spread, 3 / mutants.total())
    return max(whole - margin, 0.0), min(whole + margin, 1.0)


def _student(freedom: int) -> float:
    """Student's t at 97.5%, to within 2%."""
    return 1.96 + 2.37 / freedom + 2.82 / freedom**2 + 5.56 / freedom**4
