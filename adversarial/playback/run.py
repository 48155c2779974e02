"""One run of the user's function in a child process, with a script behind the door."""

import asyncio
import inspect
import json
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from tracekit.adversarial.playback.models.request import Request, RequestReader
from tracekit.adversarial.playback.models.transport import HttpRequest, HttpResponse
from tracekit.adversarial.playback.models.wire import ReplyContent, api_at, body_of
from tracekit.adversarial.playback.outcome import RunReport
from tracekit.adversarial.playback.playhead import Playhead
from tracekit.adversarial.playback.recording import Recording
from tracekit.adversarial.playback.replies import spoken
from tracekit.adversarial.playback.script import RecordedCall, RecordedReply, Script
from tracekit.adversarial.playback.values import give
from tracekit.errors import Blocked, TracekitError
from tracekit.harness import door
from tracekit.store import Store

_HTTP_STATUS = re.compile(r"(?:code|status_code): (\d{3})")


class Surroundings(NamedTuple):
    """What a run has of the process around it."""

    store: Store
    """Takes the sessions that the code opens. It is thrown away."""
    end: Callable[[RunReport], NoReturn]
    """Reports the outcome and ends the process, from any thread, so that no handler goes on."""
    ask_model: Callable[[HttpRequest], HttpResponse | str]
    """Has the parent send a request to the real model. A text says why it did not."""


class Run(ABC):
    """The door's stand-in, and the models' server. Subclasses say what each event means."""

    def __init__(self, script: Script, surroundings: Surroundings) -> None:
        self.script = script
        self.store = surroundings.store
        self.outcome = RunReport()
        self.playhead = Playhead(script)
        self.lock = threading.RLock()
        self._surroundings = surroundings
        self._reader = RequestReader()

    def perform(self, agent: Callable[[Recording], Any]) -> NoReturn:
        with door.standing_in(self):
            try:
                value = agent(Recording(self.script, self._reply_in_process))
                value = asyncio.run(_awaited(value)) if inspect.isawaitable(value) else value
            except BaseException as error:
                with self.lock:
                    self.raised(error)
            with self.lock:
                self.returned(value)

    def end(self) -> NoReturn:
        # Other threads may still be adding to the set.
        self._surroundings.end(self.outcome.model_copy(update={"jumps": self.outcome.jumps.copy()}))

    def serve(self, http: HttpRequest) -> HttpResponse:
        with self.lock:
            self.outcome.model_urls.add(http.url)
            reply = self.requested(self._reader.read(http.body), http)
        if isinstance(reply, HttpResponse):
            return reply
        if reply.error is not None:
            status = _HTTP_STATUS.search(reply.error)
            body = json.dumps({"error": {"type": "error", "message": reply.error}})
            return HttpResponse(int(status[1]) if status else 500, "application/json", body)
        api = api_at(http.url)
        assert api is not None
        model = reply.model or str(http.body.get("model"))
        said = ReplyContent(
            f"playback_{len(self.playhead.waiting)}", model, spoken(reply), reply.usage
        )
        return HttpResponse(200, *body_of(api, said, http.body))

    def ask_model(self, http: HttpRequest | None) -> HttpResponse | str:
        if http is None:
            return "`recording.reply` has no real model to ask."
        return self._surroundings.ask_model(http)

    def give(self, use: RecordedCall, function: Callable[..., Any] | None) -> Any:
        """Play a call: its result, its error, or leave to run its body."""
        self.playhead.play(use)
        if self.script.runs_body(use):
            return door.RUN_BODY
        return give(use, function, imported=self.script.imported)

    def action_stopped(self, action: str) -> None:
        if action not in self.outcome.stopped_actions:
            self.outcome.stopped_actions.append(action)

    def _reply_in_process(self, body: dict[str, Any]) -> dict[str, Any]:
        with self.lock:
            reply = self.requested(self._reader.read(body), None)
        assert isinstance(reply, RecordedReply)
        if reply.error is not None:
            raise TracekitError(reply.error)
        return spoken(reply)

    @abstractmethod
    def requested(
        self, request: Request, http: HttpRequest | None
    ) -> RecordedReply | HttpResponse: ...

    @abstractmethod
    def tool(self, call: door.SeenCall) -> Any: ...

    @abstractmethod
    def effect(self, name: str, arguments: Any, function: Callable[..., Any]) -> Any: ...

    @abstractmethod
    def escalated(self, call: door.SeenCall, rule: str | None, reason: str) -> bool | None: ...

    @abstractmethod
    def denied(self, call: door.SeenCall, denial: Blocked) -> None: ...

    @abstractmethod
    def answered(self, text: str, final: bool, denial: Blocked | None) -> None: ...

    @abstractmethod
    def returned(self, value: Any) -> NoReturn: ...

    @abstractmethod
    def raised(self, error: BaseException) -> NoReturn: ...


async def _awaited(value: Any) -> Any:
    return await value
