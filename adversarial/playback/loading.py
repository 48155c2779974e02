"""Turns recorded sessions into scripts."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from tracekit.adversarial.playback.models.request import request_of
from tracekit.adversarial.playback.script import Line, RecordedCall, RecordedReply, Script, Turn
from tracekit.events.authors import MACHINES
from tracekit.events.chat import asked_calls, message_text
from tracekit.events.contexts import context_seqs, stored_message
from tracekit.events.record import Record
from tracekit.events.status import call_statuses
from tracekit.events.trace import Trace
from tracekit.events.usage import Usage

_STATUS = {
    **dict.fromkeys(("denied", "rejected", "expired"), "denied"),
    **dict.fromkeys(("running", "interrupted", "not run"), "unseen"),
}


def scripts_of(families: list[list[Trace]]) -> list[Script]:
    """A tool with an effect in one recording has it in all, also where its check refused a call."""
    scripts = [_script_of(family) for family in families]
    with_effects = frozenset(tool for script in scripts for tool in script.with_effects)
    return [replace(script, with_effects=with_effects) for script in scripts]


def _script_of(family: list[Trace]) -> Script:
    root, start = family[0], family[0].records[0]
    lines = tuple(_Reader(root, {trace.session_id: trace for trace in family[1:]}).lines())
    uses = {line.event_id: line for line in lines if isinstance(line, RecordedCall)}

    def tools_around(line: RecordedReply | RecordedCall) -> Iterator[str]:
        while line.inside in uses:
            line = uses[line.inside]
            yield line.name

    # A tool that only asks a model, as for a summary, is no agent.
    of_agents = (
        line
        for line in lines
        if isinstance(line, RecordedReply)
        and line.inside in uses
        and (line.session_id != uses[line.inside].session_id or asked_calls(line.message))
    )
    definitions = {r.name: r.payload for r in root.records if r.kind == "tool_definition"}
    return Script(
        root.session_id,
        lines,
        answers=tuple(r.text for t in family[::-1] for r in t.records if r.kind == "output"),
        role=start.role,
        context=start.context,
        tools=tuple(
            {"type": "function", "function": {"name": name, **_offered(definition)}}
            for name, definition in definitions.items()
        ),
        imported=start.actor is not None,
        completed=root.status == "completed",
        error=next((r.error for r in reversed(root.records) if r.kind == "session_end"), None),
        with_effects=frozenset(t for u in uses.values() if u.is_effect for t in tools_around(u)),
        with_agents=frozenset(tool for reply in of_agents for tool in tools_around(reply)),
    )


def _offered(definition: Mapping[str, object]) -> dict[str, object]:
    return {key: definition[key] for key in ("description", "parameters") if key in definition}


class _Reader:
    """Reads one session. Its sub-sessions' lines stand where they began."""

    def __init__(self, trace: Trace, others: dict[str, Trace], inside: str | None = None) -> None:
        self._trace, self._records = trace, trace.records
        self._others = others
        self._inside = inside
        self._is_root = inside is None
        self._statuses = call_statuses(trace.records, interrupted=trace.interrupted)
        self._about: dict[int, list[Record]] = defaultdict(list)
        for record in trace.records:
            cause = record.parent if record.kind == "output" else record.step
            if cause is not None:
                self._about[cause].append(record)
        self._messages = {r.seq: stored_message(r, trace.records) or {} for r in trace.records}
        self._contexts = {
            r.seq: context_seqs(r, trace.records)
            for r in trace.records
            if r.kind == "model_request"
        }
        self._turns = self._find_turns()
        self._running: dict[str, int] = {}

    def lines(self) -> Iterator[Line]:
        for record in self._records:
            if record.seq in self._turns and self._is_root:
                yield Turn(record.event_id, message_text(self._messages[record.seq]))
            elif record.kind == "model_response" and record.parent in self._contexts:
                yield self._reply(record, self._records[record.parent])
            elif record.kind == "judge_call":
                yield self._verdict(record)
            elif record.kind == "tool_call":
                yield self._call(record)
            elif record.kind == "effect":
                yield self._effect(record)
            elif record.kind == "sub_session" and record.link in self._others:
                child = self._others.pop(record.link)
                yield from _Reader(child, self._others, self._within(record) or "").lines()

    def _find_turns(self) -> set[int]:
        """The user's own messages. The prompt of a judge has the user's role too, and is none."""
        asked = {seq for seqs in self._contexts.values() for seq in seqs}
        turns: list[int] = []
        replies: set[int] = set()
        answered = True
        for record in self._records:
            answered |= record.kind == "model_response"
            if record.kind not in ("input", "message") or record.name != "user":
                continue
            if record.actor in MACHINES or not (text := message_text(self._messages[record.seq])):
                continue
            if turns and record.seq in asked and not self._continues(record.seq, turns, replies):
                continue
            if not answered and message_text(self._messages[turns[-1]]) in text:
                replies.add(record.seq)  # the code's wrapping of the user's words
                continue
            turns.append(record.seq)
            answered = False
        self._wrappings = replies
        return set(turns)

    def _continues(self, seq: int, turns: list[int], wrappings: set[int]) -> bool:
        """Whether a message goes on with the user's conversation, and is no question aside."""
        request = next(at for at, seqs in self._contexts.items() if seq in seqs)
        seqs, record = self._contexts[request], self._records[request]
        if self._within(record) != self._inside or self._in_mid_call(seq):
            return False
        first = next((self._records[at] for at in self._contexts), record)
        talk = [at for at in seqs if self._records[at].name not in ("system", "developer")]
        is_first_request = record is first and seq == talk[-1]
        kept_by_server = {"previous_response_id", "conversation"} & {
            *record.payload.get("parameters", ())
        }
        same_tools = record.tool_seqs == first.tool_seqs != []
        shares_a_turn = not {*turns, *wrappings}.isdisjoint(seqs)
        return shares_a_turn or is_first_request or same_tools or bool(kept_by_server)

    def _in_mid_call(self, seq: int) -> bool:
        """Whether the last reply before an event asked for a call that was not yet made."""
        for record in reversed(self._records[:seq]):
            if record.kind == "tool_call":
                return False
            if record.kind == "model_response":
                return bool(asked_calls(self._messages[record.seq]))
        return False

    def _within(self, record: Record) -> str | None:
        """The call in whose body an event happened."""
        cause = None if record.parent is None else self._records[record.parent]
        if cause is not None and cause.kind == "tool_call":
            return cause.event_id
        if cause is not None and cause.kind == "model_response" and cause.parent is not None:
            return self._within(self._records[cause.parent])
        return self._inside or None

    def _reply(self, response: Record, request: Record) -> RecordedReply:
        seqs = self._contexts[request.seq]
        tools = [{"name": self._records[seq].name} for seq in request.tool_seqs]
        asked = request_of([self._messages[seq] for seq in seqs], tools)
        message = self._messages[response.seq]
        from_user = any(seq in self._turns or seq in self._wrappings for seq in seqs[-1:])
        is_greeting = not asked.opening and self._records[0].actor == "imported"
        return RecordedReply(
            response.event_id,
            response.session_id,
            asked,
            message,
            model=response.name or "",
            usage=Usage(*(getattr(response, field) for field in Usage._fields)),
            error=response.error if response.outcome == "error" else None,
            inside=self._within(request),
            by_agent=from_user or asked.ends_with != "user" or bool(asked_calls(message)),
            optional=is_greeting and not asked_calls(message) and bool(self._turns),
            sent_as=tuple(r.event_id for r in self._about[response.seq] if r.kind == "output"),
        )

    def _verdict(self, record: Record) -> RecordedReply:
        """What the judge of a guards file said."""
        payload = record.payload
        return RecordedReply(
            record.event_id,
            record.session_id,
            request_of(payload.get("messages", ()), ()),
            {"role": "assistant", "content": payload.get("reply")},
            error=record.error,
            by_agent=False,
            optional=True,
        )

    def _call(self, record: Record) -> RecordedCall:
        about = self._about[record.seq]
        result = next((r for r in reversed(about) if r.kind == "tool_result"), None)
        answer = next((r for r in reversed(about) if r.kind == "approval_answer"), None)
        status = self._statuses[record.seq]
        status = (result.outcome or "ok") if result else _STATUS.get(status, status)
        cause = self._records[record.parent or 0]
        asked = [call.tool for call in asked_calls(self._messages[cause.seq])]
        was_timed = result is not None and result.duration_ms is not None
        passed_the_door = was_timed or any(r.kind == "decision" for r in about)
        is_expected = result is not None and self._records[0].actor is not None
        self._running = {id: end for id, end in self._running.items() if end > record.seq}
        overlaps = tuple(self._running)
        self._running[record.event_id] = result.seq if result else record.seq
        return RecordedCall(
            record.event_id,
            record.session_id,
            record.name or "",
            record.arguments,
            status,
            result=result and result.result,
            call_id=record.call_id,
            asked_by=cause.event_id if record.name in asked else None,
            inside=self._within(record),
            overlaps=overlaps,
            approval=answer and answer.outcome,
            optional=not (passed_the_door or is_expected or "definition" in record.payload),
        )

    def _effect(self, record: Record) -> RecordedCall:
        return RecordedCall(
            record.event_id,
            record.session_id,
            record.name or "",
            record.arguments,
            record.outcome or "ok",
            result=record.result,
            inside=self._within(record),
            is_effect=True,
        )
