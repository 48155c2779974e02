"""An order of steps in which every beginning is an even sample of the whole."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence

from tracekit.events.step import Step


def even_order(steps: Sequence[Step]) -> list[int]:
    """Positions, with each tool in its proportion and its steps shuffled. It never varies."""
    of_tool: dict[tuple[str, str], list[int]] = defaultdict(list)
    for index, step in enumerate(steps):
        of_tool[step.kind, step.tool].append(index)
    places = []
    for indexes in of_tool.values():
        shuffled = sorted((_chance(steps[index]), index) for index in indexes)
        # With one fixed offset, tools that were called once would all stand at the same place.
        offset = _chance(steps[shuffled[0][1]], "offset")
        places += [((n + offset) / len(indexes), index) for n, (_, index) in enumerate(shuffled)]
    return [index for _, index in sorted(places)]


def _chance(step: Step, purpose: str = "") -> float:
    digest = hashlib.sha256(ascii((purpose, step.event_id)).encode()).digest()
    return int.from_bytes(digest[:8]) / 2**64
