"""Gemini CLI's chats: one JSON object, or JSON Lines in which a message is repeated as it grows."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from tracekit.events.trace import Trace
from tracekit.events.usage import Usage
from tracekit.importers.conversation import Conversation
from tracekit.importers.fields import digest, number_at, object_at, objects_at, text_at
from tracekit.importers.messages import FAILED, chat_messages, result_text, tool_call
from tracekit.importers.source import Format, Json, Source

_NOTICES = ("info", "warning", "error")
_ENDED = ("success", "error", "cancelled")
_EXIT_CODE = re.compile(r"^Exit Code: (-?\d+)$", re.MULTILINE)
_MACHINE_TEXT = {"<session_context>": "agent", "<state_snapshot>": "summary"}


class _Entry(NamedTuple):
    header: Json
    message: Json


def _continues(record: Json) -> bool:
    return {"id", "type"} <= record.keys() or any(key.startswith("$") for key in record)


def _split(record: Json, source: Source) -> Iterator[tuple[str, _Entry]]:
    """A rewind is not followed, as what it takes out of the chat has happened all the same."""
    if "sessionId" in record:
        source.carried["header"] = {k: record.get(k) for k in ("sessionId", "startTime", "kind")}
    header = source.carried["header"]
    # In some versions a sub-agent's file has its parent's id.
    key = f"{header['sessionId']} {header['kind'] == 'subagent' and header['startTime']}"
    listed = objects_at(object_at(record, "$set") or record, "messages")
    has_replies = any(message["type"] == "gemini" for message in listed)
    for message in [record] if "type" in record else listed:
        if message["type"] in ("user", "gemini"):
            yield key, _Entry(header, message)
        elif message["type"] in _NOTICES:
            continue
        elif has_replies:  # the record is understood, though this part of it is not
            source.report.count_unknown(source.format, message["type"])
        else:
            source.unknown(message["type"])


def _build(entries: list[_Entry], source: Source) -> Iterator[Trace]:
    header = entries[0].header
    messages: dict[str, Json] = {}
    for _, message in entries:
        known = messages.setdefault(text_at(message, "id") or digest(message), {})
        known |= {key: value for key, value in message.items() if value}
    delegated = header["kind"] == "subagent"
    conversation = Conversation(
        str(header["sessionId"]),
        "sub-agent" if delegated else "gemini-cli",
        source,
        time_us=source.time_at(header, "startTime"),
        delegated=delegated,
    )
    answered: set[str | None] = set()
    for message in messages.values():
        time_us = source.time_at(message, "timestamp")
        if message["type"] == "gemini":
            calls = objects_at(message, "toolCalls")
            reply, model = _reply(message, calls), text_at(message, "model")
            conversation.reply(reply, model=model, usage=_usage(message), time_us=time_us)
            for call in (call for call in calls if call.get("status") in _ENDED):
                conversation.at(source.time_at(call, "timestamp"))
                conversation.say(_result(call))
                answered.add(text_at(call, "id"))
            continue
        conversation.at(time_us)
        for said in chat_messages({"role": "user", "content": _parts(message.get("content"))}):
            if said["role"] == "user":
                conversation.say(_with_author(said, message))
            elif said.get("tool_call_id") not in answered:
                conversation.say(said)
    yield conversation.end()


def _parts(content: Any) -> Any:
    return [content] if isinstance(content, dict) else content


def _with_author(said: Json, message: Json) -> Json:
    text = result_text(said["content"]).lstrip()
    if any("functionResponse" in part for part in _objects_in(message.get("content"))):
        return {**said, "author": "tool"}
    authors = (author for tag, author in _MACHINE_TEXT.items() if text.startswith(tag))
    return {**said, "author": author} if (author := next(authors, None)) else said


def _objects_in(content: Any) -> list[Json]:
    parts = _parts(content)
    return [part for part in parts if isinstance(part, dict)] if isinstance(parts, list) else []


def _reply(message: Json, calls: list[Json]) -> Json:
    thoughts = (
        ": ".join(filter(None, (text_at(thought, "subject"), text_at(thought, "description"))))
        for thought in objects_at(message, "thoughts")
    )
    reply = {
        "role": "assistant",
        "content": _parts(message.get("content")),
        "reasoning": "\n".join(thoughts) or None,
        "tool_calls": [tool_call(c.get("id"), c["name"], c.get("args") or {}) for c in calls],
    }
    return chat_messages(reply)[0]


def _result(call: Json) -> Json:
    """A shell command's status is always `success`. Only its text gives the exit code."""
    parts = _objects_in(call.get("result"))
    response = next(filter(None, (object_at(p, "functionResponse", "response") for p in parts)), {})
    told = response or call.get("result")
    text = text_at(response, "output", "error") or result_text(told)
    codes = _EXIT_CODE.findall(text) if call["name"] == "run_shell_command" else []
    failed = call["status"] != "success" or "error" in response or codes[-1:] not in ([], ["0"])
    return {"role": "tool", "tool_call_id": call.get("id"), "content": text, FAILED: failed}


def _usage(message: Json) -> Usage:
    """Gemini counts thoughts apart from the output, and its tools' prompts apart from the input."""
    tokens = object_at(message, "tokens")

    def total(*keys: str) -> Any:
        counts = [count for key in keys if (count := number_at(tokens, key)) is not None]
        return sum(counts) if counts else None

    given, returned = total("input", "tool"), total("output", "thoughts")
    return Usage(given, returned, total("cached"), None, total("thoughts")).checked()


GEMINI_CLI = Format(
    "gemini-cli",
    lambda record: {"sessionId", "projectHash"} <= record.keys(),
    _split,
    _build,
    _continues,
)
