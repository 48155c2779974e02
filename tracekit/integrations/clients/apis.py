"""The APIs: what a request asks, and how a reply is put together from a stream."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from tracekit.events.chat import without_blanks
from tracekit.events.encoding import as_text
from tracekit.harness.door import Received
from tracekit.importers.fields import usage_of
from tracekit.integrations.billing import charges_of
from tracekit.integrations.chat import Message, context_of, hosted_results, reply_of
from tracekit.integrations.clients.deltas import Json, StreamedCalls, extend

_NOT_PARAMETERS = ("model", "messages", "input", "system", "instructions", "tools", "functions")


class Api(ABC):
    """One call. `reply` grows towards the body that the call would have had without streaming."""

    path: ClassVar[str]

    def __init__(self, body: Mapping[str, Any]) -> None:
        self.reply: Json = {}
        self.error: str | None = None
        self.finished = False
        """Whether the model has said all, although its usage may be yet to come."""
        self._has_one_choice = body.get("n") in (None, 1)

    @property
    def only_usage_left(self) -> bool:
        return self.finished and self._has_one_choice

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

    def received(self) -> Received:
        reply, output = self.reply, self._output()
        return Received(
            message=reply_of(output),
            usage=usage_of(reply.get("usage") or {}),
            model=reply.get("model"),
            response_id=reply.get("id"),
            charges=charges_of(reply),
            results=hosted_results(output),
        )

    def _note_error(self, event: Json) -> None:
        if error := event.get("error") or (event.get("type") == "error" and event):
            self.error = as_text(error.get("message", error) if isinstance(error, dict) else error)

    @abstractmethod
    def _feed(self, event: Json) -> bool: ...

    @abstractmethod
    def _output(self) -> Any:
        """What the model has said so far, as a message or a list of items."""


class ChatCompletions(Api):
    path = "/chat/completions"

    def __init__(self, body: Mapping[str, Any]) -> None:
        super().__init__(body)
        stream_options = body.get("stream_options")
        self._options = stream_options if isinstance(stream_options, dict) else {}
        self._lacks_usage = body.get("stream") is True and not self._options.get("include_usage")
        self._said: Json = {}
        self._streamed = StreamedCalls()

    def ask_for_usage(self, options: Any) -> bool:
        """Have a stream end with its usage, and say whether the caller had not asked for that."""
        lacked, self._lacks_usage = self._lacks_usage, False
        if lacked:
            asked = {"stream_options": {**self._options, "include_usage": True}}
            options.extra_json = {**(options.extra_json or {}), **asked}
        return lacked

    def _feed(self, event: Json) -> bool:
        # Groq and Moonshot put a stream's usage in places of their own.
        for place in (event.get("x_groq") or {}, *(event.get("choices") or ()), event):
            if place.get("usage"):
                self.reply["usage"] = place["usage"]
        self.reply |= {key: event[key] for key in ("id", "model", "service_tier") if event.get(key)}
        # Further choices are alternatives that the agent does not act on.
        for choice in (c for c in event.get("choices") or () if not c.get("index")):
            delta = choice.get("delta") or {}
            for piece in delta.pop("tool_calls", None) or ():
                self._streamed.add(piece)
            extend(self._said, delta)
            self.finished |= bool(choice.get("finish_reason"))
        return self.finished and bool(event.get("usage")) and not event.get("choices")

    def _output(self) -> Any:
        if choices := self.reply.get("choices"):
            return {**choices[0]["message"], "role": "assistant"}
        if not (self._said or self._streamed.calls):
            return None
        return {**self._said, "role": "assistant", "tool_calls": self._streamed.calls}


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
            extend(self._items[event["output_index"]], {"arguments": event["delta"]})
        return kind in ("completed", "incomplete", "failed")

    def _output(self) -> Any:
        return self.reply.get("output") or [*self._items.values()]


class CompactionApi(Responses):
    path = "/responses/compact"

    def _output(self) -> Any:
        """Its other items repeat the part of the conversation that is kept."""
        return [item for item in super()._output() if item.get("type") == "compaction"]


class Messages(Api):
    path = "/v1/messages"

    def _feed(self, event: Json) -> bool:
        kind = event["type"]
        if kind == "message_start":
            self.reply = {**event["message"], "content": []}
        elif kind == "content_block_start":
            self.reply["content"].append(event["content_block"])
        elif kind == "content_block_delta":
            extend(self.reply["content"][event["index"]], event["delta"])
        elif kind == "message_delta":
            self.reply["usage"].update(without_blanks(event["usage"]))
            self.finished = True
        return bool(kind == "message_stop")

    def _output(self) -> Any:
        blocks = [
            {**block, "input": block["partial_json"]} if block.get("partial_json") else block
            for block in self.reply.get("content") or ()
        ]
        return {"role": "assistant", "content": blocks} if blocks else None


APIS: tuple[type[Api], ...] = (ChatCompletions, Responses, CompactionApi, Messages)
