"""Codex's rollout logs. The response items are the conversation, and most events repeat them.

Before September 2025 a log was a header and then bare items, and at first one object with both.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from tracekit.events.chat import message_text
from tracekit.events.trace import Trace
from tracekit.events.usage import Usage
from tracekit.importers.conversation import Conversation
from tracekit.importers.fields import (
    digest,
    number_at,
    object_at,
    objects_at,
    parsed,
    text_at,
    usage_of,
)
from tracekit.importers.forks import contents_of
from tracekit.importers.messages import FAILED, chat_messages, joined
from tracekit.importers.source import Format, Json, Source

_READ = ("session_meta", "turn_context", "compacted", "token_count", "collab_agent_spawn_end")
_REPEATS = re.compile(
    r"(user|agent)_(message|reasoning).*|task_.*|item_.*|.*_(begin|end|delta)|context_compacted"
    r"|ghost_snapshot|turn_aborted|turn_diff"
)
_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d+)$", re.MULTILINE)
_SUMMARY_OPENING = "Another language model started to solve this problem"
_INJECTED = re.compile(
    r"\s*(# AGENTS\.md instructions|<(environment_context|user_instructions|turn_aborted|skill"
    r"|subagent_notification|user_shell_command|hook_prompt)\b)"
)


class _Line(NamedTuple):
    thread: str
    kind: str
    payload: Json
    messages: list[Json]
    time_us: int | None
    file: str


def _recognises(record: Json) -> bool:
    if "type" in record and isinstance(record.get("payload"), dict):
        return True
    header = record.get("session") if "items" in record else record
    return record.get("record_type") == "state" or _is_old_header(header)


def _is_old_header(record: Any) -> bool:
    if not isinstance(record, dict) or not {"id", "timestamp"} <= record.keys():
        return False
    marked = len(record) == 2 or not record.keys().isdisjoint(("instructions", "git", "originator"))
    return marked and record.keys().isdisjoint(("type", "role", "messages"))


def _is_bare_item(record: Json) -> bool:
    kind = str(record.get("type"))
    return "payload" not in record and (
        kind in ("message", "reasoning") or kind.endswith(("_call", "_output"))
    )


def _split(record: Json, source: Source) -> Iterator[tuple[str, _Line]]:
    if isinstance(record.get("payload"), dict):
        yield from _split_wrapped(record, source)
    elif "items" in record:
        for each in (record["session"], *objects_at(record, "items")):
            yield from _split(each, source)
    elif "type" in record or "role" in record:
        if header := source.carried.pop("header", None):
            yield from _split_wrapped(_wrapped("session_meta", header), source)
        source.unfinished = None
        yield from _split_wrapped(_wrapped("response_item", {"type": "message", **record}), source)
    elif "record_type" not in record:
        # An id and a time could be anything, so the header counts once an item follows it.
        source.carried["header"] = record
        source.unfinished = (
            "no known trace format has a record like {id, timestamp}" if len(record) == 2 else None
        )


def _wrapped(kind: str, payload: Json) -> Json:
    return {"type": kind, "payload": payload, "timestamp": payload.get("timestamp")}


def _split_wrapped(record: Json, source: Source) -> Iterator[tuple[str, _Line]]:
    payload, kind = record["payload"], str(record["type"])
    if (kind == "session_meta" and "thread" not in source.carried) or _starts_anew(record, source):
        thread = text_at(payload, "id") or f"codex-{digest(record)}"
        source.carried |= {"thread": thread, "family": _parent(payload) or thread}
    thread = source.carried.setdefault("thread", source.stem)
    messages = []
    if kind in ("response_item", "event_msg"):
        is_item, kind = kind == "response_item", str(payload.get("type"))
        if is_item and _is_bare_item(payload):
            messages = chat_messages(payload)
            source.histories.add(thread, messages[0])
    if messages or kind in _READ:
        line = _Line(
            thread, kind, payload, messages, source.time_at(record, "timestamp"), source.file
        )
        yield source.carried.get("family", thread), line
    elif not _REPEATS.fullmatch(kind):
        source.unknown(kind)
    source.carried["spoken"] = kind != "session_meta"


def _starts_anew(record: Json, source: Source) -> bool:
    """Whether another log follows in the same stream. A fork opens with its origin's header too."""
    return record["type"] == "session_meta" and bool(source.carried.get("spoken"))


def _parent(meta: Json) -> str | None:
    spawned: Any = meta.get("source")
    for key in ("subagent", "thread_spawn", "parent_thread_id"):
        spawned = spawned.get(key) if isinstance(spawned, dict) else None
    return spawned if isinstance(spawned, str) else None


def _build(lines: list[_Line], source: Source) -> Iterator[Trace]:
    copies: dict[str, dict[str, list[_Line]]] = {}
    for line in lines:
        copies.setdefault(line.thread, {}).setdefault(line.file, []).append(line)
    threads = [max(files.values(), key=len) for files in copies.values()]
    links: dict[str, str] = {}
    for thread in sorted(threads, key=lambda thread: _parent(thread[0].payload) is not None):
        rollout = _Rollout(thread[0], links, _origin_id(thread), source)
        for line in thread:
            rollout.read(line)
        yield rollout.end()


def _origin_id(lines: list[_Line]) -> str | None:
    """The thread that this one was forked from, whose header follows its own."""
    thread = lines[0].thread
    headers = (line.payload for line in lines[:2] if line.kind == "session_meta")
    named = (text_at(header, key) for header in headers for key in ("forked_from_id", "id"))
    return next((name for name in named if name not in (None, thread)), None)


class _Rollout:
    """Gathers the items of a reply until something shows that the model has finished."""

    def __init__(
        self, first: _Line, links: dict[str, str], origin_id: str | None, source: Source
    ) -> None:
        meta = first.payload
        self._conversation = Conversation(
            first.thread,
            "codex",
            source,
            time_us=first.time_us,
            metadata={"version": meta.get("cli_version"), "forked_from": origin_id},
            cwd=text_at(meta, "cwd"),
            link=links.get(first.thread),
            delegated=isinstance(meta.get("source"), dict) and "subagent" in meta["source"],
        )
        self._inherited = source.histories.counted_elsewhere(first.thread, origin_id)
        """What another session holds, until the log says something of its own."""
        self._links = links
        self._model: str | None = None
        self._total: Json = {}
        self._reply: list[_Line] = []
        self._after: list[_Line] = []
        base = meta.get("base_instructions") or meta.get("instructions")
        if instructions := base.get("text") if isinstance(base, dict) else base:
            self._conversation.say({"role": "system", "content": instructions})

    def read(self, line: _Line) -> None:
        role = line.messages[0]["role"] if line.messages else None
        if role == "assistant":
            if self._after:
                self._flush()
            self._reply.append(line)
        elif line.kind == "token_count":
            self._count(object_at(line.payload, "info"))
        elif self._reply and (role == "tool" or line.kind == "collab_agent_spawn_end"):
            # Some versions write a call's output before the count that closes its reply.
            self._after.append(line)
        else:
            self._flush()
            self._record(line)

    def end(self) -> Trace:
        self._flush()
        return self._conversation.end()

    def _count(self, info: Json) -> None:
        """The totals are cumulative and come twice, so only a change stands for a model call."""
        counts = object_at(info, "total_token_usage")
        total = {key: number_at(counts, key) or 0 for key in counts}
        if total and total != self._total:
            grown = {key: count - self._total.get(key, 0) for key, count in total.items()}
            self._total = total
            if self._reply:
                self._flush(usage_of(object_at(info, "last_token_usage") or grown))

    def _flush(self, usage: Usage | None = None) -> None:
        if self._reply:
            message: Json = {"content": None}
            for line in self._reply:
                message = joined(message, line.messages[0])
            if self._is_inherited([line.messages[0] for line in self._reply]):
                self._conversation.inherit(message)
            else:
                time_us = self._reply[-1].time_us
                self._conversation.reply(message, model=self._model, usage=usage, time_us=time_us)
            for hosted_result in (each for line in self._reply for each in line.messages[1:]):
                self._conversation.say(hosted_result)
        for line in self._after:
            self._record(line)
        self._reply, self._after = [], []

    def _is_inherited(self, messages: list[Json]) -> bool:
        if self._inherited and not all(contents_of(m) <= self._inherited for m in messages):
            self._inherited = set()
        return bool(self._inherited)

    def _record(self, line: _Line) -> None:
        conversation, payload = self._conversation, line.payload
        conversation.at(line.time_us)
        for message in line.messages:
            if message["role"] == "tool":
                message |= _status(message)
            elif message["role"] == "user":
                message |= _machine_author(message)
                if "author" not in message and self._is_inherited([message]):
                    message["author"] = "user"  # a person wrote it, even if this is a sub-agent
            conversation.say(message)
        if line.kind == "turn_context":
            self._model = text_at(payload, "model")
        elif line.kind == "compacted":
            history = [
                item for item in objects_at(payload, "replacement_history") if "role" in item
            ]
            kept = [message for item in history for message in chat_messages(item)]
            summary = text_at(payload, "message")
            conversation.compact(summary, kept=[m | _machine_author(m, summary) for m in kept])
        elif (child := text_at(payload, "new_thread_id")) and not self._inherited:
            name = text_at(payload, "new_agent_role") or "sub-agent"
            began = conversation.delegate(child, name, text_at(payload, "call_id"))
            self._links[child] = began.event_id


def _machine_author(message: Json, summary: str | None = None) -> Json:
    """The author of a message that Codex itself sends in the user's role."""
    text = message_text(message)
    if text.startswith(_SUMMARY_OPENING) or (summary and text.endswith(summary)):
        return {"author": "summary"}
    return {"author": "agent"} if _INJECTED.match(text) else {}


def _status(result: Json) -> Json:
    """Whether a command failed, which only its exit code says."""
    text = message_text(result)
    output = parsed(text)
    metadata = output.get("metadata") if isinstance(output, dict) else None
    if isinstance(metadata, dict) and "exit_code" in metadata:
        return {FAILED: metadata["exit_code"] != 0}
    code = _EXIT_CODE.search(text.partition("Output:")[0][:300])
    return {FAILED: code[1] != "0"} if code else {}


CODEX = Format("codex", _recognises, _split, _build, _is_bare_item)
