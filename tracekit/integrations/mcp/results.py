"""A tool's result as the trace keeps it, and as the client gets it."""

from typing import Any

from tracekit.errors import ApprovalRequired, Blocked
from tracekit.events.encoding import as_text, parse_result
from tracekit.harness.tools import cut

Json = dict[str, Any]


def recorded(result: Json) -> Any:
    """What guards read: all that a model could be shown, with a record's fields at the top."""
    blocks, structured = _blocks(result), result.get("structuredContent")
    texts = [block["text"] for block in blocks if _is_text(block)]
    content = "\n".join(texts) if len(texts) == len(blocks) else blocks
    if structured is None:
        return content
    # SDKs send a value twice, and wrap one that is no object.
    wrapped = isinstance(structured, dict) and structured.keys() == {"result"}
    value = structured["result"] if wrapped else structured
    if len(texts) == len(blocks) and _only_repeat(texts, value):
        return value
    if not isinstance(structured, dict) or "_content" in structured:
        structured = {"result": structured}
    return {**structured, "_content": content}


def _only_repeat(texts: list[str], value: Any) -> bool:
    """Whether the texts hold nothing but the value, or one of its items each."""
    itemised = isinstance(value, list) and len(value) == len(texts)
    if itemised and all(map(_spells, texts, value)):
        return True
    return all(_spells(text, value) for text in texts)


def _spells(text: str, value: Any) -> bool:
    return text == as_text(value) or bool(parse_result(text) == value)


def within(result: Json, limit: int) -> Json:
    """The result with its text cut to `limit` characters in all."""
    blocks = _blocks(result)
    text = "\n".join(block["text"] for block in blocks if _is_text(block))
    if len(text) <= limit:
        return result
    others = [block for block in blocks if not _is_text(block)]
    return {**result, "content": [{"type": "text", "text": cut(text, limit)}, *others]}


def refusal(blocked: Blocked) -> Json:
    said = blocked.refusal()
    if isinstance(blocked, ApprovalRequired):
        said["next"] = "Tell the user. Once a person has approved it, make the same call again."
    return _failed(said)


def failure(reason: str) -> Json:
    return _failed({"status": "error", "reason": reason})


def _failed(said: Json) -> Json:
    """A tool error, which clients show to the model, unlike an error of the protocol."""
    content = [{"type": "text", "text": as_text(said)}]
    return {"content": content, "isError": True, "resultType": "complete"}


def _blocks(result: Json) -> list[Any]:
    content = result.get("content") or []
    return content if isinstance(content, list) else [content]


def _is_text(block: Any) -> bool:
    is_text = isinstance(block, dict) and block.get("type") == "text"
    return is_text and isinstance(block.get("text"), str)
