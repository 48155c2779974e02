"""A tool's result as the client gets it."""

from typing import Any

from tracekit.errors import ApprovalRequired, Blocked
from tracekit.events.encoding import as_text
from tracekit.harness.door import cut
from tracekit.integrations.content import is_text_block, mcp_blocks, split_content

Json = dict[str, Any]


def restored(recorded: Any, *, structured: bool) -> Json:
    """A result that stands for a recorded one. `structured` is for a tool with an output schema."""
    value, content = split_content(recorded)
    shown = value if content is None else content
    is_blocks = content is not None and isinstance(content, list)
    blocks = shown if is_blocks else [{"type": "text", "text": as_text(shown)}]
    result = {"content": blocks, "isError": False, "resultType": "complete"}
    if structured:
        result["structuredContent"] = value if isinstance(value, dict) else {"result": value}
    return result


def within(result: Json, limit: int) -> Json:
    """The result with its text cut to `limit` characters in all."""
    blocks = mcp_blocks(result)
    text = "\n".join(block["text"] for block in blocks if is_text_block(block))
    if len(text) <= limit:
        return result
    others = [block for block in blocks if not is_text_block(block)]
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
