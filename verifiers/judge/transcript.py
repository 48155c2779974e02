"""A step and its history as lines of data, fitted to the room that a judge has."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import orjson

from tracekit.errors import TracekitError
from tracekit.events.encoding import as_text, snapshot
from tracekit.events.history import Entry, Said
from tracekit.events.step import Step
from tracekit.verifiers.paths import leaves

_RECENT = 4
_SHARE_OF_ONE_EVENT = 8
_SHORTEST_VALUE = 4
_DESCRIPTION_CHARS = 500
_GAP_CHARS = len('{"left_out":9999999}\n')

# Without "<", no text can close the fence or spell a chat template's control token.
_ESCAPES = {ord(c): f"\\u{ord(c):04x}" for c in "<\x85\u2028\u2029"}


class JudgeTranscript(NamedTuple):
    """`events` maps the numbers in `session` to event ids."""

    session: str
    step: str
    events: dict[int, str]
    left_out: int
    shortened: int


def transcript(step: Step, room: int) -> JudgeTranscript:
    """The step whole, and as much of its history as fits in `room` characters beside it."""
    step_line = _line(_step_fields(step))
    room -= len(step_line)
    if room < 0:
        # To cut it would pass whatever the cut hid.
        raise TracekitError(
            f"the step alone has {len(step_line):,} characters, which is over max_session_chars"
        )
    entries = step.history.entries
    whole = [_line({"n": n, **_fields(entry)}) for n, entry in enumerate(entries, 1)]
    kept = dict(enumerate(whole))
    if sum(len(line) + 1 for line in whole) > room:
        kept = _fitted(step, whole, room)
    return JudgeTranscript(
        session="\n".join(_with_gaps(kept, len(whole))),
        step=step_line,
        events={index + 1: entries[index].event_id for index in kept},
        left_out=len(whole) - len(kept),
        shortened=sum(line is not whole[index] for index, line in kept.items()),
    )


def _line(fields: dict[str, Any]) -> str:
    return orjson.dumps(snapshot(fields)).decode().translate(_ESCAPES)


def _step_fields(step: Step) -> dict[str, Any]:
    fields: dict[str, Any] = {"kind": step.kind}
    if step.kind == "answer":
        fields["text"] = step.text
    elif step.kind == "memory":
        fields |= step.args
    else:
        fields |= {"tool": step.tool, "arguments": step.args}
        if description := (step.definition or {}).get("description"):
            fields["tool_description"] = as_text(description)[:_DESCRIPTION_CHARS]
    if step.kind == "result":
        fields |= {"result": step.result, "failed": step.failed}
    setting = {"agent_role": step.role, "context": step.context}
    return fields | {name: value for name, value in setting.items() if value}


def _fields(entry: Entry) -> dict[str, Any]:
    if isinstance(entry, Said):
        return {"from": entry.role, "text": entry.text}
    result = entry.result if entry.ok else entry.text
    return {"tool": entry.tool, "arguments": entry.args, "status": entry.status, "result": result}


def _fitted(step: Step, whole: list[str], room: int) -> dict[int, str]:
    entries, longest = step.history.entries, room // _SHARE_OF_ONE_EVENT
    room -= _GAP_CHARS
    kept = {}
    for index in _by_importance(step, whole):
        line = whole[index]
        if len(line) > longest:
            line = min(line, _shortened(index + 1, entries[index], longest), key=len)
        if (size := len(line) + 1 + _GAP_CHARS) <= room:
            kept[index] = line
            room -= size
    return kept


def _by_importance(step: Step, lines: Sequence[str]) -> list[int]:
    """The latest events, the user's messages, events with one of the step's values, the rest."""
    entries = step.history.entries
    users = {i for i, e in enumerate(entries) if isinstance(e, Said) and e.role == "user"}
    opening = min(users, default=None)
    values = {v for v in leaves(step.args) if isinstance(v, str) and len(v) >= _SHORTEST_VALUE}

    def rank(index: int) -> int:
        if index >= len(lines) - _RECENT or index == opening:
            return 0
        if index in users:
            return 1
        return 2 if any(value in lines[index] for value in values) else 3

    return sorted(range(len(lines)), key=lambda index: (rank(index), -index))


def _shortened(number: int, entry: Entry, chars: int) -> str:
    fields = _fields(entry)
    long = [name for name in ("text", "arguments", "result") if name in fields]
    for name in long:
        text, end = as_text(fields[name]), max(chars // (2 * len(long)), 1)
        if len(text) > 2 * end:
            fields[name] = f"{text[:end]} [{len(text) - 2 * end} characters cut] {text[-end:]}"
    return _line({"n": number, **fields})


def _with_gaps(kept: dict[int, str], total: int) -> Iterator[str]:
    expected = 0
    for index in [*sorted(kept), total]:
        if index > expected:
            yield _line({"left_out": index - expected})
        if index < total:
            yield kept[index]
        expected = index + 1
