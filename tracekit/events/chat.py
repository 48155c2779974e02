"""OpenAI chat dicts, the one form in which tracekit keeps a conversation."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from tracekit.events.encoding import as_text, parse_arguments


class AskedCall(NamedTuple):
    """A tool call as an assistant message asks for it."""

    call_id: str | None
    tool: str
    arguments: Any


def message_text(message: Mapping[str, Any]) -> str:
    """The words of a message, whether its content is a string or a list of parts."""
    content = message.get("content")
    if not isinstance(content, list):
        return "" if content is None else as_text(content)
    texts = (part.get("text") if isinstance(part, dict) else part for part in content)
    return "\n".join(text for text in texts if isinstance(text, str))


def asked_calls(message: Mapping[str, Any]) -> list[AskedCall]:
    """The calls in an assistant message, the legacy `function_call` included.

    One that is marked as `output` only carries a structured answer, and runs no tool.
    """
    calls = message.get("tool_calls")
    listed = calls if isinstance(calls, list) else ()
    found = [asked_call(c) for c in listed if isinstance(c, dict) and c.get("output") is not True]
    if isinstance(message.get("function_call"), dict):
        found.append(asked_call(message["function_call"]))
    return found


def asked_call(call: Mapping[str, Any]) -> AskedCall:
    """One call of OpenAI's chat or responses API, or one `tool_use` block of Anthropic's."""
    body = call.get("function") or call.get("custom")
    body = body if isinstance(body, dict) else call
    call_id = call.get("call_id") or call.get("id")
    arguments = body.get("arguments", body.get("input"))
    return AskedCall(
        None if call_id is None else str(call_id),
        str(body.get("name") or ""),
        parse_arguments(arguments),
    )


def tool_definition(tool: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """The name and the definition of a tool as OpenAI, Anthropic or MCP spells it."""
    body = tool.get("function")
    body = body if isinstance(body, dict) else tool
    spellings = ("parameters", "input_schema", "inputSchema")
    definition = {
        "description": body.get("description"),
        "parameters": next((body[key] for key in spellings if key in body), None),
    }
    extra = {k: v for k, v in body.items() if k not in (*spellings, "name", "description", "type")}
    name = str(body.get("name") or tool.get("type") or "")
    return name, without_blanks({**definition, "extra": extra or None})


def without_blanks(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that are not None."""
    return {key: value for key, value in fields.items() if value is not None}
