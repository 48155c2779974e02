"""What a span says about an agent, whichever convention or product it came from."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from tracekit.events.usage import Usage
from tracekit.importers.fields import parsed, text_at, usage_of
from tracekit.importers.messages import FAILED, messages_in, result_text
from tracekit.importers.source import Json

Kind = Literal["model", "tool", "agent", "memory", "content", "other"]

_USAGE_PATHS = (
    ("usage",),
    ("usage_metadata",),
    ("generations", 0, 0, "message", "kwargs", "usage_metadata"),
    ("llm_output", "token_usage"),
)


class Span(NamedTuple):
    """A span of the kind `content` is no span, but messages that were logged for one."""

    trace_id: str
    id: str
    parent: str | None
    name: str
    start_us: int
    end_us: int | None
    kind: Kind = "other"
    error: str | None = None
    conversation: str | None = None
    agent: str | None = None
    service: str | None = None
    phase: tuple[str, str] | None = None
    """What was called and which phase this is, where a call is spread over several spans."""

    model: str | None = None
    messages: Sequence[Json] = ()
    reply: Json | None = None
    tools: Sequence[Json] = ()
    parameters: Json | None = None
    usage: Usage = Usage()
    response_id: str | None = None

    call_id: str | None = None
    arguments: Any = None
    result: Any = None
    failed: bool | None = None

    @property
    def link(self) -> str:
        """What its event keeps of it, so that it is known again after a restart."""
        return f"{self.id}/{self.parent or ''}"

    @property
    def duration_ms(self) -> float | None:
        return None if self.end_us is None else max(self.end_us - self.start_us, 0) / 1000


def with_exchange(span: Span, request: Any, response: Any, tools: Any = None) -> Span:
    """The span, with what it lacks taken from a model call's logged input and output."""
    request, response = parsed(request), parsed(response)
    asked = request if isinstance(request, dict) else {}
    answer = response if isinstance(response, dict) else {}
    said = messages_in(request, "user") if not span.messages else list(span.messages)
    # Langfuse's LangChain handler logs each definition as a message from a tool.
    listed = [m for m in said if m["role"] == "tool" and _is_definition(m.get("content"))]
    tools = tools or asked.get("tools") or _at(asked, "config", "tools")
    replies = [] if span.reply else messages_in(response, "assistant")
    usage: Json = next(filter(None, (_at(answer, *path) for path in _USAGE_PATHS)), {})
    about = {**answer, **(_at(answer, "llm_output") or {})}
    return span._replace(
        messages=[message for message in said if message not in listed],
        reply=span.reply or next((r for r in reversed(replies) if r["role"] == "assistant"), None),
        tools=span.tools or [*definitions(tools), *(m["content"] for m in listed)],
        model=text_at(about, "model", "model_name") or span.model or text_at(asked, "model"),
        usage=span.usage if span.usage.input_tokens is not None else usage_of(usage),
        response_id=span.response_id or (text_at(about, "id") if usage else None),
    )


def with_tool_io(span: Span, arguments: Any, result: Any) -> Span:
    """The span with a tool's arguments and result, out of a LangChain or MCP wrapping."""
    wrapper = parsed(result)
    if isinstance(wrapper, dict):
        wrapper = _at(wrapper, "kwargs") if "lc" in wrapper else wrapper
        wrapper = _at(wrapper, "data") if _at(wrapper, "data", "tool_call_id") else wrapper
    if isinstance(wrapper, dict) and "content" in wrapper:
        if "tool_call_id" in wrapper:
            failed = wrapper.get("status") == "error" or None
            span = span._replace(call_id=text_at(wrapper, "tool_call_id"), failed=failed)
            result = result_text(wrapper["content"])
        elif wrapper.keys() <= {"content", "isError", FAILED} and _at(
            wrapper, "content", 0, "text"
        ):
            span = span._replace(failed=wrapper.get("isError", wrapper.get(FAILED)))
            result = result_text(wrapper["content"])
    return span._replace(arguments=arguments, result=result)


def definitions(tools: Any) -> Iterator[Json]:
    """Tool definitions in a spelling that the builder reads."""
    tools = parsed(tools)
    for tool in map(parsed, tools) if isinstance(tools, list) else ():
        if not isinstance(tool, dict):
            continue
        if "function_declarations" in tool:
            yield from definitions(tool["function_declarations"])
        elif schema := tool.get("parameters_json_schema") or parsed(tool.get("parameters")):
            yield {key: tool.get(key) for key in ("name", "description")} | {"parameters": schema}
        else:
            yield tool


def _is_definition(content: Any) -> bool:
    return isinstance(content, dict) and ("function" in content or "input_schema" in content)


def _at(value: Any, *path: Any) -> Any:
    for step in path:
        try:
            value = value[step] if isinstance(value, dict | list) else None
        except (LookupError, TypeError):
            return None
    return value
