"""Claude Code's session logs. A sub-agent, inline or in a file of its own, is a sub-session."""

from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple

from tracekit.events.authors import Author
from tracekit.events.chat import asked_calls, message_text, without_blanks
from tracekit.events.trace import Trace
from tracekit.importers.conversation import Conversation
from tracekit.importers.fields import BadRecord, digest, object_at, text_at, usage_of
from tracekit.importers.messages import FAILED, chat_messages, joined
from tracekit.importers.source import Format, Json, Source

_SPEAKERS = ("user", "assistant")
_BOOKKEEPING = (
    *("agent-name", "ai-title", "attachment", "custom-title", "file-history-snapshot"),
    *("last-prompt", "mode", "permission-mode", "progress", "queue-operation", "summary", "system"),
    *("api-request", "api-request-blob", "api-request-route", "api-request-shape", "atis-latch"),
    *("cost-state", "tools-used"),
)
_AUTHOR_OF_TAG: dict[str, Author] = {
    **dict.fromkeys(("<task-notification", "<teammate-message", "<agent-message"), "agent"),
    **dict.fromkeys(("<bash-stdout", "<bash-stderr", "<local-command-std"), "tool"),
}


def author_of(text: str) -> Author:
    """Who wrote a prompt. Claude Code sends reports and the output of commands as the user's."""
    text = text.strip()
    if text.startswith("<system-reminder>") and text.endswith("</system-reminder>"):
        return "agent"
    return next((author for tag, author in _AUTHOR_OF_TAG.items() if text.startswith(tag)), "user")


class _Line(NamedTuple):
    record: Json
    messages: list[Json]
    time_us: int | None
    content: str | None = None
    """For a line of a response, a digest by which its copy in a fork is known."""


def _recognises(record: Json) -> bool:
    if record.get("type") in ("summary", "file-history-snapshot"):
        return "leafUuid" in record or "snapshot" in record
    return "type" in record and ("sessionId" in record or "parentUuid" in record)


def _split(record: Json, source: Source) -> Iterator[tuple[str, _Line]]:
    kind, messages = record["type"], []
    session_id = text_at(record, "sessionId") or source.carried.get("session")
    source.carried["session"] = session_id
    if kind in _SPEAKERS:
        messages = chat_messages({"role": kind, **object_at(record, "message")})
        record["usage"] = usage_of(object_at(record, "message", "usage"))
        if session_id is None:
            raise BadRecord('"sessionId" is missing')
    elif kind not in _BOOKKEEPING:
        source.unknown(kind)
    time_us = source.time_at(record, "timestamp")
    if time_us is not None:
        source.carried.setdefault("began_us", time_us)
    # Other lines are kept too, as a sub-agent's chain of parents runs through them.
    if session_id is not None and (messages or "uuid" in record):
        line = _Line(record, messages, time_us)
        if kind == "assistant" and (response_id := text_at(record["message"], "id")):
            line = line._replace(content=(content := digest([response_id, messages])))
            # A fork's log opens with a line of its own, and the copied lines keep their times.
            is_older = time_us is not None and time_us < source.carried["began_us"]
            copied = is_older or bool(record.get("forkedFrom"))
            source.responses.add(session_id, content, copied=copied, time_us=line.time_us)
        yield session_id, line


def _build(lines: list[_Line], source: Source) -> list[Trace]:
    session_id = next(
        filter(None, (text_at(line.record, "sessionId") for line in lines)), source.stem
    )
    threads = _threads(lines)
    main = threads.pop(None, None)
    log = _Log(session_id, threads, source, set())
    traces = log.family(main, session_id, "claude-code", None) if main else []
    while threads:
        thread = next(iter(threads))
        traces += log.family(threads.pop(thread), f"{session_id}/{thread}", "sub-agent", None)
    return traces


def _threads(lines: list[_Line]) -> dict[str | None, list[_Line]]:
    """The lines of each sub-agent, and under None those of the main agent. Repeats are dropped."""
    threads: dict[str | None, list[_Line]] = {}
    thread_of: dict[str | None, str | None] = {}
    for line in lines:
        record, uuid = line.record, text_at(line.record, "uuid")
        if uuid is not None and uuid in thread_of:
            continue
        thread = None
        if record.get("isSidechain"):
            parent = text_at(record, "parentUuid", "logicalParentUuid")
            thread = text_at(record, "agentId") or thread_of.get(parent) or uuid or "sidechain"
        thread_of[uuid] = thread
        if line.messages or record.get("subtype") == "compact_boundary":
            threads.setdefault(thread, []).append(line)
    return threads


class _Log(NamedTuple):
    session_id: str
    unclaimed: dict[str | None, list[_Line]]
    source: Source
    counted: set[str]
    """The responses on record. A sub-agent that shares its parent's context repeats them."""

    def family(self, lines: list[_Line], id: str, name: str, link: str | None) -> list[Trace]:
        first = lines[0]
        metadata = {key: first.record.get(key) for key in ("gitBranch", "version")}
        conversation = Conversation(
            id,
            name,
            self.source,
            time_us=first.time_us,
            metadata=metadata,
            cwd=text_at(first.record, "cwd"),
            link=link,
            delegated=bool(first.record.get("isSidechain")),
        )
        children: list[Trace] = []
        failed = {m.get("tool_call_id") for line in lines for m in line.messages if m.get(FAILED)}
        turns = _turns(lines)
        for turn, following in zip(turns, [*turns[1:], turns[-1]], strict=True):
            record = turn.record
            if self._is_inherited(turn):
                for message in turn.messages:
                    conversation.inherit(message)
                continue
            if record["type"] == "assistant":
                _record_reply(conversation, turn)
                children += self._delegated(conversation, turn.messages[0], failed)
                continue
            conversation.at(turn.time_us)
            if not turn.messages:
                summary = following.messages if following.record.get("isCompactSummary") else []
                before = object_at(record, "compactMetadata").get("preTokens")
                conversation.compact("\n".join(map(message_text, summary)), tokens_before=before)
            for message in turn.messages:
                conversation.say(_with_origin(message, turn))
        return [conversation.end(), *children]

    def _is_inherited(self, turn: _Line) -> bool:
        if turn.content is None:
            return False
        repeated = turn.content in self.counted
        self.counted.add(turn.content)
        response = str(turn.record["message"]["id"]), turn.record["usage"].input_tokens
        owned = self.source.responses.belongs_to(self.session_id, turn.content, *response)
        return repeated or not owned

    def _delegated(
        self, conversation: Conversation, reply: Json, failed: set[Any]
    ) -> Iterator[Trace]:
        calls = [call for call in asked_calls(reply) if isinstance(call.arguments, dict)]
        # A call that was refused and then made again has the same prompt as the one that ran.
        for call in sorted(calls, key=lambda call: call.call_id in failed):
            prompt = call.arguments.get("prompt")
            threads = (
                t for t, lines in self.unclaimed.items() if prompt and _opening(lines) == prompt
            )
            thread = next(threads, None)
            if thread is None or (call.call_id in failed and "subagent_type" not in call.arguments):
                continue
            child_id = f"{self.session_id}/{thread}"
            name = text_at(call.arguments, "subagent_type") or "sub-agent"
            began = conversation.delegate(child_id, name, call.call_id)
            family = self.family(self.unclaimed.pop(thread), child_id, name, began.event_id)
            conversation.rejoin(began, family[0])
            yield from family


def _with_origin(message: Json, line: _Line) -> Json:
    """A message of a `user` line, with whether it is a failure or who wrote it."""
    if message["role"] == "tool":
        # Claude Code flags every failure, so a file that begins with "Error:" is not one.
        return {FAILED: False, **message}
    record, author = line.record, author_of(message_text(message))
    origin = record.get("origin")
    by_machine = isinstance(origin, dict) and origin.get("kind") not in (None, "human")
    if record.get("isCompactSummary"):
        author = "summary"
    elif line.messages[0]["role"] == "tool":
        author = "tool"
    elif author == "user" and (by_machine or record.get("isMeta")):
        author = "agent"
    return message if author == "user" else {**message, "author": author}


def _opening(lines: list[_Line]) -> str:
    return "\n".join(map(message_text, lines[0].messages))


def _turns(lines: list[_Line]) -> list[_Line]:
    """The lines, with those of one response as one. The last has the response's true usage."""
    pieces: dict[object, list[_Line]] = {}
    for index, line in enumerate(lines):
        response_id = text_at(object_at(line.record, "message"), "id")
        pieces.setdefault((line.record["type"] == "assistant" and response_id) or index, []).append(
            line
        )
    turns = []
    for parts in pieces.values():
        messages = [message for part in parts for message in part.messages]
        if parts[0].record["type"] == "assistant":
            reply = reduce(joined, (m for m in messages if m["role"] == "assistant"))
            messages = [reply, *(m for m in messages if m["role"] != "assistant")]
        turns.append(parts[-1]._replace(messages=messages))
    return turns


def _record_reply(conversation: Conversation, turn: _Line) -> None:
    response, (reply, *results) = object_at(turn.record, "message"), turn.messages
    model = text_at(response, "model")
    if turn.record.get("isApiErrorMessage"):
        conversation.reply(None, error=message_text(reply), time_us=turn.time_us)
    elif model == "<synthetic>":
        conversation.say(reply)
    else:
        known = without_blanks({"model": model, "response_id": text_at(response, "id")})
        conversation.reply(reply, usage=turn.record["usage"], time_us=turn.time_us, **known)
    for result in results:
        conversation.say(result)


CLAUDE_CODE = Format("claude-code", _recognises, _split, _build)
