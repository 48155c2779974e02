"""OpenAI chat and Anthropic messages: a conversation, or a request with its response."""

from collections.abc import Iterable, Iterator

from tracekit.events.trace import Trace
from tracekit.importers.conversation import Conversation
from tracekit.importers.fields import (
    BadRecord,
    digest,
    object_at,
    objects_at,
    text_at,
    usage_of,
)
from tracekit.importers.messages import chat_messages, messages_in
from tracekit.importers.source import Format, Json, Source, whole

_PARAMETERS = ("temperature", "top_p", "max_tokens", "max_completion_tokens", "tool_choice", "seed")
_TIMES = ("timestamp", "created_at", "created")
_ANTHROPIC_BLOCKS = ("tool_use", "tool_result", "thinking")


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
    return [
        {**reply, **known} for reply in messages_in(about.get("choices", response), "assistant")[:1]
    ]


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


def _build_messages(messages: list[Json], source: Source) -> Iterator[Trace]:
    named = text_at(messages[0], "session_id", "conversation_id")
    return _build([{"messages": messages, **({"id": named} if named else {})}], source)


ANTHROPIC = Format("anthropic", _is_anthropic, whole, _build)
OPENAI = Format("openai-chat", lambda record: "messages" in _request(record), whole, _build)
MESSAGE_LIST = Format("messages", lambda record: "role" in record, _split_message, _build_messages)
