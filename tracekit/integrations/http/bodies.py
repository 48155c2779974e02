"""What requests hold. Each docstring is published in the OpenAPI document."""

import json
from typing import Annotated, Any, Literal, NoReturn, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from tracekit.events.authors import Author
from tracekit.events.models import Status
from tracekit.integrations.http.refusals import Refusal
from tracekit.text import one_line

MAX_DEPTH = 100
MAX_VALUES = 1_000_000
MAX_WAIT_S = 300

Json = dict[str, Any]
Name = Annotated[str, Field(min_length=1, max_length=256)]
Count = Annotated[int, Field(ge=0, lt=2**53)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Fields(BaseModel):
    # A misspelt `role` or `context` must not pass for one that was left out.
    model_config = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True)


class NewSession(Fields):
    name: Name
    id: Annotated[Name, Field(pattern=r"^[^/\x00-\x1f]+$")] | None = None
    """Without a slash. A session that has this id is resumed, with any new role or context."""
    role: Name | None = None
    context: Json | None = None
    """What rules read as `context`."""
    input: Any = None
    """What the user asked for."""
    subject: Name | None = None
    """Whose data the session holds, for erasure."""


class ProposedCall(Fields):
    tool: Name
    arguments: Annotated[Any, Field(json_schema_extra={"type": ["object", "string"]})]
    """All that the tool will get: an object, or the JSON text that the model wrote."""
    call_id: Name | None = None
    """The model's id for the call."""
    definition: Json | None = None
    """The tool as OpenAI, Anthropic or MCP spells it. Its defaults are added to the arguments."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not isinstance(self.arguments, dict | str):
            raise Refusal(422, "Give an object, or its JSON text.", "arguments")
        return self


class CallResult(Fields):
    result: Any = None
    """What the tool returned, which may be null."""
    error: Any = None
    """Why it failed. Guards take it that a failed call had no effect."""
    effect_unknown: bool = False
    """With `error`: the effect may have happened, as after a timeout. The call counts as made."""
    duration_ms: Amount | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.error is not None and self.result is not None:
            raise Refusal(422, "Give `result` or `error`, not both.", "error")
        if self.error is None and "result" not in self.model_fields_set:
            raise Refusal(422, "Give `result` or `error`.", "result")
        if self.error is None and self.effect_unknown:
            raise Refusal(422, "It goes with `error`.", "effect_unknown")
        return self


class Message(Fields):
    text: str
    role: Literal["user", "assistant", "system", "developer"] = "user"
    author: Author | None = None
    """Who wrote a `user` message that no person typed. Guards trust only a person's words."""


class ChatMessage(Fields):
    """In OpenAI's chat form."""

    model_config = ConfigDict(extra="allow")

    role: Name
    author: Author | None = None
    """As for a message."""


class ModelRequest(Fields):
    model: Name
    messages: list[ChatMessage]
    tools: list[Json] = Field(default_factory=list)
    parameters: Json | None = None


class ModelResult(Fields):
    message: Annotated[Any, Field(json_schema_extra={"type": ["object", "string", "null"]})] = None
    """The reply: a text, or a message in OpenAI's chat form."""
    error: str | None = None
    input_tokens: Count | None = None
    """Cached ones included."""
    output_tokens: Count | None = None
    cached_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    reasoning_tokens: Count | None = None
    cost_usd: Amount | None = None
    """Left out, it comes from the model's price."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not isinstance(self.message, dict | str) and (self.message or self.error is None):
            raise Refusal(422, "Give a text or a chat message, or else `error`.", "message")
        return self


class Answer(Fields):
    text: str
    final: bool = True


class MemoryWrite(Fields):
    key: Any
    value: Any


class MemoryRead(MemoryWrite):
    origin: str | None
    """What the write gave. It is null only for a value that was saved without one."""


class Finish(Fields):
    error: str | None = None
    """Why the session failed, if it did."""


class Steering(Fields):
    by: Name = "unnamed, through HTTP"
    """Who asks for it, recorded as typed."""
    reason: str = ""


class ApprovalAnswer(Fields):
    approver: Annotated[Name, Field(pattern=r"\S")]
    """The person's name, recorded as typed."""
    reason: str = ""


class Query(Fields):
    model_config = ConfigDict(strict=False)


class SessionsQuery(Query):
    name: Name | None = None
    status: Status | None = None
    limit: Annotated[int, Field(ge=1, le=1000)] = 50
    offset: Count = 0


class WaitQuery(Query):
    wait_s: Annotated[float, Field(ge=0, le=MAX_WAIT_S)] = 0
    """How long to hold the reply back while the request is pending."""


F = TypeVar("F", bound=Fields)


def parse_body(model: type[F], body: bytes) -> F:
    try:
        given = _DECODER.decode(body.decode("utf-8-sig") or "{}")
    except RecursionError:
        raise Refusal(422, f"The limit is {MAX_DEPTH} levels of nesting.", "body") from None
    except ValueError as error:
        raise Refusal(400, f"This is not JSON: {error}.", "body") from None
    if not isinstance(given, dict):
        raise Refusal(422, "Send a JSON object.", "body")
    _check_shape(given)
    return checked(model, given)


def checked(model: type[F], given: Json) -> F:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        # A misspelt field is also a missing one, and the spelling is what needs mending.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        message = f"{first['msg']}."
        if first["type"] == "extra_forbidden":
            message = f"There is no such field. There are: {', '.join(model.model_fields)}."
        field = one_line(".".join(map(str, first["loc"])), 100)
        raise Refusal(422, message, field or "body") from None


def _object(pairs: list[tuple[str, Any]]) -> Json:
    """Parsers disagree on which of two equal keys counts, so the tool might get the other one."""
    found: Json = {}
    for key, value in pairs:
        if key in found:
            raise Refusal(422, "This key is given twice.", one_line(key, 100))
        found[key] = value
    return found


def _no_number(word: str) -> NoReturn:
    raise ValueError(f"{word} is no number")


# orjson would refuse half an emoji, which a JavaScript `slice` leaves.
_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_constant=_no_number)


def _check_shape(body: Json) -> None:
    values = 0
    for field, value in body.items():
        level, depth = [value], 0
        while level := [each for each in level if isinstance(each, dict | list)]:
            depth += 1
            values += sum(map(len, level))
            if depth > MAX_DEPTH:
                limit = f"The limit is {MAX_DEPTH} levels of nesting."
                raise Refusal(422, limit, one_line(field, 100))
            if values > MAX_VALUES:
                raise Refusal(413, f"The limit is {MAX_VALUES:,} values.", one_line(field, 100))
            level = [v for each in level for v in (each.values() if type(each) is dict else each)]
