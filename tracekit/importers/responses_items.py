"""The items of OpenAI's responses API that are no messages, as messages with typed parts."""

from typing import Any

from tracekit.importers.source import Json

HOSTED = "hosted"
"""The key that marks the result of a tool which the provider ran in the middle of a reply."""

_FROM_MODEL = ("compaction", "mcp_list_tools", "mcp_approval_request")
_FROM_CALLER = (
    "compaction_trigger",
    "configuration_update",
    "current_time_reminder",
    "item_reference",
    "mcp_approval_response",
    "reasoning_deadline",
)
_OUTPUTS = ("output", "outputs", "result", "results", "tools", "content", "response", "error")
_BOOKKEEPING = (
    "type",
    "id",
    "call_id",
    "status",
    "caller",
    "created_by",
    "execution",
    "fingerprint",
    "pending_safety_checks",
)


def item_as_message(item: Json) -> Json | None:
    """The message that an item stands for, or None if it is no such item."""
    kind = str(item.get("type"))
    if kind == "reasoning":
        pieces = item.get("summary") or item.get("content") or []
        texts = [p.get("text") if isinstance(p, dict) else p for p in _as_list(pieces)]
        return {"role": "assistant", "content": [{"type": "reasoning", "text": t} for t in texts]}
    if kind.endswith("_output"):
        return {"role": "tool", "content": [_result(item)]}
    if kind.endswith("_call") or kind == "program":
        results = [] if _output(item) is None else [{**_result(item), HOSTED: True}]
        return {"role": "assistant", "content": [_call(item, kind), *results]}
    if kind in _FROM_MODEL + _FROM_CALLER:
        return {"role": "assistant" if kind in _FROM_MODEL else "system", "content": [item]}
    return None


def _call(item: Json, kind: str) -> Json:
    return {
        "type": "tool_call",
        "id": item.get("call_id") or item.get("id"),
        "name": item.get("name") or kind.removesuffix("_call"),
        "namespace": item.get("namespace") or item.get("server_label"),
        "arguments": _arguments(item, kind),
    }


def _arguments(item: Json, kind: str) -> Any:
    """Each built-in tool keeps its arguments under keys of its own."""
    if kind == "custom_tool_call":  # it takes free text, which is not arguments gone wrong
        return {"input": item.get("input")}
    for key in ("arguments", "input", "args"):
        if key in item:
            return item[key]
    for key in ("action", "operation"):
        if isinstance(item.get(key), dict) and not item.get("actions"):
            return item[key]
    left_out = ("name", *_BOOKKEEPING, *_OUTPUTS)
    return {key: value for key, value in item.items() if value is not None and key not in left_out}


def _result(item: Json) -> Json:
    failed = item.get("status") == "failed" or item.get("error") is not None
    return {
        "type": "tool_result",
        "id": item.get("call_id") or item.get("tool_call_id") or item.get("id"),
        "name": item.get("name"),
        "output": _output(item),
        "is_error": failed or item.get("is_error"),
    }


def _output(item: Json) -> Any:
    return next((item[key] for key in _OUTPUTS if item.get(key) is not None), None)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
