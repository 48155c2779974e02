"""OpenAI chat: a record is one conversation."""

from collections.abc import Iterable, Iterator

from tracekit.events.trace import Trace
from tracekit.importers.conversation import Conversation
from tracekit.importers.fields import digest, objects_at, text_at
from tracekit.importers.messages import chat_messages
from tracekit.importers.source import Format, Json, Source, whole


def tell(conversation: Conversation, messages: Iterable[Json], model: str | None = None) -> None:
    """Record messages, of which each of the assistant's is a model call."""
    for given in messages:
        for message in chat_messages(given):
            if message["role"] == "assistant":
                conversation.reply(message, model=model)
            else:
                conversation.say(message)


def _build(records: list[Json], source: Source) -> Iterator[Trace]:
    [record] = records
    session_id = text_at(record, "session_id", "conversation_id", "id") or f"chat-{digest(record)}"
    conversation = Conversation(session_id, source.stem, source)
    conversation.offer(objects_at(record, "tools") + objects_at(record, "functions"))
    tell(conversation, objects_at(record, "messages"), text_at(record, "model"))
    yield conversation.end()


OPENAI = Format("openai-chat", lambda record: "messages" in record, whole, _build)
