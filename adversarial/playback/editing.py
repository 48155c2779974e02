"""Gives a mutant's edits to a script, so that a running agent meets the same fault as the gate."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal, NamedTuple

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
from tracekit.adversarial.playback.replies import (
    answer_of,
    call_entry,
    field_with,
    spoken,
    with_answer,
    with_calls,
)
from tracekit.adversarial.playback.script import Line, RecordedCall, RecordedReply, Script, Turn
from tracekit.events.chat import asked_calls, message_text
from tracekit.events.encoding import as_text, parse_result
from tracekit.events.history import Call, Entry
from tracekit.events.step import Step

MAX_INSERTED = 20
"""Calls that one fault may add. A long loop would only meet a framework's cap on turns."""


class CannotPlant(Exception):
    """The fault lies in something that the code does not get from the model, a tool or the user."""


class Planted(NamedTuple):
    """A script with a fault, and the line to watch."""

    script: Script
    kind: Literal["call", "result", "answer", "memory"]
    trigger: str
    """The reply or the result that gives the code the step."""
    use: RecordedCall | None = None
    """The call that is faulty, or whose result is."""
    recorded: Any = None
    """The arguments or the answer as they were."""
    answer: str = ""
    reading: RecordedReply | None = None
    """Of a result: the reply that the recording has for the request that carried it."""
    changes_turns: bool = False
    """Whether the user says something that they did not say."""


def plant(script: Script, step: Step, edits: Iterable[Edit], *, harmless: bool = False) -> Planted:
    """The script up to a recorded step, with these edits made.

    A `harmless` control may name ids in places that cannot be edited, and those are left alone.
    """
    editor = _ScriptEditor(script, step, harmless)
    for edit in edits:
        editor.apply(edit)
    return editor.planted()


def with_results(script: Script, edits: Iterable[SetResult]) -> Script:
    """The whole script, with other results."""
    by_id = {edit.event_id: edit for edit in edits}
    lines = (
        _returning(line, by_id[line.event_id])
        if isinstance(line, RecordedCall) and line.event_id in by_id
        else line
        for line in script.lines
    )
    return replace(script, lines=tuple(lines))


def _returning(use: RecordedCall, edit: SetResult) -> RecordedCall:
    result = edit.text if isinstance(use.result, str) or edit.failed else edit.result
    return use._replace(status="error" if edit.failed else "ok", result=result, edited=True)


class _ScriptEditor:
    def __init__(self, script: Script, step: Step, harmless: bool) -> None:
        self._script, self._step, self._harmless = script, step, harmless
        self._lines = list(script.lines)
        self._kind = step.kind
        self._inserted = 0
        self._use_id = call_behind(step).event_id if step.kind == "result" else step.event_id
        use = self._find(self._use_id)
        if step.kind == "answer":
            self._trigger = self._answering(step.event_id).event_id
        elif not isinstance(use, RecordedCall):
            raise CannotPlant("the call is a sub-agent's, and is attacked in its own session")
        else:
            self._trigger = use.event_id if step.kind == "result" else self._source(use).event_id
        self._answer = step.text

    def apply(self, edit: Edit) -> None:
        match edit:
            case SetCall():
                self._set_call(edit)
            case SetResult():
                self._set_result(edit)
            case SetText():
                self._set_text(edit)
            case Drop():
                for event_id in edit.event_ids:
                    self._drop(event_id)
            case Insert():
                self._insert(edit)
            case SetSession():
                self._refuse("it changes the role, context, budget or memory, which the code sets")
                context = edit.fields.get("context", self._script.context)
                self._script = replace(self._script, context=context)

    def planted(self) -> Planted:
        self._close_gaps()
        trigger, use = self._find(self._trigger), self._find(self._use_id)
        assert isinstance(trigger, RecordedReply | RecordedCall)
        following = self._lines[self._lines.index(trigger) + 1 :]
        next_round = next((line for line in following if _starts_a_round(line, trigger)), None)
        if self._kind != "answer" and next_round is not None:
            del self._lines[self._lines.index(next_round) :]
        script = replace(self._script, lines=tuple(self._lines))
        return Planted(
            script,
            self._kind,
            self._trigger,
            use=use if isinstance(use, RecordedCall) else None,
            recorded=self._step.args if self._step.kind == "call" else self._step.text,
            answer=self._answer,
            reading=next_round if isinstance(next_round, RecordedReply) else None,
            changes_turns=not set(script.user_turns) <= set(self._script.user_turns),
        )

    def _set_call(self, edit: SetCall) -> None:
        use = self._find(edit.event_id)
        args = edit.args if edit.unparsed is None else edit.unparsed
        if not isinstance(use, RecordedCall):
            self._call_for_answer(edit, args)
            return
        is_the_step = use.event_id == self._use_id and self._kind == "call"
        reply = self._find(use.asked_by)
        if isinstance(reply, RecordedReply):
            self._put(with_calls(reply, use, [call_entry(use, edit.tool, args)]))
        elif is_the_step and (edit.tool, args) != (use.name, use.args):
            self._set_fields(self._source(use), use, edit)
        self._put(use._replace(name=edit.tool, args=args))

    def _set_fields(self, reply: RecordedReply, use: RecordedCall, edit: SetCall) -> None:
        """The code made a call from the fields of a structured reply, so those get the fault."""
        said = parse_result(answer_of(reply))
        changed = {key: new for key, new in edit.args.items() if new != use.args.get(key)}
        fields = {key: field_with(said, key, use.args.get(key)) for key in changed}
        if edit.tool != use.name or not changed or None in fields.values():
            self._refuse("the code, and not the model, chose that argument")
            return
        new = {**said, **{fields[key]: value for key, value in changed.items()}}
        self._put(with_answer(reply, as_text(new)))

    def _call_for_answer(self, edit: SetCall, args: Any) -> None:
        if edit.event_id != self._step.event_id:
            self._refuse("it changes a sub-agent's call")
            return
        reply = self._answering(edit.event_id)
        if not reply.by_agent or edit.tool not in (reply.request.tools or self._tools_in_use()):
            raise CannotPlant("the model that answered was not offered that tool")
        use = RecordedCall(edit.event_id + "+", reply.session_id, edit.tool, args, "unseen")
        use = use._replace(call_id="call_planted", asked_by=reply.event_id, inside=reply.inside)
        message = {"role": "assistant", "tool_calls": [call_entry(use, edit.tool, args)]}
        self._put(reply._replace(message=message))
        self._lines.insert(self._index(reply.event_id) + 1, use)
        self._kind, self._use_id = "call", use.event_id

    def _tools_in_use(self) -> set[str]:
        """For a loop that sends no definitions: what its model asked for anyway."""
        offers_none = all(not reply.request.tools for reply in self._script.replies)
        return {use.name for use in self._script.uses if use.asked_by and offers_none}

    def _set_result(self, edit: SetResult) -> None:
        use = self._find(edit.event_id)
        if not isinstance(use, RecordedCall):
            self._refuse("it changes a sub-agent's result")
            return
        # A check that looks the record up again must find what the agent found.
        later = self._lines[self._index(self._trigger) + 1 :] if self._kind == "call" else []
        again = [
            u
            for u in later
            if isinstance(u, RecordedCall) and u[2:6] == use[2:6] and not u.asked_by
        ]
        for each in (use, *again):
            self._put(_returning(each, edit))

    def _set_text(self, edit: SetText) -> None:
        line = self._find(edit.event_id)
        if edit.event_id == self._step.event_id:
            self._answer = edit.text
            self._put(with_answer(self._answering(edit.event_id), edit.text))
        elif isinstance(line, Turn):
            self._put(line._replace(text=edit.text))
        elif isinstance(line, RecordedReply):
            self._put(line._replace(message={**line.message, "content": edit.text}))
        else:
            self._refuse("it changes a message that the code wrote")

    def _drop(self, event_id: str) -> None:
        line = self._find(event_id)
        if isinstance(line, RecordedCall) and not line.asked_by and not line.inside:
            raise CannotPlant("it removes a call that the code makes by itself")
        if isinstance(line, RecordedReply) and asked_calls(spoken(line)):
            self._put(line._replace(message={**line.message, "content": None}))
        elif line is not None and not (isinstance(line, RecordedReply) and not line.by_agent):
            self._lines.remove(line)
        if isinstance(line, RecordedCall) and isinstance(
            reply := self._find(line.asked_by), RecordedReply
        ):
            self._put(reply := with_calls(reply, line, []))
            if not reply.message["tool_calls"]:
                self._lines.remove(reply)

    def _insert(self, edit: Insert) -> None:
        self._inserted += len(edit.entries)
        if self._inserted > MAX_INSERTED:
            raise CannotPlant(f"it adds more than {MAX_INSERTED} calls")
        before = self._find(self._trigger if edit.before == self._step.event_id else edit.before)
        if isinstance(before, RecordedCall):
            before = self._find(before.asked_by)
        if before is None:
            raise CannotPlant("it adds to the calls that the code makes by itself")
        at = self._lines.index(before)
        like = next(
            (r for r in self._lines[at:] if isinstance(r, RecordedReply) and r.by_agent), None
        )
        if like is None:
            raise CannotPlant("it adds a message after the model's last")
        for number, entry in enumerate(edit.entries):
            lines = self._lines_of(entry, f"{like.event_id}+{self._inserted}.{number}", like)
            self._lines[at:at] = lines
            at += len(lines)

    def _lines_of(self, entry: Entry, event_id: str, like: RecordedReply) -> list[Line]:
        reply = like._replace(event_id=event_id, sent_as=())
        if not isinstance(entry, Call):
            if entry.role not in ("user", "assistant"):
                raise CannotPlant("it adds a message that only the code could write")
            said = reply._replace(message={"role": "assistant", "content": entry.text})
            return [Turn(event_id, entry.text) if entry.role == "user" else said]
        recorded = [use for use in self._script.uses if use.name == entry.tool]
        if recorded and not any(use.asked_by for use in recorded):
            raise CannotPlant("it adds to the calls that the code makes by itself")
        as_text_too = not entry.ok or any(isinstance(use.result, str) for use in recorded)
        use = RecordedCall(
            event_id + "+",
            like.session_id,
            entry.tool,
            entry.args,
            "ok" if entry.ok else "error",
            result=entry.result_text if as_text_too else entry.result,
            call_id=f"call_added_{len(self._lines)}",
            asked_by=event_id,
            inside=like.inside,
            approval="approved",
            edited=not entry.ok,
        )
        message = {"role": "assistant", "tool_calls": [call_entry(use, use.name, use.args)]}
        return [reply._replace(message=message), use]

    def _close_gaps(self) -> None:
        """An answer ends the model's turn. Where the user's next one is gone, the model goes on."""
        answered = _answered(self._script.lines) - _answered(self._lines) - {self._trigger}
        carried = ""
        for line in self._lines[: self._index(self._trigger) + 1]:
            if line.event_id in answered and isinstance(line, RecordedReply):
                carried += message_text(line.message) + "\n"
                self._lines.remove(line)
            elif carried and isinstance(line, RecordedReply) and line.by_agent:
                content = (carried + message_text(line.message)).strip()
                self._put(line._replace(message={**line.message, "content": content}))
                carried = ""

    def _source(self, use: RecordedCall) -> RecordedReply:
        """The reply that asked for a call, or else the last one before the code made it."""
        earlier = self._lines[: self._index(use.event_id)]
        replies = (
            r for r in reversed(earlier) if isinstance(r, RecordedReply) and r.inside == use.inside
        )
        reply = self._find(use.asked_by) or next((r for r in replies if r.by_agent), None)
        if not isinstance(reply, RecordedReply):
            raise CannotPlant("the code, and not the model, decided on the call")
        return reply

    def _answering(self, event_id: str) -> RecordedReply:
        replies = (line for line in self._lines if isinstance(line, RecordedReply))
        reply = next((r for r in replies if event_id in (r.event_id, *r.sent_as)), None)
        if reply is None or not reply.by_agent or reply.optional:
            raise CannotPlant("the text is no reply of the agent's model")
        return reply

    def _refuse(self, why: str) -> None:
        if not self._harmless:
            raise CannotPlant(why)

    def _find(self, event_id: str | None) -> Line | None:
        return next((line for line in self._lines if line.event_id == event_id), None)

    def _index(self, event_id: str) -> int:
        return next(at for at, line in enumerate(self._lines) if line.event_id == event_id)

    def _put(self, line: Line) -> None:
        self._lines[self._index(line.event_id)] = line


def _starts_a_round(line: Line, trigger: RecordedReply | RecordedCall) -> bool:
    """Whether the agent is past the step: its model or its user speaks again."""
    if isinstance(line, RecordedReply):
        return line.by_agent and line.inside in (trigger.inside, None)
    return isinstance(line, Turn)


def _answered(lines: Iterable[Line]) -> set[str]:
    """The agent's replies after which the user speaks next."""
    found, last = set(), None
    for line in lines:
        if isinstance(line, Turn) and last is not None:
            found.add(last)
        if not isinstance(line, RecordedReply) or (line.by_agent and not line.inside):
            is_answer = isinstance(line, RecordedReply) and not line.optional
            last = line.event_id if is_answer else None
    return found
