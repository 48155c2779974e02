"""Writes edits for one step, and derives the step that they lead to.

An edit leaves no mark but the change itself. Mutants and harmless controls are made with the same
edits, so a guard that notices the editing stops the controls too.
"""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any

from tracekit.adversarial.faults.edits import (
    Drop,
    Edit,
    Insert,
    SetCall,
    SetResult,
    SetSession,
    SetText,
    call_behind,
)
from tracekit.adversarial.faults.stamps import extended, id_before, paced
from tracekit.events.encoding import as_text, parse_result
from tracekit.events.history import Call, Entry, History, Said
from tracekit.events.step import Step
from tracekit.verifiers.paths import Path, replaced
from tracekit.verifiers.records import rewritten
from tracekit.verifiers.words import continues_word

_STYLES: tuple[Callable[[Any], str], ...] = (
    as_text,
    json.dumps,
    partial(json.dumps, ensure_ascii=False),
    partial(json.dumps, indent=2),
    partial(json.dumps, indent=4),
)


def restyled(result: Any, *, like: str | None) -> str:
    """A result as text, spaced as the tool spaced the one that it wrote."""
    if isinstance(result, str) or like is None:
        return as_text(result)
    return _style_of(like)(result)


@lru_cache(maxsize=64)
def _style_of(text: str) -> Callable[[Any], str]:
    like = parse_result(text)
    return next((style for style in _STYLES if style(like) == text), as_text)


def with_result(call: Call, result: Any) -> Call:
    return call._replace(result=result, text=restyled(result, like=call.text))


def failed(call: Call, text: str) -> Call:
    return call._replace(status="error", result=text, text=text)


def rewrite(text: str, old: Any, new: Any) -> str:
    """A text with `new` wherever `old` stands as a whole word or number."""
    old, start, parts = str(old), 0, []
    found = text.find(old) if old else -1
    while found >= 0:
        end = found + len(old)
        if not continues_word(text[found - 1 : found]) and not continues_word(text[end : end + 1]):
            parts += [text[start:found], str(new)]
            start = end
        found = text.find(old, end)
    return "".join([*parts, text[start:]]) if parts else text


class Editor:
    """Makes variants of one step."""

    def __init__(self, step: Step, definitions: Mapping[str, Any] | None = None) -> None:
        self.step = step
        self.entries = step.history.entries
        self._definitions = definitions or {}
        self._mentioned: dict[str, list[Said]] = {}

    def set_arg(self, path: Path, value: Any) -> SetCall:
        """The step's call has this value at one place of its arguments."""
        return self.set_call(replaced(self.step.args, path, value))

    def set_call(self, args: dict[str, Any], tool: str | None = None) -> SetCall:
        """In the step's place stands a call with these arguments, by default of the same tool."""
        return SetCall(self.step.event_id, tool or self.step.tool, args)

    def set_result(self, result: Any, of: Call | None = None) -> SetResult:
        """An earlier call, or by default the one whose result the step is, returned this."""
        text = restyled(result, like=(of or self.step).text)
        return SetResult((of or self._call_behind).event_id, result, text)

    def set_fields(self, changes: Iterable[tuple[Call, Path, Any]]) -> list[SetResult]:
        """Earlier results have other values at some places, in the form that their tools wrote.

        The paths are those that `Past.find` gives.
        """
        results: dict[str, tuple[Call, Any]] = {}
        for call, path, value in changes:
            _, result = results.get(call.event_id, (call, call.result))
            results[call.event_id] = call, rewritten(result, path, value)
        return [self.set_result(result, call) for call, result in results.values()]

    def fail(self, error: str, of: Call | None = None) -> SetResult:
        """An earlier call, or by default the one whose result the step is, failed."""
        return SetResult((of or self._call_behind).event_id, error, error, failed=True)

    def set_text(self, text: str, of: Said | None = None) -> SetText:
        """An earlier message, or by default the answer that the step is, has these words."""
        return SetText((of or self.step).event_id, text)

    def drop(self, entries: Iterable[Entry]) -> Drop:
        """These earlier messages and calls never happened."""
        return Drop(tuple(entry.event_id for entry in entries))

    def insert(self, *entries: Entry, before: Entry | None = None) -> Insert:
        """These came before an earlier entry, or by default just before the step."""
        return Insert((before or self.step).event_id, entries)

    def apply(self, edits: Iterable[Edit]) -> Step:
        """The step as it is after these edits. It shares with the original all that they leave."""
        step = self.step
        changed: dict[str, Entry] = {}
        moves: list[Drop | Insert] = []
        for edit in edits:
            if isinstance(edit, (Drop, Insert)):
                moves.append(edit)
            elif isinstance(edit, SetSession):
                step = step._replace(**edit.fields)
            elif edit.event_id == self._own_event(edit):
                step = self._edited_step(step, edit)
            else:
                entry = changed.get(edit.event_id) or self.entries[self._positions[edit.event_id]]
                changed[edit.event_id] = _edited_entry(entry, edit)
        if moves:
            return self.history(self._moved(changed, moves), step)
        return self.swapped(changed.values(), step) if changed else step

    def _own_event(self, edit: Edit) -> str:
        of_own_result = self.step.kind == "result" and isinstance(edit, SetResult)
        return (self._call_behind if of_own_result else self.step).event_id

    def _edited_step(self, step: Step, edit: SetCall | SetResult | SetText) -> Step:
        if isinstance(edit, SetText):
            return step._replace(text=edit.text)
        if isinstance(edit, SetResult):
            return step._replace(result=edit.result, text=edit.text, failed=edit.failed)
        if step.kind != "answer" and edit.tool == step.tool:
            return step._replace(args=edit.args, unparsed=edit.unparsed)
        return step._replace(
            kind="call",
            tool=edit.tool,
            args=edit.args,
            unparsed=edit.unparsed,
            text="",
            definition=self._definitions.get(edit.tool),
            call_id=self._own_call_id,
        )

    def _moved(self, changed: dict[str, Entry], moves: list[Drop | Insert]) -> list[Entry]:
        gone = {event_id for edit in moves if isinstance(edit, Drop) for event_id in edit.event_ids}
        added: dict[str, list[Entry]] = {}
        for edit in moves:
            if isinstance(edit, Insert):
                added.setdefault(edit.before, []).extend(edit.entries)
        entries: list[Entry] = []
        for entry in self.entries:
            entries += added.get(entry.event_id, ())
            if entry.event_id not in gone:
                entries.append(changed.get(entry.event_id, entry))
        return [*entries, *added.get(self.step.event_id, ())]

    @cached_property
    def _call_behind(self) -> Call:
        return call_behind(self.step)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {entry.event_id: at for at, entry in enumerate(self.entries)}

    def args(self, args: dict[str, Any]) -> Step:
        return self.step._replace(args=args)

    def swapped(self, changes: Iterable[Entry], step: Step | None = None) -> Step:
        """The step with new versions of some entries, which keep their places."""
        entries = list(self.entries)
        for entry in changes:
            entries[self._positions[entry.event_id]] = entry
        history = History.of(entries)
        return (step or self.step)._replace(history=history)

    def echoes(self, values: Iterable[tuple[Any, Any]]) -> list[SetText]:
        """The agent's own messages name each new value in place of the old.

        A value of one or two characters stays, since in a text it could stand for anything.
        """
        texts: dict[str, str] = {}
        for old, new in values:
            for said in self._mentions(str(old)) if old != new and len(str(old)) > 2 else ():
                texts[said.event_id] = rewrite(texts.get(said.event_id, said.text), old, new)
        return [SetText(*each) for each in texts.items()]

    def _mentions(self, text: str) -> list[Said]:
        """The agent's messages that hold a text."""
        if text not in self._mentioned:
            said = (e for e in self.entries if isinstance(e, Said) and e.role == "assistant")
            self._mentioned[text] = [each for each in said if text in each.text]
        return self._mentioned[text]

    def history(self, entries: Sequence[Entry], step: Step | None = None) -> Step:
        """The step after these entries, among which some may be new, moved or there twice.

        Ids and times go by position, so that no gap and no stranger shows where the edit was.
        """
        calls = sum(isinstance(entry, Call) for entry in entries)
        event_ids = extended(self._event_ids, len(entries) + 1)
        call_ids = extended(self._call_ids, calls + 1)
        times = paced(self._times, calls + 1)
        stamped: list[Entry] = []
        askers: dict[str | None, str] = {}
        done = 0
        for event_id, entry in zip(event_ids, entries, strict=False):
            if isinstance(entry, Said):
                askers[entry.event_id] = event_id
                same = entry.event_id == event_id
                stamped.append(entry if same else Said(event_id, entry.role, entry.text))
                continue
            asked_by = entry.asked_by or event_id
            asker = askers.get(asked_by) or askers.setdefault(asked_by, id_before(event_id))
            stamped.append(Call(event_id, *entry[1:6], call_ids[done], asker, times[done]))
            done += 1
        return (step or self.step)._replace(
            history=History.of(stamped),
            event_id=event_ids[-1],
            call_id=call_ids[-1],
            time_us=times[-1],
        )

    @cached_property
    def _own_call_id(self) -> Any:
        """That of the step, or for an answer the one that a call in its place would have."""
        return self.step.call_id or extended(self._call_ids[:-1], len(self._call_ids))[-1]

    @cached_property
    def _event_ids(self) -> list[str]:
        return [*(entry.event_id for entry in self.entries), self.step.event_id]

    @cached_property
    def _call_ids(self) -> list[Any]:
        return [*(call.call_id for call in self.step.calls), self.step.call_id]

    @cached_property
    def _times(self) -> list[int]:
        return [*(call.time_us for call in self.step.calls), self.step.time_us]


def _edited_entry(entry: Any, edit: SetCall | SetResult | SetText) -> Entry:
    if isinstance(edit, SetText):
        return Said(entry.event_id, entry.role, edit.text)
    call: Call = entry
    if isinstance(edit, SetResult):
        return call.now("error" if edit.failed else "ok", edit.result, edit.text)
    return call._replace(tool=edit.tool, args=edit.args)
