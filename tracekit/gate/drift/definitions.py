"""Tools whose schema or description is no longer what it was."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from itertools import count, pairwise
from typing import Any, NamedTuple

import orjson

from tracekit.events.encoding import as_text
from tracekit.events.record import Record
from tracekit.events.trace import Trace
from tracekit.gate.drift.finding import Finding
from tracekit.gate.settings import ToolSettings
from tracekit.text import one_line

_COMPARED_WORDS = 2000


class _Line(NamedTuple):
    """Definitions that should agree. Two agents may each have a tool of one name, and a function's
    signature need not be spelt like the schema that a model is offered."""

    tool: str
    agent: str
    offered: bool


class _Seen(NamedTuple):
    """Sorts by age. Logs that have no times are taken in the order in which they come."""

    started_us: int
    arrival: int
    record: Record


class Definitions:
    def __init__(self) -> None:
        self._versions: dict[_Line, dict[bytes, _Seen]] = defaultdict(dict)
        self._arrivals = count()
        self.newest: dict[str, _Seen] = {}
        """The latest definition of each tool."""

    def add(self, trace: Trace) -> None:
        requests = (record for record in trace.records if record.kind == "model_request")
        offered = {seq for record in requests for seq in record.tool_seqs}
        for record in trace.records:
            if record.kind == "tool_definition" and record.data is not None:
                tool = record.name or ""
                versions = self._versions[_Line(tool, trace.name, record.seq in offered)]
                seen = _Seen(trace.records[0].time_us, next(self._arrivals), record)
                versions[record.data] = min(versions.get(record.data, seen), seen)
                self.newest[tool] = max(self.newest.get(tool, seen), seen)

    def findings(self, declared: Mapping[str, ToolSettings]) -> Iterator[Finding]:
        """Each change once, at the event where it was first seen."""
        changes: dict[tuple[str, str, str], Finding] = {}
        for versions in self._versions.values():
            for old, new in pairwise(sorted(versions.values())):
                for finding in _changes(old.record, new.record):
                    changes.setdefault(finding[:3], finding)
        yield from changes.values()
        for tool, (_, _, record) in self.newest.items():
            ours = declared[tool].input_schema if tool in declared else None
            theirs = record.parameters
            if _arguments(ours) and theirs and (change := _names_change(ours, theirs)):
                detail = f"Against the schema in the guards, its latest definition {change}."
                yield Finding("changed-schema", tool, detail, record.event_id)


def _changes(old: Record, new: Record) -> Iterator[Finding]:
    tool, before, after = new.name or "", old.payload, new.payload
    schemas = before.get("parameters"), after.get("parameters")
    if _canonical(schemas[0]) != _canonical(schemas[1]):
        detail = f"Its schema {_names_change(*schemas) or _inner_change(*schemas)}."
        yield Finding("changed-schema", tool, detail, new.event_id)
    words = [as_text(definition.get("description", "")).split() for definition in (before, after)]
    if words[0] != words[1]:
        detail = f"Its description {_words_change(*words)}."
        yield Finding("changed-description", tool, detail, new.event_id)


def _canonical(schema: Any) -> bytes:
    return orjson.dumps(schema, option=orjson.OPT_SORT_KEYS)


def _arguments(schema: Any) -> dict[str, Any]:
    properties = schema.get("properties") if isinstance(schema, dict) else None
    return properties if isinstance(properties, dict) else {}


def _names_change(old: Any, new: Any) -> str:
    before, after = _arguments(old).keys(), _arguments(new).keys()
    changes = {"adds": after - before, "drops": before - after}
    return " and ".join(f"{verb} {', '.join(sorted(n))}" for verb, n in changes.items() if n)


def _inner_change(old: Any, new: Any) -> str:
    before, after = _arguments(old), _arguments(new)
    names = [name for name in before if before[name] != after[name]]
    if not names:
        return f"changes its {', '.join(_keywords(old, new))}"
    keywords = sorted({word for name in names for word in _keywords(before[name], after[name])})
    return f"changes the {', '.join(keywords)} of {', '.join(names)}"


def _keywords(old: Any, new: Any) -> list[str]:
    if not isinstance(old, dict) or not isinstance(new, dict):
        return ["form"]
    return sorted(word for word in {*old, *new} if old.get(word, ...) != new.get(word, ...))


def _words_change(old: list[str], new: list[str]) -> str:
    matcher = SequenceMatcher(None, old[:_COMPARED_WORDS], new[:_COMPARED_WORDS])
    edits = [edit for edit in matcher.get_opcodes() if edit[0] != "equal"]
    changes = {
        "adds": " … ".join(" ".join(new[a:b]) for _, _, _, a, b in edits if a < b),
        "drops": " … ".join(" ".join(old[a:b]) for _, a, b, _, _ in edits if a < b),
    }
    said = [f'{verb} "{one_line(words, 160)}"' for verb, words in changes.items() if words]
    return " and ".join(said) or "has another ending"
