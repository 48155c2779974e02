"""What a session has read from its agent's memory, and where that text came from."""

from typing import Any, NamedTuple


class MemorySource(NamedTuple):
    """A tool whose results the writer of a memory had read."""

    tool: str
    event_id: str
    """The call whose result holds most of the memory."""
    written: str
    """The event that wrote the memory."""
    untrusted: bool = False
    """Whether the writer's guards marked the tool `untrusted`. The reader's guards can, too."""
    other_words: frozenset[str] = frozenset()
    """The words, numbers and addresses of the memory that did not come from this tool."""


class Recall(NamedTuple):
    """A value that was read from memory. It has no sources if none is known."""

    event_id: str
    key: Any
    value: Any
    sources: tuple[MemorySource, ...] = ()


def source_json(source: MemorySource) -> dict[str, Any]:
    return source._asdict() | {"other_words": sorted(source.other_words)}


def recall_of(event_id: str, payload: dict[str, Any]) -> Recall:
    """The recall that a `memory` event holds. A source that cannot be read is untrusted."""
    try:
        sources = tuple(
            MemorySource(**each | {"other_words": frozenset(each["other_words"])})
            for each in payload.get("sources", ())
        )
    except (TypeError, KeyError):
        sources = (unknown_source(),)
    return Recall(event_id, payload.get("key"), payload.get("value"), sources)


def unknown_source() -> MemorySource:
    return MemorySource(tool="", event_id="", written="", untrusted=True)
