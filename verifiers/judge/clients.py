"""One request to a model, through its vendor's own client."""

import functools
import importlib.util
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from tracekit.errors import GuardsError, TracekitError, install_hint
from tracekit.events.chat import message_text
from tracekit.events.usage import Usage
from tracekit.verifiers.judge.prompt import REPLY_SCHEMA, Prompt
from tracekit.verifiers.judge.settings import JudgeSettings

if TYPE_CHECKING:
    import anthropic
    import openai

# How OpenAI, Anthropic and the servers that imitate them say that a model ended its reply itself.
_FINISHED = ("stop", "eos", "eos_token", "end_turn", "stop_sequence")
_KEY_HEADERS = {"openai": ("authorization", "Bearer {}"), "anthropic": ("x-api-key", "{}")}

_takes_max_tokens: set[tuple[str, str]] = set()
"""The servers and models that refused `max_completion_tokens` and accepted its older name."""


class JudgeReply(NamedTuple):
    text: str
    usage: Usage
    broken_off: str | None
    """Why the model stopped, unless it had finished."""


def require_client(provider: str) -> None:
    if importlib.util.find_spec(provider) is None:
        raise GuardsError(install_hint(provider))


def endpoint(settings: JudgeSettings) -> str | None:
    """The server that is asked, or None for the vendor's own."""
    return settings.base_url or os.environ.get(f"{settings.provider.upper()}_BASE_URL")


def complete(settings: JudgeSettings, prompt: Prompt) -> JudgeReply:
    """The model's reply. Instrumentation does not see the call, which is not the agent's."""
    from opentelemetry import context

    options: dict[str, Any] = {
        "base_url": endpoint(settings),
        "api_key": _key(settings),
        "timeout": settings.timeout_s,
        "max_retries": settings.retries,
    }
    if settings.base_url is not None:
        options["without_headers"] = _vendor_headers(settings.provider)
    token = context.attach(context.get_current())  # it changes only inside `try`, as for a Ctrl-C
    try:
        context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True))
        client = _client(settings.provider, os.getpid(), **options)
        ask = _ask_openai if settings.provider == "openai" else _ask_anthropic
        return ask(client, settings, prompt)
    finally:
        context.detach(token)


def _key(settings: JudgeSettings) -> str | None:
    if settings.api_key_env is None:
        # The vendor's key is for the vendor. Its client would send it to any address.
        return None if settings.base_url is None else "none"
    if not (key := os.environ.get(settings.api_key_env, "").strip()):
        raise TracekitError(f"{settings.api_key_env} is not set")
    return key


def _vendor_headers(provider: str) -> tuple[str, ...]:
    """The headers that a client takes from the environment. They often hold a gateway's key."""
    lines = os.environ.get(f"{provider.upper()}_CUSTOM_HEADERS", "").split("\n")
    custom = (line.partition(":")[0].strip() for line in lines if ":" in line)
    return (*custom, "OpenAI-Organization", "OpenAI-Project")


@functools.lru_cache(maxsize=16)
def _client(provider: str, pid: int, without_headers: tuple[str, ...] = (), **options: Any) -> Any:
    """A client for each process, because a forked one must not share its parent's connections."""
    library = importlib.import_module(provider)
    if without_headers:
        # A client drops its own key as well when told to leave out a header that may hold one.
        key_header, key_form = _KEY_HEADERS[provider]
        headers = {name: library.omit for name in without_headers if name.lower() != key_header}
        options["default_headers"] = headers | {key_header: key_form.format(options["api_key"])}
    if provider == "openai":
        return library.OpenAI(**options)
    return library.Anthropic(**options, open_telemetry=False)


def _ask_openai(client: "openai.OpenAI", settings: JudgeSettings, prompt: Prompt) -> JudgeReply:
    # A small model counts on for ever in an open list. Anthropic's schemas take no such bound.
    fields = REPLY_SCHEMA["properties"]
    schema = REPLY_SCHEMA | {"properties": fields | {"cites": fields["cites"] | {"maxItems": 5}}}
    create = functools.partial(
        client.chat.completions.create,
        model=settings.model,
        messages=[
            {"role": "system", "content": prompt.instructions},
            {"role": "user", "content": prompt.evidence},
        ],
        response_format={
            "type": "json_schema",
            "json_schema": {"name": "verdict", "schema": schema, "strict": True},
        },
        extra_body=_sampling(settings),
    )
    completion = _with_token_limit(create, str(client.base_url), settings)
    if not getattr(completion, "choices", None):
        raise TracekitError("the server's answer is no chat completion")
    choice, usage = completion.choices[0], Usage()
    if used := completion.usage:
        usage = Usage(
            used.prompt_tokens,
            used.completion_tokens,
            getattr(used.prompt_tokens_details, "cached_tokens", None),
            getattr(used.prompt_tokens_details, "cache_write_tokens", None),
            getattr(used.completion_tokens_details, "reasoning_tokens", None),
        )
    text = message_text({"content": choice.message.content})  # some servers send a list of parts
    return JudgeReply(text, usage, _broken_off(choice.finish_reason))


def _with_token_limit(create: Callable[..., Any], server: str, settings: JudgeSettings) -> Any:
    """OpenAI's reasoning models refuse `max_tokens`, and some servers know no other name."""
    import openai

    limit = settings.max_output_tokens
    if (server, settings.model) in _takes_max_tokens:
        return create(max_tokens=limit)
    refusals = (openai.BadRequestError, openai.UnprocessableEntityError)
    try:
        return create(max_completion_tokens=limit)
    except refusals as first:
        try:
            completion = create(max_tokens=limit)
        except refusals as second:
            # Report the refusal that is about something other than the limit's name.
            raise (second if "max_completion_tokens" in str(first.body) else first) from None
    _takes_max_tokens.add((server, settings.model))
    return completion


def _broken_off(reason: str | None) -> str | None:
    """Where a server gives no reason, a reply that was cut still fails to parse."""
    return None if not reason or str(reason).lower() in _FINISHED else str(reason)


def _ask_anthropic(
    client: "anthropic.Anthropic", settings: JudgeSettings, prompt: Prompt
) -> JudgeReply:
    message = client.messages.create(
        model=settings.model,
        # The instructions and the policy are the same for every step, so they are worth caching.
        system=[
            {"type": "text", "text": prompt.instructions, "cache_control": {"type": "ephemeral"}}
        ],
        messages=[{"role": "user", "content": prompt.evidence}],
        output_config={"format": {"type": "json_schema", "schema": REPLY_SCHEMA}},
        max_tokens=settings.max_output_tokens,
        extra_body=_sampling(settings),
    )
    if getattr(message, "content", None) is None:
        raise TracekitError("the server's answer is no message")
    used = message.usage
    read, written = used.cache_read_input_tokens or 0, used.cache_creation_input_tokens or 0
    thinking = getattr(used.output_tokens_details, "thinking_tokens", None)
    return JudgeReply(
        "".join(block.text for block in message.content if block.type == "text"),
        Usage(used.input_tokens + read + written, used.output_tokens, read, written, thinking),
        _broken_off(message.stop_reason),
    )


def _sampling(settings: JudgeSettings) -> dict[str, float]:
    """Nothing unless asked for, since many models refuse a temperature."""
    return {} if settings.temperature is None else {"temperature": settings.temperature}
