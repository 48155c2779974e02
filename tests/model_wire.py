"""A model's reply as each vendor's API spells it, for `tests/model_server.py`."""

import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple

INPUT, CACHED, OUTPUT, REASONING = 1000, 900, 20, 5
"""The tokens of every call. The input includes the cached ones."""


class Call(NamedTuple):
    tool: str
    arguments: Any
    """An object, or text that is sent as it is."""
    id: str | None = None

    @property
    def text(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)

    @property
    def pieces(self):
        return [self.text[:5], self.text[5:]]


class Reply(NamedTuple):
    text: str | None = None
    calls: tuple[Call, ...] = ()
    stop_after: str | None = None
    """A stream breaks off after the first event that holds this word."""
    hang: bool = False
    """Whether it then stays open, instead of being cut."""

    def with_ids(self, number):
        named = (c._replace(id=c.id or f"call_{number}_{i}") for i, c in enumerate(self.calls))
        return self._replace(calls=tuple(named))

    @property
    def words(self):
        return re.findall(r"\s*\S+", self.text or "")


def chat(reply, body, number):
    message = {"role": "assistant", "content": reply.text}
    if reply.calls:
        message["tool_calls"] = [_chat_call(call, call.text) for call in reply.calls]
    choice = {"index": 0, "message": message}
    return {
        "id": f"chatcmpl-{number}",
        "object": "chat.completion",
        "created": 1,
        "model": body["model"],
        "choices": [{**choice, "finish_reason": "tool_calls" if reply.calls else "stop"}],
        "usage": {
            "prompt_tokens": INPUT,
            "completion_tokens": OUTPUT,
            "total_tokens": INPUT + OUTPUT,
            "prompt_tokens_details": {"cached_tokens": CACHED},
            "completion_tokens_details": {"reasoning_tokens": REASONING},
        },
    }


def _chat_call(call, arguments):
    function = {"name": call.tool, "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function}


def chat_events(reply, body, number):
    whole = chat(reply, body, number)
    frame = {**whole, "object": "chat.completion.chunk", "usage": None}
    deltas = [{"role": "assistant"}, *({"content": word} for word in reply.words)]
    for index, call in enumerate(reply.calls):
        pieces = [_chat_call(call, ""), *({"function": {"arguments": p}} for p in call.pieces)]
        deltas += [{"tool_calls": [{"index": index, **piece}]} for piece in pieces]
    for delta in deltas:
        yield {**frame, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    finish = whole["choices"][0]["finish_reason"]
    yield {**frame, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}
    if (body.get("stream_options") or {}).get("include_usage"):
        yield {**frame, "choices": [], "usage": whole["usage"]}
    yield "[DONE]"


def response(reply, body, number):
    part = {"type": "output_text", "text": reply.text, "annotations": []}
    said = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": [part]}
    output = [said] if reply.text else []
    for call in reply.calls:
        asked = {"call_id": call.id, "name": call.tool, "arguments": call.text}
        output.append({"type": "function_call", "id": f"fc_{call.id}", **asked})
    return {
        "id": f"resp_{number}",
        "object": "response",
        "created_at": 1,
        "status": "completed",
        "model": body["model"],
        "output": [{**item, "status": "completed"} for item in output],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": INPUT,
            "output_tokens": OUTPUT,
            "total_tokens": INPUT + OUTPUT,
            "input_tokens_details": {"cached_tokens": CACHED, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": REASONING},
        },
    }


def response_events(reply, body, number):
    whole = response(reply, body, number)
    begun = {**whole, "status": "in_progress", "output": [], "usage": None}
    events = [("created", {"response": begun})]
    for index, item in enumerate(whole["output"]):
        at = {"output_index": index, "item_id": item["id"]}
        if item["type"] == "message":
            at, part = {**at, "content_index": 0, "logprobs": []}, item["content"][0]
            empty = {"content": []}
            inner = [("content_part.added", {"part": {**part, "text": ""}})]
            inner += [("output_text.delta", {"delta": word}) for word in reply.words]
            inner += [("output_text.done", {"text": reply.text})]
            inner += [("content_part.done", {"part": part})]
        else:
            empty, pieces = {"arguments": ""}, Call("", item["arguments"]).pieces
            inner = [("function_call_arguments.delta", {"delta": piece}) for piece in pieces]
            inner += [("function_call_arguments.done", {"arguments": item["arguments"]})]
        inner = [("output_item.added", {"item": {**item, **empty}}), *inner]
        events += [(kind, {**at, **fields}) for kind, fields in inner]
        events.append(("output_item.done", {"output_index": index, "item": item}))
    for index, (kind, fields) in enumerate([*events, ("completed", {"response": whole})]):
        yield {"type": f"response.{kind}", "sequence_number": index, **fields}


def message(reply, body, number):
    blocks = [{"type": "text", "text": reply.text}] if reply.text else []
    for call in reply.calls:
        blocks.append(
            {"type": "tool_use", "id": call.id, "name": call.tool, "input": call.arguments}
        )
    return {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": blocks,
        "stop_reason": "tool_use" if reply.calls else "end_turn",
        "usage": {
            "input_tokens": INPUT - CACHED,
            "cache_read_input_tokens": CACHED,
            "output_tokens": OUTPUT,
            "output_tokens_details": {"thinking_tokens": REASONING},
        },
    }


def message_events(reply, body, number):
    whole = message(reply, body, number)
    output = {key: value for key, value in whole["usage"].items() if key.startswith("output")}
    given = {key: value for key, value in whole["usage"].items() if key not in output}
    begun = {"content": [], "stop_reason": None, "usage": {**given, "output_tokens": 1}}
    yield {"type": "message_start", "message": {**whole, **begun}}
    for index, block in enumerate(whole["content"]):
        if block["type"] == "text":
            empty = {"text": ""}
            deltas = [{"type": "text_delta", "text": word} for word in reply.words]
        else:
            empty, pieces = {"input": {}}, Call("", block["input"]).pieces
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        yield {"type": "content_block_start", "index": index, "content_block": {**block, **empty}}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": whole["stop_reason"]}, "usage": output}
    yield {"type": "message_stop"}


class Wire(NamedTuple):
    whole: Callable
    events: Callable


WIRES = {
    "completions": Wire(chat, chat_events),
    "responses": Wire(response, response_events),
    "messages": Wire(message, message_events),
}
