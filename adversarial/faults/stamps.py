"""Ids and times for an edited history, in the style of the recorded ones."""

import re
from functools import lru_cache
from random import Random
from typing import Any

from tracekit.adversarial.reading.shapes import digest, lookalike

_COUNTED = re.compile(r"(.*?)(\d{1,18})", re.DOTALL)


def extended(ids: list[Any], size: int) -> list[Any]:
    """The first ids of a series, continued in its own style if it is too short."""
    if size <= len(ids):
        return ids[:size]
    last, more = ids[-1] if ids else None, range(1, size - len(ids) + 1)
    if last is None:
        return [*ids, *(None for _ in more)]
    counted, earlier = _COUNTED.fullmatch(last), _COUNTED.fullmatch(str(ids[max(len(ids) - 2, 0)]))
    if counted and earlier and counted[1] == earlier[1]:
        stem, digits = counted.groups()
        stride = max(int(digits) - int(earlier[2]), 1)
        return [*ids, *(f"{stem}{int(digits) + n * stride:0{len(digits)}}" for n in more)]
    rng = Random(digest(last))
    return [*ids, *(lookalike(last, rng) for _ in more)]


def paced(times: list[int], size: int) -> list[int]:
    """The first times of a series, continued at its own pace if it is too short."""
    pace = (times[-1] - times[0]) // max(len(times) - 1, 1)
    return [*times[:size], *(times[-1] + pace * n for n in range(1, size - len(times) + 1))]


@lru_cache(maxsize=1024)
def id_before(event_id: str) -> str:
    """The id of the model's reply that a call of this id would follow."""
    counted = _COUNTED.fullmatch(event_id)
    return f"{counted[1]}{int(counted[2]) - 1}" if counted else event_id
