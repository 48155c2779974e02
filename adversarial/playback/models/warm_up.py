"""Makes the clients build what they build on first use, once and not in every fork."""

import sys
from contextlib import suppress
from typing import Any

import orjson
from opentelemetry import context

from tracekit.adversarial.playback.models.transport import HttpRequest, HttpResponse, answering
from tracekit.adversarial.playback.models.wire import ReplyContent, api_at, body_of
from tracekit.events.usage import Usage

_CALL = {"id": "1", "type": "function", "function": {"name": "tool", "arguments": "{}"}}
_REPLY = {"role": "assistant", "content": "text", "tool_calls": [_CALL]}
_SCHEMA = {"type": "object", "properties": {}}
_PLAIN_ONLY = orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_PASSTHROUGH_DATETIME


def warm_up() -> None:
    """Send each loaded client one made-up request. It saves a run about 100 ms."""
    unrecorded = context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True))
    with answering(_reply):
        for api in (_chat, _responses, _messages):
            with suppress(Exception):  # it is only for speed
                api()
    context.detach(unrecorded)
    _skip_walking_plain_lists()
    # It scans each request for large media, only to choose how to encode the same JSON.
    if hasattr(encoder := sys.modules.get("openai._utils._json"), "_media_encoding"):
        vars(encoder)["_media_encoding"] = lambda body: None


def _skip_walking_plain_lists() -> None:
    """OpenAI's client walks every message and tool against its types, on every request.

    That takes 40% of a run, and changes nothing in a list that is JSON already. In a version
    without this private function, playback is only slower.
    """
    module: Any = sys.modules.get("openai._utils._transform")
    if (walk := getattr(module, "_transform_recursive", None)) is None:
        return

    def walk_unless_plain(data: Any, **options: Any) -> Any:
        if type(data) is list:
            with suppress(TypeError):
                orjson.dumps(data, option=_PLAIN_ONLY)
                return data
        return walk(data, **options)

    module._transform_recursive = walk_unless_plain


def _reply(request: HttpRequest) -> HttpResponse:
    api = api_at(request.url)
    assert api is not None
    return HttpResponse(
        200, *body_of(api, ReplyContent("1", "model", _REPLY, Usage()), request.body)
    )


def _client(module: str, name: str) -> Any:
    return getattr(sys.modules[module], name)(api_key="none", base_url="http://127.0.0.1")


def _chat() -> None:
    said = [{"role": "user", "content": ""}, _REPLY, {"role": "tool", "tool_call_id": "1"}]
    tools = [{"type": "function", "function": {"name": "tool", "parameters": _SCHEMA}}]
    completions = _client("openai", "OpenAI").chat.completions
    completions.create(model="model", messages=said, tools=tools).model_dump()
    completions.create(model="model", messages=said).choices[0].message.model_dump()


def _responses() -> None:
    said = [{"role": "user", "content": ""}, {"type": "function_call_output", "call_id": "1"}]
    tools = [{"type": "function", "name": "tool", "parameters": _SCHEMA}]
    response = _client("openai", "OpenAI").responses.create(model="model", input=said, tools=tools)
    for each in (response, *response.output):
        each.model_dump()


def _messages() -> None:
    said = [{"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1"}]}]
    tools = [{"name": "tool", "input_schema": _SCHEMA}]
    messages = _client("anthropic", "Anthropic").messages
    messages.create(model="model", max_tokens=1, messages=said, tools=tools).model_dump()
