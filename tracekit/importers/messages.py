"""Chat messages as other tools spell them, in OpenAI's chat form."""

from tracekit.importers.fields import objects_at, wrong
from tracekit.importers.source import Json


def chat_messages(message: Json) -> list[Json]:
    if not isinstance(message.get("role"), str):
        raise wrong("role", "text", message.get("role"))
    objects_at(message, "tool_calls")
    return [message]
