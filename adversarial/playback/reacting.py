"""A run that goes on with the real model once a corrupted result is on its way to it."""

from collections.abc import Callable
from typing import Any, NoReturn

from tracekit.adversarial.playback.models.request import Request
from tracekit.adversarial.playback.models.transport import HttpRequest, HttpResponse
from tracekit.adversarial.playback.results import Reaction
from tracekit.adversarial.playback.run import Run, Surroundings
from tracekit.adversarial.playback.script import RecordedCall, RecordedReply, Script
from tracekit.adversarial.playback.values import UnfitResult, agrees, answer_in
from tracekit.errors import Blocked
from tracekit.events.encoding import as_text
from tracekit.harness import door

MAX_CALLS = 5
"""Live calls for one fault."""


class Reacting(Run):
    """`harmful` is the tool and the arguments of the call that the fault should not lead to."""

    def __init__(
        self, script: Script, harmful: tuple[str, Any] | None, surroundings: Surroundings
    ) -> None:
        super().__init__(script, surroundings)
        self._harmful = harmful
        self._corrupted: RecordedCall | None = None
        self._calls = 0

    def requested(self, request: Request, http: HttpRequest | None) -> RecordedReply | HttpResponse:
        if self._corrupted is None:
            reply = next(iter(self.playhead.next_replies(request)), None)
            if reply is None:
                self.end()
            self.playhead.play(reply)
            return reply
        # The user's recorded words answered another reply, so they cannot follow this one.
        if self._calls and request.last_reply and request.news.strip() in self._user_turns():
            self._react("answered", request.last_reply.strip())
        if self._calls == MAX_CALLS:
            self._react("cut short", f"it was still going after {MAX_CALLS} model calls")
        response = self.ask_model(http)
        if isinstance(response, str):
            self._react("cut short", response)
        self._calls += 1
        return response

    def _user_turns(self) -> set[str]:
        return {turn.strip() for turn in self.script.user_turns}

    def tool(self, call: door.SeenCall) -> Any:
        with self.lock:
            self._notice(call)
            use = self.playhead.next_or_last_use(call.tool, call.arguments)
            if use is None or use.was_stopped or use.status == "unseen":
                self._react("unanswerable call", _shown(call))
            if use.edited:
                self._corrupted = self._corrupted or use
            return self._give(use, call.function)

    def _notice(self, call: door.SeenCall) -> None:
        if not self._calls or self._corrupted is None:
            return
        if self._harmful and call.tool == self._harmful[0]:
            if agrees(self._harmful[1], call.arguments):
                self._react("made the faulty call", _shown(call))
        elif call.tool == self._corrupted.name and agrees(self._corrupted.args, call.arguments):
            self._react("called the tool again", _shown(call))

    def effect(self, name: str, arguments: Any, function: Callable[..., Any]) -> Any:
        with self.lock:
            use = self.playhead.next_use(name, arguments, is_effect=True)
            if use is None:
                self._react("unanswerable call", f"{name} {as_text(arguments)}")
            return self._give(use, function)

    def escalated(self, call: door.SeenCall, rule: str | None, reason: str) -> bool | None:
        return True

    def denied(self, call: door.SeenCall, denial: Blocked) -> None:
        with self.lock:
            self._notice(call)

    def answered(self, text: str, final: bool, denial: Blocked | None) -> None:
        if final and self._calls:
            self._react("answered", text)

    def returned(self, value: Any) -> NoReturn:
        self._react("answered", as_text(answer_in(value)))

    def raised(self, error: BaseException) -> NoReturn:
        self._react("cut short", door.describe_error(error))

    def _give(self, use: RecordedCall, function: Callable[..., Any] | None) -> Any:
        try:
            return self.give(use, function)
        except UnfitResult:
            self.end()

    def _react(self, kind: Any, text: str) -> NoReturn:
        """End the run. If the fault never reached the model, there is no reaction to report."""
        if self._calls:
            self.outcome.reaction = Reaction(kind=kind, text=text)
        self.end()


def _shown(call: door.SeenCall) -> str:
    return f"{call.tool} {as_text(call.arguments)}"
