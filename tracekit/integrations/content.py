"""A tool's result as guards read it: unwrapped, and with all that the model is shown beside it."""

from collections.abc import Mapping
from typing import Any

from tracekit.events.encoding import as_text, parse_result

_BESIDE = "_content"
_BLOCK_KEYS = {"type", "text", "id", "index", "annotations", "_meta", "cache_control", "extras"}


def unwrapped(value: Any) -> Any:
    """The text of content blocks that hold only text. Any other value stays as it is."""
    blocks = value if isinstance(value, list) else [value]
    # A record can have a `type` and a `text` too, and must not lose its other fields.
    is_text = bool(blocks) and all(is_text_block(b) and b.keys() <= _BLOCK_KEYS for b in blocks)
    return "\n".join(block["text"] for block in blocks) if is_text else value


def with_content(value: Any, content: Any) -> Any:
    """A value with other content beside it. A record keeps its fields at the top."""
    record = parse_result(value)
    is_record = isinstance(record, dict) and _BESIDE not in record
    return {**(record if is_record else {"result": value}), _BESIDE: content}


def split_content(recorded: Any) -> tuple[Any, Any]:
    """The value and the content that `with_content` joined. The content is None if it did not."""
    if not isinstance(recorded, dict) or _BESIDE not in recorded:
        return recorded, None
    value = {key: field for key, field in recorded.items() if key != _BESIDE}
    return value["result"] if value.keys() == {"result"} else value, recorded[_BESIDE]


def mcp_value(result: Mapping[str, Any]) -> Any:
    """An MCP result's structured content, or else its text, or both where they differ."""
    blocks, structured = mcp_blocks(result), result.get("structuredContent")
    content = unwrapped(blocks) if blocks else ""
    if structured is None:
        return content
    # SDKs send a value twice, and wrap one that is no object.
    wrapped = isinstance(structured, dict) and structured.keys() == {"result"}
    value = structured["result"] if wrapped else structured
    if isinstance(content, str) and _only_repeat([block["text"] for block in blocks], value):
        return value
    return with_content(structured, content)


def mcp_blocks(result: Mapping[str, Any]) -> list[Any]:
    content = result.get("content") or []
    return content if isinstance(content, list) else [content]


def is_text_block(block: Any) -> bool:
    is_text = isinstance(block, dict) and block.get("type") == "text"
    return is_text and isinstance(block.get("text"), str)


def _only_repeat(texts: list[str], value: Any) -> bool:
    """Whether the texts hold nothing but the value, or one of its items each."""
    itemised = isinstance(value, list) and len(value) == len(texts)
    if itemised and all(map(_spells, texts, value)):
        return True
    return all(_spells(text, value) for text in texts)


def _spells(text: str, value: Any) -> bool:
    return text == as_text(value) or bool(parse_result(text) == value)
