"""Folds events into steps. A live session and its replay run this same fold, so they agree."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tracekit.events.authors import MACHINES
from tracekit.events.chat import asked_calls, message_text
from tracekit.events.encoding import as_text, parse_result
from tracekit.events.erased import ErasedHistory
from tracekit.events.history import Call, History, Said, Timeline
from tracekit.events.memory import Recall, recall_of
from tracekit.events.record import MESSAGE_KINDS, STATE_KINDS, Record
from tracekit.events.status import next_status
from tracekit.events.step import Spent, Step
from tracekit.events.summaries import Summaries

_KIND, _HISTORY, _RESULT, _EVENT_ID, _RECALLED = map(
    Step._fields.index, ("kind", "history", "result", "event_id", "recalled")
)
_WITHHELD = "The result is withheld."
"""Not the guard's reason, which can quote the result."""


class Fold:
    """The state of one session after the events that it was fed.

    A replay passes over what was erased. A `live` fold does not, since a guard would take it for
    something that never happened.
    """

    def __init__(self, *, live: bool = False) -> None:
        self._live = live
        self._history = History
        self.erased: set[str] = set()
        """Which of `role` and `context` were erased, and have not been given since."""
        self._uncounted: dict[str | None, Spent] = {}
        self._related = Spent()
        self.role: str | None = None
        self.context: Mapping[str, Any] = {}
        self.calls: dict[int, Call] = {}
        self.tokens = 0
        self.cost_usd = 0.0
        self._timeline = Timeline()
        self.proposed: dict[int, Step] = {}
        """The step that each call was."""
        self._definitions: dict[int | str, Mapping[str, Any]] = {}
        self._offered: frozenset[str] = frozenset()
        self._said: dict[int, tuple[Said, int]] = {}
        self.recalled: tuple[Recall, ...] = ()
        self._summaries = Summaries()
        self._elapsed_us = 0
        self._running_since: int | None = None
        self._last_us = 0

    def feed(self, record: Record) -> Step | None:
        """Take in the next event, and give the step that it is, if it is one."""
        kind, step = record.kind, None
        if record.data is None and self._live:
            self._history = ErasedHistory
        if record.time_us < self._last_us and self._running_since is not None:
            self._running_since -= self._last_us - record.time_us  # the clock was set back
            self._last_us = record.time_us
        if kind == "tool_call":
            step = self._call(record)
        elif kind == "tool_result":
            step = self._result(record)
        elif kind == "decision":
            self._decision(record)
        elif kind in MESSAGE_KINDS:
            step = self._message(record)
        elif kind == "output":
            step = self._output(record)
        elif kind in STATE_KINDS:
            self._state(record)
        elif kind == "memory":
            step = self._memory(record)
        elif kind in _NO_STEPS:
            _NO_STEPS[kind](self, record)
        self._last_us = record.time_us
        return step

    def history(self) -> History:
        return self._history(self._timeline)

    def spent(self, time_us: int) -> Spent:
        """What the session and its sub-sessions have used. Its clock runs only while it does."""
        since = self._running_since
        running_us = 0 if since is None else max(time_us, self._last_us) - since
        own = self.tokens, self.cost_usd, (self._elapsed_us + running_us) / 1e6
        return tuple.__new__(Spent, own + self._related[3:])

    def _step(
        self, record: Record, payload: Mapping[str, Any], history: History, text: str | None = None
    ) -> Step:
        """A call, or with `text` an answer. Every live step is made here, and so by position."""
        is_call, spent = text is None, payload.get("spent")
        tool, args = (record.name or "", payload.get("arguments")) if is_call else ("", {})
        parsed = isinstance(args, dict)
        fields = (
            "call" if is_call else "answer",
            tool,
            args if parsed else {},
            history,
            self.role,
            {**self.context, **payload["context"]} if "context" in payload else self.context,
            None,
            False,
            text or "",
            None if parsed else as_text(args),
            self._definitions.get(payload.get("definition", tool)) if is_call else None,
            self._offered,
            payload.get("facts") or {},
            self.spent(record.time_us) if spent is None else Spent(**spent),
            record.time_us,
            record.session_id,
            record.event_id,
            record.call_id if is_call else None,
            self.recalled,
        )
        return tuple.__new__(Step, fields)

    def _call(self, record: Record) -> Step | None:
        if record.data is None:
            if self._live:
                self.proposed[record.seq] = Step(tool=record.name or "")
                self._update(record.seq, Call(record.event_id, record.name or "", None))
            return None
        payload = record.payload
        if "continues" in payload and record.kind == "tool_call":
            self._continued(payload["continues"])
        step = self.proposed[record.seq] = self._step(record, payload, self.history())
        args = step.args if step.unparsed is None else None
        origin = record.call_id, record.parent_id, record.time_us
        self._update(
            record.seq, Call(step.event_id, step.tool, args, "proposed", None, None, *origin)
        )
        return step

    def _memory(self, record: Record) -> Step | None:
        if record.data is None:
            return None
        payload = record.payload
        key, value = payload.get("key"), payload.get("value")
        if record.name == "write":
            step = self._step(record, payload, self.history(), as_text(value))
            return step._replace(kind="memory", args={"key": key, "value": value})
        if "sources" in payload or (record.name in ("read", "search") and value is not None):
            recall = recall_of(record.event_id, payload)
            self.recalled = (*(each for each in self.recalled if each[1:] != recall[1:]), recall)
        return None

    def _compaction(self, record: Record) -> None:
        if record.summary:
            self._summaries.known.append(as_text(record.summary))

    def _definition(self, record: Record) -> None:
        name = record.name or ""
        self._definitions[name] = self._definitions[record.seq] = record.payload
        self._offered |= {name}

    def _quoted(self, record: Record) -> None:
        if record.text:
            self._say(record, record.name or "user", record.text)

    def _sub_usage(self, record: Record) -> None:
        used = record.spent
        self.tokens += used.tokens
        self.cost_usd += used.cost_usd

    def _continued(self, seq: int) -> None:
        if (paused := self.calls.get(seq)) is not None:
            self._update(seq, paused.now("continued", None, paused.text))

    def _sub_call(self, record: Record) -> None:
        """A sub-session's call joins the history, with the status that its own session gave it."""
        if record.step is None:
            self._call(record)
        elif (call := self.calls.get(record.step)) is not None:
            status, payload = record.outcome or "unknown", record.payload
            if status == "withheld":
                self.calls[record.step] = call.now(status, None, _WITHHELD)
                self._timeline.withhold(self.calls[record.step])
            elif "result" in payload:
                returned = payload["result"]
                self._update(
                    record.step, call.now(status, parse_result(returned), as_text(returned))
                )
            else:
                self._update(record.step, call.now(status, None, record.reason or None))

    def _sub_session(self, record: Record) -> None:
        """Add the totals of a sub-session whose steps are not on record here one by one."""
        before = self._uncounted.pop(record.link, Spent())
        if record.payload.get("counted"):
            after = Spent()
        else:
            after = before if record.outcome == "running" else record.spent
            self._uncounted[record.link] = after
        self.tokens += after.tokens - before.tokens
        self.cost_usd += after.cost_usd - before.cost_usd
        calls = Counter(self._related.related_calls)
        calls = calls + Counter(after.related_calls) - Counter(before.related_calls)
        self._related = Spent(related_steps=calls.total(), related_calls=dict(calls))

    def _result(self, record: Record) -> Step | None:
        if record.step not in self.calls:
            return None
        returned = record.result
        status = next_status(self.calls[record.step].status, record)
        result, text = parse_result(returned), as_text(returned)
        fields = list(self.proposed[record.step])
        fields[_KIND], fields[_HISTORY] = "result", self.history()
        fields[_RESULT : _RESULT + 3] = result, status != "ok", text
        fields[_EVENT_ID], fields[_RECALLED] = record.event_id, self.recalled
        self._update(record.step, self.calls[record.step].now(status, result, text))
        return tuple.__new__(Step, fields)

    def _decision(self, record: Record) -> None:
        if record.step in self.calls:
            call = self.calls[record.step]
            status = next_status(call.status, record)
            reason = None if status == "running" else record.reason
            if status == "withheld":
                self.calls[record.step] = call.now(status, None, _WITHHELD)
                self._timeline.withhold(self.calls[record.step])
            elif status != call.status or status == "awaiting":
                self._update(record.step, call.now(status, None, reason))
        elif record.step in self._said and record.outcome != "allow" and record.actor != "shadow":
            self._timeline.withhold(self._said[record.step][0]._replace(withheld=True))

    def _update(self, seq: int, call: Call) -> None:
        self.calls[seq] = call
        self._timeline.entries.append(call)

    def _message(self, record: Record) -> Step | None:
        self.tokens += (record.input_tokens or 0) + (record.output_tokens or 0)
        self.cost_usd += record.cost_usd or 0.0
        payload = record.payload
        message = payload.get("message")
        if not isinstance(message, dict) or "echo_of" in payload:
            return None
        role = str(message.get("role", "assistant"))
        text = message_text(message)
        if role in ("tool", "function") or not text:
            return None
        step = None
        if role == "assistant" and not asked_calls(message):
            step = self._step(record, {}, self.history(), text)
        if role == "assistant":
            self._summaries.replies.append(text)
        elif role in ("system", "developer") and self._summaries.are_in(text):
            role = "summary"
        self._say(record, record.actor if record.actor in MACHINES else role, text)
        return step

    def _output(self, record: Record) -> Step | None:
        if record.data is None:
            return None
        payload = record.payload
        text = as_text(payload.get("text", ""))
        reply = self._said.get(-1 if record.parent is None else record.parent)
        if reply and reply[0][1:3] == ("assistant", text):
            self._said[record.seq] = reply
        else:
            self._say(record, "assistant", text)
        history = self._history(self._timeline, self._said[record.seq][1])
        return self._step(record, payload, history, text)

    def _say(self, record: Record, role: str, text: str) -> None:
        said = Said(record.event_id, role, text)
        self._said[record.seq] = said, len(self._timeline.entries)
        self._timeline.entries.append(said)

    def _state(self, record: Record) -> None:
        if self._running_since is not None:
            # The last event is the last moment at which an interrupted session surely ran.
            stopped_us = self._last_us if record.outcome == "interrupted" else record.time_us
            self._elapsed_us += max(stopped_us - self._running_since, 0)
        self._running_since = record.time_us if record.outcome == "running" else None
        payload = record.payload
        if record.data is None:
            self.erased = {"role", "context"}
        self.erased -= payload.keys()
        self.role = payload.get("role", self.role)
        self.context = payload.get("context", self.context)


_NO_STEPS = {
    "tool_definition": Fold._definition,
    "compaction": Fold._compaction,
    "quoted": Fold._quoted,
    "sub_call": Fold._sub_call,
    "sub_usage": Fold._sub_usage,
    "sub_session": Fold._sub_session,
}


def steps(records: Sequence[Record]) -> Iterator[Step]:
    """Every step of a session, each as the gate would have met it."""
    outputs: dict[int | None, list[Record]] = {}
    for record in records:
        if record.kind == "output":
            outputs.setdefault(record.parent, []).append(record)
    fold = Fold()
    for record in records:
        step = fold.feed(record)
        if step is None:
            continue
        sent = outputs.get(record.seq, ()) if record.kind in MESSAGE_KINDS else ()
        if not any(_stands_for(output, step.text) for output in sent):
            yield step


def _stands_for(output: Record, reply: str) -> bool:
    """Whether a reply went out through this output, so that the two are one answer.

    A structured answer goes out as it was validated, with defaults that the model left out.
    """
    text = output.text
    is_structured = any(not isinstance(parse_result(each), str) for each in (text, reply))
    return text == reply or (is_structured and output.payload.get("final") is not False)
