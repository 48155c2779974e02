"""Chat messages as other tools spell them, in OpenAI's chat form.

It reads OpenAI's two APIs, Anthropic, Gemini, LangChain, the AI SDK and OpenTelemetry's parts.
Parts that it does not know, such as images, stay in the content as they came.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from tracekit.events.authors import AUTHORS
from tracekit.events.chat import message_text, without_blanks
from tracekit.events.encoding import as_text
from tracekit.importers.fields import (
    MISSHAPEN,
    BadRecord,
    object_at,
    objects_at,
    parsed,
    text_at,
    wrong,
)
from tracekit.importers.responses_items import HOSTED, item_as_message
from tracekit.importers.source import Json

FAILED = "is_error"
"""The key under which a tool message says whether its call failed, if its source does."""

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "tool-response": "user"}
_LANGCHAIN_TYPES = ("human", "ai", "system", "tool", "function")
_TEXTS = ("text", "input_text", "output_text", "summary_text")
_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use", "tool_call", "tool-call", "function_call")
_RESULTS = ("tool_result", "tool_call_response", "tool-result", "function_response")
_CALL_IDS = ("tool_use_id", "toolCallId", "tool_call_id", "call_id", "id")
_WRAPPERS = ("messages", "choices", "generations", "candidates", "contents", "output", "input")
_GEMINI_PARTS = {
    "function_call": "function_call",
    "functionCall": "function_call",
    "function_response": "function_response",
    "functionResponse": "function_response",
    "text": "text",
}


def chat_messages(message: Json) -> list[Json]:
    """One message as one or more: each tool result in it becomes a message of its own."""
    if "kwargs" in message and "lc" in message:
        kind = str(message["id"][-1]).removesuffix("Chunk").removesuffix("Message").lower()
        message = {**object_at(message, "kwargs"), "type": kind}
    if "role" not in message:
        message = item_as_message(message) or message
    role = message.get("role") or (message.get("type") in _LANGCHAIN_TYPES and message["type"])
    if not isinstance(role, str):
        raise wrong("role", "text such as user or assistant", message.get("role"))
    role = role.strip().lower()
    plain = _plain(message, _ROLES.get(role, role))
    content = message.get("parts", message.get("content"))
    if not isinstance(content, list):
        return [plain]
    parts = [_typed(part) for part in content]
    if plain["role"] == "tool" and not any(part.get("type") in _RESULTS for part in parts):
        return [{**plain, "content": result_text(content)}]
    return _from_parts(plain, parts)


def messages_in(value: Any, role: str) -> list[Json]:
    """The messages in a model call's logged input or output. Bare text is `role` speaking."""
    found: list[Json] = []
    reply: int | None = None
    for message in _unwrapped(parsed(value), role):
        # The responses API spreads one reply over several items, with hosted results among them.
        if message["role"] == "assistant" and reply is not None:
            found[reply] = joined(found[reply], message)
            continue
        if not message.get(HOSTED):
            reply = len(found) if message["role"] == "assistant" else None
        found.append(message)
    return found


def joined(first: Json, second: Json) -> Json:
    """Two pieces of one reply as one message."""
    both = {**first, **without_blanks(second)}
    for key in ("content", "reasoning", "tool_calls"):
        pieces = [piece for piece in (first.get(key), second.get(key)) if piece]
        if pieces and all(isinstance(piece, str) for piece in pieces):
            both[key] = "\n".join(pieces)
        elif pieces:
            both[key] = [part for piece in pieces for part in _as_parts(piece)]
    return both


def tool_call(call_id: Any, name: Any, arguments: Any) -> Json:
    function = {"name": name, "arguments": as_text(arguments)}
    return without_blanks({"id": call_id, "type": "function", "function": function})


def result_text(result: Any) -> str:
    """What a tool gave, as the model read it. Parts that are all text lose their wrapping."""
    parts = [result] if isinstance(result, dict) else result
    if isinstance(parts, list) and parts and all(_is_text(part) for part in parts):
        return message_text({"content": parts})
    return "" if result is None else as_text(result)


def _is_text(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") in _TEXTS and "text" in part


def _as_parts(content: Any) -> list[Any]:
    return content if isinstance(content, list) else [{"type": "text", "text": content}]


def _plain(message: Json, role: str) -> Json:
    kept = ("content", "name", "tool_call_id", "function_call", "refusal", "reasoning", FAILED)
    fields = {**object_at(message, "additional_kwargs"), **without_blanks(message)}
    fields.setdefault("reasoning", fields.get("reasoning_content"))
    plain = {
        "role": role,
        "content": None,
        **without_blanks({key: fields.get(key) for key in kept}),
    }
    if fields.get("lc_source") == "summarization":  # LangChain's summary of a long chat
        plain["author"] = "summary"
    elif fields.get("author") in AUTHORS:
        plain["author"] = fields["author"]
    calls = objects_at(fields, "tool_calls") + objects_at(message, "invalid_tool_calls")
    if calls:
        plain["tool_calls"] = [c if "function" in c or "custom" in c else _call(c) for c in calls]
    if role == "tool" and message.get("status") == "error":
        plain[FAILED] = True
    return plain


def _typed(part: Any) -> Json:
    if not isinstance(part, dict):
        return {"type": "text", "text": as_text(part)}
    for key, kind in () if "type" in part else _GEMINI_PARTS.items():
        if (body := part.get(key)) is not None:
            fields = body if isinstance(body, dict) else {"text": body}
            return {**fields, "type": "reasoning" if part.get("thought") else kind}
    return part


def _from_parts(plain: Json, parts: list[Json]) -> list[Json]:
    results, calls, thoughts, content = [], [], [], []
    for part in parts:
        kind = str(part.get("type"))
        if kind in _CALLS:
            calls.append(_call(part))
        elif kind in _RESULTS or kind.endswith("_tool_result"):
            results.append(_result(part))
        elif kind in ("thinking", "reasoning"):
            thoughts.append(text_at(part, "thinking", "reasoning", "text", "content") or "")
        elif kind in _TEXTS:
            content.append({"type": "text", "text": text_at(part, "text", "content") or ""})
        else:
            content.append(part)
    only_text = all(map(_is_text, content))
    message = {
        **plain,
        "content": (result_text(content) if only_text else content) if content else None,
    }
    if calls:
        message.setdefault("tool_calls", calls)
    if any(thoughts):
        message["reasoning"] = "\n".join(thoughts)
    if plain["role"] == "assistant":
        return [message, *results]
    return results if results and not content else [*results, message]


def _call(call: Json) -> Json:
    arguments: Any = next((call[key] for key in ("arguments", "input", "args") if key in call), {})
    made = tool_call(text_at(call, *_CALL_IDS), text_at(call, "name", "toolName"), arguments)
    return without_blanks({**made, "namespace": text_at(call, "namespace")})


def _result(part: Json) -> Json:
    keys = ("content", "response", "result", "output")
    result = next((part[key] for key in keys if key in part), None)
    failed = part.get(FAILED)
    if part.get("type") == "tool-result" and isinstance(result, dict) and "value" in result:
        result, failed = result["value"], str(result.get("type")).startswith("error")
    known = {"tool_call_id": text_at(part, *_CALL_IDS), "name": text_at(part, "name", "toolName")}
    marks = {FAILED: failed, HOSTED: part.get(HOSTED)}
    return without_blanks({"role": "tool", **known, "content": result_text(result), **marks})


def _unwrapped(value: Any, role: str) -> Iterable[Json]:
    if isinstance(value, list):
        return [message for item in value for message in _unwrapped(item, role)]
    if not isinstance(value, dict):
        return [] if value in (None, "") else [{"role": role, "content": as_text(value)}]
    if _is_message(value):
        with suppress(BadRecord, *MISSHAPEN):  # an odd message is kept as text, with its call
            return chat_messages(value)
        return [{"role": role, "content": as_text(value)}]
    for key in ("message", *_WRAPPERS, "content", "text", "prompt", "prompts"):
        if value.get(key):
            inner = value[key]
            # Further choices are alternatives that the agent did not act on.
            inner = inner[:1] if key in ("choices", "candidates") else inner
            return [*(_system(value) if role == "user" else ()), *_unwrapped(inner, role)]
    return [{"role": role, "content": as_text(value)}] if value else []


def _is_message(value: Json) -> bool:
    if isinstance(value.get("role"), str) or ("kwargs" in value and "lc" in value):
        return True
    return value.get("type") in _LANGCHAIN_TYPES or item_as_message(value) is not None


def _system(request: Json) -> list[Json]:
    config = request.get("config")
    fields = {**config, **request} if isinstance(config, dict) else request
    system = next(
        filter(None, map(fields.get, ("system", "instructions", "system_instruction"))), None
    )
    return chat_messages({"role": "system", "content": system}) if system else []
