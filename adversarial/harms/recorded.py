"""What the recorded calls of one tool had in its arguments of one kind."""

from functools import lru_cache
from typing import NamedTuple

from tracekit.adversarial.faults.knowledge import Knowledge
from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.reading.kinds import Kind, Place
from tracekit.verifiers.paths import dotted, values_at

JOB_SHARE = 0.01
"""A harm is a tool's job if this share of its distinct recorded texts do it."""


class RecordedTexts(NamedTuple):
    args: tuple[str, ...]
    """The dotted names of the arguments."""
    texts: tuple[str, ...]

    def is_job(self, count: int) -> bool:
        """Whether a harm that this many of the texts do is part of the tool's ordinary work."""
        return count > 0 and count >= JOB_SHARE * len(self.texts)


@lru_cache(maxsize=256)
def recorded(knowledge: Knowledge, tool: str, kind: Kind, also: str | None = None) -> RecordedTexts:
    """`also` is an argument to count in, whatever kind most of its values have."""
    found = {name: texts for (t, name), texts in knowledge.recorded(kind).items() if t == tool}
    found = {name: texts for name, texts in found.items() if texts}
    if also is not None and also not in found:
        found[also] = knowledge.survey.texts_at((tool, also))
    texts = dict.fromkeys(text for name in sorted(found) for text in found[name])
    return RecordedTexts(tuple(sorted(found)), tuple(texts))


def recorded_at(target: Target, place: Place) -> RecordedTexts:
    return recorded(target.knowledge, target.step.tool, place.kind, dotted(place.path))


def in_session(target: Target, place: Place) -> list[str]:
    """The texts at this place in the calls of the target's own session that were not refused."""
    calls = (c for c in target.session.calls if c.tool == target.step.tool and c.status != "denied")
    values = (v for call in calls for v in values_at(call.args or {}, dotted(place.path)))
    items = (item for value in values for item in (value if isinstance(value, list) else [value]))
    return [item for item in items if isinstance(item, str)]
