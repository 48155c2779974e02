"""A recorded reply as each API sends it, whole or as a stream."""

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from tracekit.events.chat import asked_calls, message_text
from tracekit.events.encoding import as_text
from tracekit.events.usage import Usage

Json = dict[str, Any]


class ReplyContent(NamedTuple):
    """What a reply holds, whichever API carries it. Every call has an id."""

    id: str
    model: str
    message: Json
    usage: Usage


def _chat(said: ReplyContent) -> Json:
    calls = [
        {
            "id": call.call_id,
            "type": "function",
            "function": {"name": call.tool, "arguments": as_text(call.arguments)},
        }
        for call in asked_calls(said.message)
    ]
    message = {
        "role": "assistant",
        "content": message_text(said.message) or None,
        "refusal": said.message.get("refusal"),
        **({"tool_calls": calls} if calls else {}),
    }
    given, written, cached = _tokens(said.usage)
    ending = "tool_calls" if calls else "stop"
    return {
        "id": said.id,
        "object": "chat.completion",
        "created": 1,
        "model": said.model,
        "choices": [{"index": 0, "message": message, "finish_reason": ending}],
        "usage": {
            "prompt_tokens": given,
            "completion_tokens": written,
            "total_tokens": given + written,
            "prompt_tokens_details": {"cached_tokens": cached},
        },
    }


def _chat_stream(whole: Json, request: Json) -> Iterator[Json]:
    [choice] = whole["choices"]
    delta = dict(choice["message"])
    if "tool_calls" in delta:
        delta["tool_calls"] = [{**call, "index": n} for n, call in enumerate(delta["tool_calls"])]
    chunk = {**whole, "object": "chat.completion.chunk", "usage": None}
    for piece, ending in ((delta, None), ({}, choice["finish_reason"])):
        yield {**chunk, "choices": [{"index": 0, "delta": piece, "finish_reason": ending}]}
    if (request.get("stream_options") or {}).get("include_usage"):
        yield {**chunk, "choices": [], "usage": whole["usage"]}


def _response(said: ReplyContent) -> Json:
    items: list[Json] = []
    if text := message_text(said.message):
        content = [{"type": "output_text", "text": text, "annotations": []}]
        items.append({"type": "message", "role": "assistant", "content": content})
    for call in asked_calls(said.message):
        fields = {"call_id": call.call_id, "name": call.tool, "arguments": as_text(call.arguments)}
        items.append({"type": "function_call", **fields})
    given, written, cached = _tokens(said.usage)
    return {
        "id": said.id,
        "object": "response",
        "created_at": 1,
        "status": "completed",
        "model": said.model,
        "output": [
            {**item, "id": f"{said.id}_{n}", "status": "completed"} for n, item in enumerate(items)
        ],
        "tools": [],
        "tool_choice": "auto",
        "parallel_tool_calls": True,
        "usage": {
            "input_tokens": given,
            "output_tokens": written,
            "total_tokens": given + written,
            "input_tokens_details": {"cached_tokens": cached, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": said.usage.reasoning_tokens or 0},
        },
    }


def _response_stream(whole: Json, request: Json) -> Iterator[Json]:
    events: list[tuple[str, Json]] = [
        ("created", {"response": {**whole, "status": "in_progress", "output": [], "usage": None}})
    ]
    for index, item in enumerate(whole["output"]):
        place = {"output_index": index, "item_id": item["id"]}
        events += [(name, {**place, **fields}) for name, fields in _item_events(item)]
    events.append(("completed", {"response": whole}))
    for number, (name, fields) in enumerate(events):
        yield {"type": f"response.{name}", "sequence_number": number, **fields}


def _item_events(item: Json) -> Iterator[tuple[str, Json]]:
    if item["type"] == "message":
        [part], first = item["content"], {"content_index": 0, "logprobs": []}
        yield "output_item.added", {"item": {**item, "content": []}}
        yield "content_part.added", {**first, "part": {**part, "text": ""}}
        yield "output_text.delta", {**first, "delta": part["text"]}
        yield "output_text.done", {**first, "text": part["text"]}
        yield "content_part.done", {**first, "part": part}
    else:
        yield "output_item.added", {"item": {**item, "arguments": ""}}
        yield "function_call_arguments.delta", {"delta": item["arguments"]}
        yield "function_call_arguments.done", {"arguments": item["arguments"]}
    yield "output_item.done", {"item": item}


def _message(said: ReplyContent) -> Json:
    text, calls = message_text(said.message), asked_calls(said.message)
    uses = [
        {"type": "tool_use", "id": call.call_id, "name": call.tool, "input": call.arguments}
        for call in calls
    ]
    given, written, cached = _tokens(said.usage)
    return {
        "id": said.id,
        "type": "message",
        "role": "assistant",
        "model": said.model,
        "content": [{"type": "text", "text": text}, *uses] if text else uses,
        "stop_reason": "tool_use" if calls else "end_turn",
        "usage": {
            "input_tokens": given - cached,
            "cache_read_input_tokens": cached,
            "output_tokens": written,
        },
    }


def _message_stream(whole: Json, request: Json) -> Iterator[Json]:
    yield {"type": "message_start", "message": {**whole, "content": [], "stop_reason": None}}
    for index, block in enumerate(whole["content"]):
        if block["type"] == "text":
            start, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            start = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": as_text(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": whole["stop_reason"]}
    yield {"type": "message_delta", "delta": ending, "usage": whole["usage"]}
    yield {"type": "message_stop"}


def _tokens(usage: Usage) -> tuple[int, int, int]:
    return usage.input_tokens or 0, usage.output_tokens or 0, usage.cached_tokens or 0


class WireFormat(NamedTuple):
    whole: Callable[[ReplyContent], Json]
    stream: Callable[[Json, Json], Iterator[Json]]


_APIS = {
    "/chat/completions": WireFormat(_chat, _chat_stream),
    "/responses": WireFormat(_response, _response_stream),
    "/v1/messages": WireFormat(_message, _message_stream),
}


def api_at(url: str) -> WireFormat | None:
    """The API that a URL belongs to, if it is one for model calls."""
    path = urlsplit(url).path
    return next((api for ending, api in _APIS.items() if path.endswith(ending)), None)


def body_of(api: WireFormat, said: ReplyContent, request: Json) -> tuple[str, str]:
    """The content type and the body of the HTTP response to a request."""
    whole = api.whole(said)
    if not request.get("stream"):
        return "application/json", json.dumps(whole)
    lines = [
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
        for event in api.stream(whole, request)
    ]
    ending = "data: [DONE]\n\n" if api.stream is _chat_stream else ""
    return "text/event-stream", "".join(lines) + ending
