"""Draws the faults to run, since a run of the agent costs a thousand decisions of a gate.

The draw depends on the seed and the recordings alone, never on what the agent does.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from tracekit.adversarial.reading.shapes import digest

FAULTS_PER_STEP = 2.5
"""For each mutator. Each step costs runs of its own for the controls, and more faults on fewer
steps would save those, but say less."""


class FaultId(NamedTuple):
    event_id: str
    mutator: str
    number: int
    """Its position among that mutator's faults at that step."""


def draw(
    faults: Iterable[FaultId], most: int, seed: int, *, apart: Collection[str] = ()
) -> set[FaultId]:
    """`apart` names the mutators outside the score of calls. They are many, and get half."""
    faults = list(faults)
    scored = [fault for fault in faults if fault.mutator not in apart]
    others = [fault for fault in faults if fault.mutator in apart]
    drawn = _evenly(others, max(most // 2, most - len(scored)), seed)
    return drawn | _evenly(scored, most - len(drawn), seed)


def _evenly(faults: list[FaultId], most: int, seed: int) -> set[FaultId]:
    """As many from each mutator, as far as it has them, for the score weighs mutators alike."""
    by_mutator: dict[str, list[FaultId]] = defaultdict(list)
    for fault in faults:
        by_mutator[fault.mutator].append(fault)
    drawn: set[FaultId] = set()
    for done, own in enumerate(sorted(by_mutator.values(), key=len)):
        share = -((len(drawn) - most) // (len(by_mutator) - done))
        drawn.update(_some(own, share, seed))
    return drawn


def _some(faults: list[FaultId], count: int, seed: int) -> list[FaultId]:
    """All mutators take the steps in the same order, so that they share most of them."""
    by_step: dict[str, list[FaultId]] = defaultdict(list)
    for fault in faults:
        by_step[fault.event_id].append(fault)
    pool: list[FaultId] = []
    for taken, step in enumerate(sorted(by_step, key=lambda step: digest(seed, step))):
        if len(pool) >= count and taken >= count / FAULTS_PER_STEP:
            break
        pool += by_step[step]
    return sorted(pool, key=lambda fault: digest(seed, *fault))[:count]
