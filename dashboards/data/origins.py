"""Where the values of a call came from, by the matching that the gate's own verifiers use."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tracekit.dashboards.data.replay import StoryRow
from tracekit.dashboards.data.story import RELAYED
from tracekit.events.history import Call, Entry, Said
from tracekit.verifiers.words import find_exact, is_evidence

_MOST_VALUES = 40


class ArgumentOrigin(NamedTuple):
    """One value of a call, and the newest earlier message or result that holds it."""

    path: str
    value: Any
    source: Entry | None
    in_parent: bool = False
    """Whether the source was found in a session above the call's own."""

    @property
    def is_traceable(self) -> bool:
        """False for what no text can be said to hold: true, false, null and empty values."""
        return _is_traceable(self.value)


def origins(lineage: Sequence[StoryRow]) -> list[ArgumentOrigin] | None:
    """For the last place. None if its arguments are no object, or hold too many values to list."""
    arguments = lineage[-1].row.head.arguments
    values = list(_values(arguments, "")) if isinstance(arguments, dict) else None
    if values is None or len(values) > _MOST_VALUES:
        return None
    return [_origin(path, value, lineage) for path, value in values]


def _origin(path: str, value: Any, lineage: Sequence[StoryRow]) -> ArgumentOrigin:
    found = ArgumentOrigin(path, value, None)
    for depth in reversed(range(len(lineage)) if _is_traceable(value) else ()):
        place = lineage[depth]
        if (source := find_exact(value, place.history, is_evidence)) is None:
            continue
        record = place.story.trace.record(source.event_id)
        if record.kind in RELAYED and record.link:
            source = source._replace(event_id=record.link)
        # What a tool tells its sub-session in the user's role is an agent's own words.
        was_delegated = depth > 0 and lineage[depth - 1].row.is_call and record.kind != "quoted"
        if isinstance(source, Said) and source.role == "user" and was_delegated:
            source = source._replace(role="agent")
        found = ArgumentOrigin(path, value, source, in_parent=depth < len(lineage) - 1)
        # A message may only pass on what a parent session holds, so the search goes on above it.
        if isinstance(source, Call):
            break
    return found


def _values(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and (value or not path):
        for key, item in value.items():
            yield from _values(item, f"{path}.{key}" if path else key)
    elif isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield from _values(item, f"{path}[{index}]")
    else:
        yield path, value


def _is_traceable(value: Any) -> bool:
    return isinstance(value, str | int | float) and not isinstance(value, bool) and value != ""
