"""One request of a model client, from before it is sent to the last byte of its reply."""

import json
import sys
import warnings
from typing import Any

from tracekit.events.encoding import snapshot
from tracekit.harness.door import Door, ModelCall, Received, here, is_deciding, unsent_model_call
from tracekit.importers.fields import MISSHAPEN, BadRecord
from tracekit.integrations.clients.apis import APIS, Api, ChatCompletions
from tracekit.integrations.clients.tap import Tap


class BrokenReply(Exception):
    """A failure that came with a successful HTTP status."""


class Exchange:
    """Reads a reply into a model call. It ends that call only if it `owns` it."""

    def __init__(self, api: Api, call: ModelCall, *, owns: bool, hides_usage: bool) -> None:
        self._api = api
        self._call = call
        self._owns = owns
        self._hides_usage = hides_usage
        self._outcome: str | None = None
        call.listen(self._received)

    def receive(self, response: Any) -> None:
        """Take an HTTP response, whose body may be yet to come."""
        if "text/event-stream" in response.headers.get("content-type", ""):
            Tap(response, self._line, self._stream_ended, by_line=True, holds=self._awaits_usage)
        else:
            Tap(response, self._whole, self._stream_ended, by_line=False)

    def fail(self, error: BaseException) -> None:
        self._end("error" if isinstance(error, Exception) else "cancelled", error)

    def _whole(self, body: bytes) -> bool:
        try:
            self._api.take(json.loads(body))
        except MISSHAPEN:
            self._end("error", BrokenReply("The reply is in no form that tracekit reads."))
        self._complete()
        return True

    def _line(self, line: bytes) -> bool:
        """Read a line of a stream, and say whether the caller is to get it."""
        data = line.removeprefix(b"data:").strip() if line.startswith(b"data:") else b""
        if data == b"[DONE]":
            self._complete()
        if not data.startswith(b"{"):
            return True
        try:
            event = json.loads(data)  # orjson would refuse half an emoji
            last = self._api.feed(event)
        except MISSHAPEN:
            return True
        # The reply is on record before the caller can act on its end.
        if last or self._api.error:
            self._complete()
        return not (self._hides_usage and event.get("usage") and not event.get("choices"))

    def _awaits_usage(self) -> bool:
        """A caller may act on a reply's last chunk and read no more, so that chunk waits too."""
        return self._outcome is None and self._api.only_usage_left

    def _stream_ended(self, error: BaseException | None) -> None:
        if self._api.finished:
            self._complete()
        self.fail(error or BrokenReply("The stream ended before the reply did."))

    def _complete(self) -> None:
        error = self._api.error
        self._end("error" if error else "ok", BrokenReply(error) if error else None)

    def _end(self, outcome: str, error: BaseException | None) -> None:
        if self._outcome is None:
            self._outcome = outcome
            if self._owns:
                self._call.end(outcome, error=None if outcome == "cancelled" else error)

    def _received(self) -> Received:
        try:
            return self._api.received()._replace(outcome=self._outcome)
        except (BadRecord, *MISSHAPEN) as error:
            warnings.warn(f"A model's reply is not recorded in full: {error}", stacklevel=1)
            return Received(self._outcome)


def api_of(options: Any, *, record: bool) -> type[Api] | None:
    """The API of a request, if it is a model call of the agent that is to be recorded."""
    if options.method.lower() != "post" or not isinstance(options.json_data, dict):
        return None
    if not (record or unsent_model_call()) or _is_a_guard():
        return None
    path = str(options.url).partition("?")[0]
    return next((api for api in APIS if path.endswith(api.path)), None)


def begin(kind: type[Api], client: Any, options: Any) -> Exchange:
    """Put a request on record, unless it is there. Raises `LimitReached` if a budget is spent."""
    call = unsent_model_call()
    body = {**options.json_data, **(options.extra_json or {})}
    api, owns = kind(body), call is None
    if call is None:
        call = here().model_call(*api.request(snapshot(body))).begin()
    wants_usage = Door.of(call).has_budget or client.base_url.host == "api.openai.com"
    hides_usage = isinstance(api, ChatCompletions) and wants_usage and api.ask_for_usage(options)
    return Exchange(api, call, owns=owns, hides_usage=hides_usage)


def _is_a_guard() -> bool:
    """A judge also runs outside the harness, as in `check`, and says so by OpenTelemetry's key."""
    otel = sys.modules.get("opentelemetry.context")
    key = getattr(otel, "_SUPPRESS_INSTRUMENTATION_KEY", None)
    return is_deciding() or bool(otel and key and otel.get_value(key))
