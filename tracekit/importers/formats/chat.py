"""OpenAI chat and Anthropic messages: a conversation, or a request with its response."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from tracekit.events.trace import Trace
from tracekit.importers.conversation import ROLES, Conversation
from tracekit.importers.fields import (
    BadRecord,
    digest,
    object_at,
    objects_at,
    parsed,
    text_at,
    usage_of,
)
from tracekit.importers.formats.mini_swe_agent import MINI_SWE_AGENT
from tracekit.importers.messages import chat_messages, messages_in
from tracekit.importers.responses_items import HOSTED
from tracekit.importers.source import Format, Json, Source, whole
from tracekit.text import one_line

_PARAMETERS = ("temperature", "top_p", "max_tokens", "max_completion_tokens", "tool_choice", "seed")
_TIMES = ("timestamp", "created_at", "created")
_ANTHROPIC_BLOCKS = ("tool_use", "tool_result", "thinking")
_CALLS_KEY = re.compile(r"(tool|function)_?(call|use|invocation|request)s?|actions?", re.IGNORECASE)
_CALL_PART = re.compile(r"(dynamic-)?tool(?!_?result)|function_?call", re.IGNORECASE)


def tell(
    conversation: Conversation,
    messages: Iterable[Json],
    source: Source,
    *,
    model: str | None = None,
    parameters: Json | None = None,
) -> None:
    """Record messages, of which each of the assistant's is a model call."""
    for given in messages:
        time_us = source.time_at(given, *_TIMES)
        for message in chat_messages(given):
            if message["role"] == "assistant":
                conversation.reply(
                    message,
                    model=text_at(given, "model") or model,
                    usage=usage_of(object_at(given, "usage") or object_at(given, "usage_metadata")),
                    time_us=time_us,
                    parameters=parameters,
                )
            else:
                conversation.at(time_us)
                conversation.say(message)


def _request(record: Json) -> Json:
    inner = (record.get(key) for key in ("request", "body"))
    return next((body for body in inner if isinstance(body, dict) and "messages" in body), record)


def _build(records: list[Json], source: Source) -> Iterator[Trace]:
    [record] = records
    request = _request(record)
    messages = objects_at(request, "messages")
    if not messages:
        raise BadRecord('"messages" is empty')
    _require_understood(messages)
    conversation = Conversation(
        text_at(record, "id", "session_id", "conversation_id") or f"chat-{digest(record)}",
        source.stem,
        source,
        time_us=source.time_at(record, *_TIMES) or source.time_at(messages[0], *_TIMES),
        metadata=record["metadata"] if isinstance(record.get("metadata"), dict) else None,
    )
    conversation.offer(objects_at(request, "tools") + objects_at(request, "functions"))
    system = [{"role": "system", "content": request["system"]}] if request.get("system") else []
    parameters = {key: request[key] for key in _PARAMETERS if key in request}
    answered = [*system, *messages, *_response(record)]
    tell(conversation, answered, source, model=text_at(request, "model"), parameters=parameters)
    yield conversation.end()


def _response(record: Json) -> list[Json]:
    response = record if "choices" in record else record.get("response")
    about = response if isinstance(response, dict) else {}
    known = {key: about.get(key) for key in ("model", "usage")}
    said = messages_in(about.get("choices", response), "assistant")
    hosted_results = [message for message in said if message.get(HOSTED)]
    return [*({**reply, **known} for reply in said[:1]), *hosted_results]


def _require_understood(messages: list[Json]) -> None:
    """Refuse what only looks like a chat. Read as one, it would show an agent that did nothing."""
    says_something = False
    for given in messages:
        message = chat_messages(given)[0]
        asks = message.get("tool_calls") or message.get("function_call")
        says_something |= message["role"] in ROLES and bool(message.get("content") or asks)
        if (
            message["role"] not in ("user", "tool")
            and not asks
            and (place := _unread_calls(given, message))
        ):
            raise BadRecord(f'a message has calls as "{one_line(place, 40)}", in no known format')
    if not says_something:
        raise BadRecord('no message has both a known "role" and "content"')


def _unread_calls(given: Json, message: Json) -> str | None:
    """The key or the type of part under which a message seems to hold calls."""
    keys = [key for key, value in given.items() if _CALLS_KEY.fullmatch(key) and parsed(value)]
    parts = message["content"] if isinstance(message.get("content"), list) else []
    kinds = [str(kind) for part in parts for kind in ([part["type"]] if "type" in part else part)]
    return next(iter(keys + list(filter(_CALL_PART.match, kinds))), None)


def _is_anthropic(record: Json) -> bool:
    request = _request(record)
    messages = request.get("messages")
    if not isinstance(messages, list):
        return False
    contents = (message.get("content") for message in messages if isinstance(message, dict))
    blocks = (block for content in contents if isinstance(content, list) for block in content)
    kinds = (block.get("type") for block in blocks if isinstance(block, dict))
    return "system" in request or any(kind in _ANTHROPIC_BLOCKS for kind in kinds)


def _split_message(message: Json, source: Source) -> Iterator[tuple[str, Json]]:
    """An array of messages is one conversation, and so are the loose messages of a file."""
    chat_messages(message)
    named = text_at(message, "session_id", "conversation_id")
    yield named or f"{source.array} {source.file}", message


def _build_messages(messages: list[Json], source: Source) -> Any:
    named = text_at(messages[0], "session_id", "conversation_id")
    record = {"messages": messages, **({"id": named} if named else {})}
    build = MINI_SWE_AGENT.build if MINI_SWE_AGENT.recognises(record) else _build
    return build([record], source)


ANTHROPIC = Format("anthropic", _is_anthropic, whole, _build)
OPENAI = Format("openai-chat", lambda record: "messages" in _request(record), whole, _build)
MESSAGE_LIST = Format("messages", lambda record: "role" in record, _split_message, _build_messages)
