"""The three APIs: what a request asks, and how a reply is put together from a stream."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from tracekit.events.chat import without_blanks
from tracekit.events.encoding import as_text
from tracekit.harness.model_calls import Heard
from tracekit.importers.fields import usage_of
from tracekit.integrations.chat import Message, context_of, reply_of

Json = dict[str, Any]

_NOT_PARAMETERS = ("model", "messages", "input", "system", "instructions", "tools", "functions")


class Api(ABC):
    """One call. `reply` grows towards the body that the call would have had without streaming."""

    path: ClassVar[str]

    def __init__(self, body: Mapping[str, Any]) -> None:
        self.reply: Json = {}
        self.error: str | None = None
        self.finished = False
        """Whether the model has said all, although its usage may be yet to come."""

    def request(self, body: Json) -> tuple[str | None, list[Message], list[Any], Json]:
        """The model, messages, tools and parameters."""
        tools = body.get("tools") or body.get("functions") or []
        parameters = {key: value for key, value in body.items() if key not in _NOT_PARAMETERS}
        said = body.get("messages", body.get("input"))
        messages = context_of(said, body.get("system", body.get("instructions")))
        return body.get("model"), messages, tools if isinstance(tools, list) else [], parameters

    def take(self, body: Json) -> None:
        """Take a whole reply."""
        self._note_error(body)
        self.reply = body

    def feed(self, event: Json) -> bool:
        """Take an event of a stream, and say whether it is the last that matters."""
        self._note_error(event)
        return self._feed(event)

    def heard(self) -> Heard:
        reply = self.reply
        usage = usage_of(reply.get("usage") or {})
        return Heard(None, self._message(), usage, reply.get("model"), reply.get("id"))

    def _note_error(self, event: Json) -> None:
        if error := event.get("error") or (event.get("type") == "error" and event):
            self.error = as_text(error.get("message", error) if isinstance(error, dict) else error)

    @abstractmethod
    def _feed(self, event: Json) -> bool: ...

    @abstractmethod
    def _message(self) -> Message | None: ...


class ChatCompletions(Api):
    path = "/chat/completions"

    def __init__(self, body: Mapping[str, Any]) -> None:
        super().__init__(body)
        stream_options = body.get("stream_options")
        self._options = stream_options if isinstance(stream_options, dict) else {}
        self._lacks_usage = body.get("stream") is True and not self._options.get("include_usage")
        self._said: Json = {}
        self._calls: dict[Any, Json] = {}

    def ask_for_usage(self, options: Any) -> bool:
        """Have a stream end with its usage, and say whether the caller had not asked for that."""
        lacked, self._lacks_usage = self._lacks_usage, False
        if lacked:
            asked = {"stream_options": {**self._options, "include_usage": True}}
            options.extra_json = {**(options.extra_json or {}), **asked}
        return lacked

    def _feed(self, event: Json) -> bool:
        self.reply.update({key: event[key] for key in ("id", "model", "usage") if event.get(key)})
        # Further choices are alternatives that the agent does not act on.
        for choice in (c for c in event.get("choices") or () if not c.get("index")):
            delta = choice.get("delta") or {}
            for piece in delta.pop("tool_calls", None) or ():
                index = piece.pop("index", None)
                _extend(
                    self._calls.setdefault(piece.get("id") if index is None else index, {}), piece
                )
            _extend(self._said, delta)
            self.finished |= bool(choice.get("finish_reason"))
        usage_is_last = bool(event.get("usage")) and not event.get("choices")
        return self.finished and (self._lacks_usage or usage_is_last)

    def _message(self) -> Message | None:
        if choices := self.reply.get("choices"):
            return reply_of({**choices[0]["message"], "role": "assistant"})
        if not (self._said or self._calls):
            return None
        return reply_of({**self._said, "role": "assistant", "tool_calls": [*self._calls.values()]})


class Responses(Api):
    path = "/responses"

    def __init__(self, body: Mapping[str, Any]) -> None:
        super().__init__(body)
        self._items: dict[int, Json] = {}

    def _feed(self, event: Json) -> bool:
        kind = event["type"].removeprefix("response.")
        if "response" in event:
            self.take(event["response"])
        elif kind in ("output_item.added", "output_item.done"):
            self._items[event["output_index"]] = event["item"]
        elif kind == "output_text.delta":
            item = self._items[event["output_index"]]
            item["content"] = (item.get("content") or "") + event["delta"]
        elif kind == "function_call_arguments.delta":
            _extend(self._items[event["output_index"]], {"arguments": event["delta"]})
        return kind in ("completed", "incomplete", "failed")

    def _message(self) -> Message | None:
        return reply_of(self.reply.get("output") or [*self._items.values()])


class Messages(Api):
    path = "/v1/messages"

    def _feed(self, event: Json) -> bool:
        kind = event["type"]
        if kind == "message_start":
            self.reply = {**event["message"], "content": []}
        elif kind == "content_block_start":
            self.reply["content"].append(event["content_block"])
        elif kind == "content_block_delta":
            _extend(self.reply["content"][event["index"]], event["delta"])
        elif kind == "message_delta":
            self.reply["usage"].update(without_blanks(event["usage"]))
            self.finished = True
        return bool(kind == "message_stop")

    def _message(self) -> Message | None:
        blocks = [
            {**block, "input": block["partial_json"]} if block.get("partial_json") else block
            for block in self.reply.get("content") or ()
        ]
        return reply_of({"role": "assistant", "content": blocks}) if blocks else None


APIS: tuple[type[Api], ...] = (ChatCompletions, Responses, Messages)


def _extend(whole: Json, delta: Json) -> None:
    """Add a delta: texts grow, except for those that name something."""
    for key, value in without_blanks(delta).items():
        if isinstance(value, dict):
            _extend(whole.setdefault(key, {}), value)
        elif key in ("type", "id", "role", "name"):
            whole[key] = whole.get(key) or value
        else:
            whole[key] = (whole.get(key) or "") + value if isinstance(value, str) else value
