"""Reads span attributes: GenAI (old and new), OpenInference, OpenLLMetry, ADK and the AI SDK."""

from collections.abc import Mapping, Sequence
from typing import Any

from tracekit.events.chat import asked_calls
from tracekit.events.encoding import as_text
from tracekit.events.usage import Usage
from tracekit.importers.fields import parsed, text_at
from tracekit.importers.messages import messages_in
from tracekit.importers.source import Json
from tracekit.importers.spans.phases import phase_of
from tracekit.importers.spans.span import Kind, Span, definitions, with_exchange, with_tool_io

Attributes = Mapping[str, Any]
Events = Sequence[tuple[str, Attributes]]

_KIND_KEYS = (
    *("openinference.span.kind", "gen_ai.operation.name", "llm.request.type"),
    *("traceloop.span.kind", "langfuse.observation.type", "langsmith.span.kind"),
)
_KIND_WORDS: dict[Kind, tuple[str, ...]] = {
    "model": ("llm", "chat", "text_completion", "completion", "generate_content", "generation"),
    "tool": ("tool", "execute_tool"),
    "agent": ("agent", "invoke_agent"),
    "memory": ("retriever", "retrieval"),
}
_CONVERSATION = ("gen_ai.conversation.id", "session.id", "langfuse.session.id")
_INPUT = (
    *("gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "tool_arguments"),
    *("ai.toolCall.args", "ai.toolCall.input", "gen_ai.input.messages", "ai.prompt.messages"),
    *("gen_ai.prompt", "gcp.vertex.agent.llm_request", "input.value", "traceloop.entity.input"),
    "langfuse.observation.input",
)
_OUTPUT = (
    *("gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "tool_response"),
    *("ai.toolCall.result", "ai.toolCall.output", "gen_ai.output.messages", "gen_ai.completion"),
    *("gcp.vertex.agent.llm_response", "output.value", "traceloop.entity.output"),
    "langfuse.observation.output",
)
_MODEL = (
    *("gen_ai.response.model", "llm.model_name", "gen_ai.request.model", "ai.model.id"),
    "langfuse.observation.model.name",
)
_USAGE_PREFIXES = ("gen_ai.usage.", "llm.token_count.", "llm.usage.", "ai.usage.")
_USAGE = (
    ("input_tokens", "prompt_tokens", "prompt", "inputTokens", "promptTokens"),
    ("output_tokens", "completion_tokens", "completion", "outputTokens", "completionTokens"),
    (
        *("cache_read.input_tokens", "cache_read_input_tokens", "prompt_details.cache_read"),
        *("details.cache_read_tokens", "cachedInputTokens"),
    ),
    (
        *("cache_creation.input_tokens", "cache_write.input_tokens", "prompt_details.cache_write"),
        *("cache_creation_input_tokens", "details.cache_write_tokens"),
    ),
    (
        *("reasoning.output_tokens", "reasoning_tokens", "completion_details.reasoning"),
        *("details.reasoning_tokens", "reasoningTokens"),
    ),
)
_COST = ("gen_ai.usage.cost", "llm.cost.total", "operation.cost")
_EVENT_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}


def read_span(
    span: Span, attributes: Attributes, events: Events = (), *, kind: Kind | None = None
) -> Span:
    """The span with what its attributes and events say. `kind` overrides what they call it."""
    for name, body in events:
        if name.startswith(("gen_ai.content.", "gen_ai.client.inference.")):
            attributes = {**body, **attributes}
    raised = next((body for name, body in events if name == "exception"), {})
    error = span.error or text_at(attributes, "error.type")
    span = span._replace(
        kind=kind or _kind(attributes),
        error=text_at(raised, "exception.message") or error if error == "error" else error,
        conversation=text_at(attributes, *_CONVERSATION),
        agent=text_at(attributes, "gen_ai.agent.name", "agent.name"),
    )
    given, returned = _first(attributes, _INPUT), _first(attributes, _OUTPUT)
    if span.kind in ("model", "tool") and (phase := phase_of(span.name)):
        span = span._replace(phase=phase)
        # Elsewhere this attribute holds the tool's schema.
        given = attributes.get("tool.parameters") if given is None else given
    if span.kind in ("model", "content"):
        return _model(span, attributes, events, given, returned)
    if span.kind == "tool":
        names = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name")
        ids = ("gen_ai.tool.call.id", "tool_call.id", "tool.id", "ai.toolCall.id")
        name = text_at(attributes, *names) or span.name.removeprefix("execute_tool ")
        span = span._replace(name=name, call_id=text_at(attributes, *ids))
    return with_tool_io(span, given, returned)


def _kind(attributes: Attributes) -> Kind:
    words = [str(attributes[key]).lower() for key in _KIND_KEYS if key in attributes]
    for word in words:
        for kind, spellings in _KIND_WORDS.items():
            if word in spellings:
                return kind
    operation = str(attributes.get("ai.operationId", ""))
    if operation == "ai.toolCall" or (not words and "gen_ai.tool.name" in attributes):
        return "tool"
    # Before operations had names, a requested model was the only sign.
    return "model" if not words and "gen_ai.request.model" in attributes else "other"


def _model(span: Span, attributes: Attributes, events: Events, given: Any, returned: Any) -> Span:
    prompt = _numbered(attributes, "llm.input_messages") or _numbered(attributes, "gen_ai.prompt")
    said = [_flat_message(message, "user") for message in prompt] or _logged_prompt(events)
    completion = _numbered(attributes, "llm.output_messages")
    completion = completion or _numbered(attributes, "gen_ai.completion")
    replies = [_flat_message(message, "assistant") for message in completion]
    replies = messages_in(replies or _logged_reply(attributes, events), "assistant")
    settings = parsed(attributes.get("llm.invocation_parameters"))
    parameters = settings if isinstance(settings, dict) else _below(attributes, "gen_ai.request")
    span = span._replace(
        model=text_at(attributes, *_MODEL),
        messages=messages_in(said, "user"),
        reply=next((reply for reply in replies if reply["role"] == "assistant"), None),
        tools=list(definitions(_tools(attributes) or parameters.get("tools"))),
        parameters={key: v for key, v in parameters.items() if key not in ("model", "tools")},
        usage=_usage(attributes),
        response_id=text_at(attributes, "gen_ai.response.id"),
    )
    span = with_exchange(span, given, returned)
    instructions = parsed(attributes.get("gen_ai.system_instructions"))
    if instructions and not any(message["role"] == "system" for message in span.messages):
        system = messages_in({"role": "system", "content": instructions}, "system")
        span = span._replace(messages=[*system, *span.messages])
    return span._replace(reply=_without_output_tool(span.reply, attributes))


def _first(attributes: Attributes, keys: Sequence[str]) -> Any:
    return next((attributes[key] for key in keys if attributes.get(key) is not None), None)


def _below(attributes: Attributes, prefix: str) -> Json:
    prefix += "."
    return {key.removeprefix(prefix): v for key, v in attributes.items() if key.startswith(prefix)}


def _numbered(attributes: Attributes, prefix: str) -> list[Json]:
    """The list that was flattened to `prefix.0.key`, `prefix.1.key` and so on."""
    items: dict[int, Json] = {}
    for key, value in _below(attributes, prefix).items():
        index, _, rest = key.partition(".")
        if index.isdecimal():
            for wrapper in ("message.", "message_content.", "tool_call.", "function.", "tool."):
                rest = rest.removeprefix(wrapper)
            items.setdefault(int(index), {})[rest] = value
    return [items[index] for index in sorted(items)]


def _flat_message(flat: Json, role: str) -> Json:
    message = {"role": role, **flat, "tool_calls": _numbered(flat, "tool_calls")}
    if "function_call_name" in flat:
        arguments = flat.get("function_call_arguments_json")
        message["function_call"] = {"name": flat["function_call_name"], "arguments": arguments}
    parts = _numbered(flat, "contents") or parsed(flat.get("content"))
    typed = isinstance(parts, list) and all(isinstance(p, dict) and "type" in p for p in parts)
    if parts and typed and message["role"] != "tool":
        message["content"] = parts
    return message


def _logged_prompt(events: Events) -> list[Json]:
    return [
        {
            "role": _EVENT_ROLES[name],
            "tool_call_id": body.get("id") if "tool" in name else None,
            **body,
        }
        for name, body in events
        if name in _EVENT_ROLES
    ]


def _logged_reply(attributes: Attributes, events: Events) -> Json | None:
    for name, body in events:
        if name == "gen_ai.choice":
            message = parsed(body.get("message"))
            return {
                "role": "assistant",
                **(message if isinstance(message, dict) else {"content": message}),
            }
    response = _below(attributes, "ai.response")
    text, calls = text_at(response, "text", "object"), response.get("toolCalls")
    return {"role": "assistant", "content": text, "tool_calls": calls} if text or calls else None


def _tools(attributes: Attributes) -> Any:
    return (
        _first(attributes, ("gen_ai.tool.definitions", "ai.prompt.tools"))
        or [tool.get("json_schema") for tool in _numbered(attributes, "llm.tools")]
        or _numbered(attributes, "llm.request.functions")
        or _pydantic_ai(attributes).get("function_tools")
    )


def _pydantic_ai(attributes: Attributes) -> Json:
    parameters = parsed(attributes.get("model_request_parameters"))
    return parameters if isinstance(parameters, dict) else {}


def _without_output_tool(reply: Json | None, attributes: Attributes) -> Json | None:
    """Pydantic AI gets a structured answer as a call of a tool that never runs: it is an answer."""
    names = [tool.get("name") for tool in definitions(_pydantic_ai(attributes).get("output_tools"))]
    calls = asked_calls(reply or {})
    if len(calls) == 1 and calls[0].tool in names:
        return {"role": "assistant", "content": as_text(calls[0].arguments)}
    return reply


def _usage(attributes: Attributes) -> Usage:
    figures = [
        _first(attributes, [prefix + name for prefix in _USAGE_PREFIXES for name in spellings])
        for spellings in _USAGE
    ]
    usage = Usage(*figures)._replace(cost_usd=_first(attributes, _COST)).checked()
    cached = (usage.cached_tokens or 0) + (usage.cache_write_tokens or 0)
    # The conventions count cached tokens in the input, but some pass on Anthropic's own figure.
    if usage.input_tokens is not None and cached > usage.input_tokens:
        return usage._replace(input_tokens=usage.input_tokens + cached)
    return usage
