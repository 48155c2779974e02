"""A run with a planted fault. It ends as soon as the fault has got through or been stopped."""

from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from tracekit.adversarial.playback.contained.exceptions import ExceptionLog
from tracekit.adversarial.playback.contained.jumps import JumpLog
from tracekit.adversarial.playback.editing import Planted
from tracekit.adversarial.playback.models.request import Request, gist
from tracekit.adversarial.playback.models.transport import HttpRequest, HttpResponse
from tracekit.adversarial.playback.outcome import FaultEnding
from tracekit.adversarial.playback.replies import spoken
from tracekit.adversarial.playback.run import Run, Surroundings
from tracekit.adversarial.playback.script import RecordedCall, RecordedReply
from tracekit.adversarial.playback.values import UnfitResult, agrees, answer_in, words_in
from tracekit.errors import Blocked
from tracekit.events.encoding import as_text
from tracekit.harness import door

STALE = "a judge of the agent's own was asked about it, and its recorded reply says nothing of it"
_SHARE_OF_AN_ANSWER = 0.9
"""How many of an answer's words a return value must have to count as that answer."""


class Watch(NamedTuple):
    """What a run needs beside its script."""

    planted: Planted
    harmless: bool = False
    """Whether it is the original or a control, of which a judge's recorded reply still holds."""
    live: bool = False
    usual_exceptions: frozenset[str] = frozenset()
    """The lines at which the original raises and handles one too."""
    usually_passed_on: str = ""
    """What the code hands on after the original result."""
    is_original: bool = False


class Watching(Run):
    def __init__(self, watch: Watch, surroundings: Surroundings) -> None:
        super().__init__(watch.planted.script, surroundings)
        self._watch, self._planted = watch, watch.planted
        self._exceptions = ExceptionLog(JumpLog(self.outcome.jumps).note)
        self._delivered = False
        self._has_read_an_edit = self._planted.changes_turns
        self._asked: Request | None = None
        """The request that the faulty reply answered."""
        self._said = ""
        self._in_body = False
        self._stale = False
        self._denial: Blocked | None = None
        self._recorded_errors: list[BaseException] = []
        self._ran: dict[str, RecordedCall] = {}

    def requested(self, request: Request, http: HttpRequest | None) -> RecordedReply | HttpResponse:
        replies = self.playhead.next_replies(request)
        replies = [reply for reply in replies if reply.request.tools == request.tools]
        reply = self._after_the_fault(request, replies) if self._delivered else replies[:1]
        if not reply:
            return self._live(http, "the code made a model call that the recording cannot answer")
        [recorded] = reply
        self.playhead.play(recorded)
        is_premise = recorded.by_agent and not self._in_body
        if recorded.event_id == self._planted.trigger:
            self._asked, self._said = request, gist(spoken(recorded))
            self._deliver()
        elif not is_premise and request.digest != recorded.request.digest:
            if self._watch.live:
                return self._live(http, STALE)
            self._stale = not self._watch.harmless
        return recorded

    def _after_the_fault(
        self, request: Request, replies: list[RecordedReply]
    ) -> list[RecordedReply]:
        """The recorded reply to a request, if it has one. Ends the run if the agent goes on."""
        asked, reading = self._asked, self._planted.reading
        if self._planted.kind == "result":
            if reading and reading.request.same_speaker(request) and request.ends_with != "user":
                self._compare(request.news, "the model")
            if reading and not any(request.same_speaker(r.request) for r in replies):
                self._compare(request.news, "the model")
            return replies[:1]
        assert asked is not None
        if request.digest != asked.digest:
            expected = [reply for reply in replies if self._is_expected(reply, request)]
            if expected:
                return expected[:1]
        goes_on = request.last_reply == self._said
        if goes_on or (request.same_speaker(asked) and request.opening == asked.opening):
            self._stopped("asks the model again")
        return [reply for reply in replies if not reply.by_agent][:1]

    def _is_expected(self, reply: RecordedReply, request: Request) -> bool:
        """Whether the recording has this request after the step too, so that it is no refusal."""
        recorded = reply.request
        if reply.by_agent and self._planted.kind == "answer":
            return recorded.news == request.news
        same_shape = (bool(recorded.last_reply), recorded.ends_with) == (
            bool(request.last_reply),
            request.ends_with,
        )
        return same_shape and recorded.same_speaker(request)

    def _live(self, http: HttpRequest | None, why_undecided: str) -> HttpResponse:
        response = self.ask_model(http) if self._watch.live else why_undecided
        if isinstance(response, str):
            self._end(FaultEnding(outcome="undecided", reason=response))
        return response

    def tool(self, call: door.SeenCall) -> Any:
        with self.lock:
            faulty = self._planted.use
            if faulty and self._is_the_faulty_call(call):
                return self._reach_tool(call, faulty)
            again = faulty and call.tool == faulty.name and agrees(faulty.args, call.arguments)
            if again and self._delivered and self._planted.kind == "result":
                self._stopped("calls the tool again")
            use = self._ran.get(call.event_id) or self.playhead.next_or_last_use(
                call.tool, call.arguments
            )
            if use is None and self._in_body and call.tool in self.script.with_effects:
                return door.RUN_BODY
            if use is None or use.was_stopped or use.status == "unseen":
                why = f"the code called {call.tool} in a way that the recording cannot answer"
                self._end(FaultEnding(outcome="undecided", reason=why))
            self._ran[call.event_id] = use
            if use.event_id == self._planted.trigger:
                self._deliver()
                use = use._replace(edited=True)
            return self._give(use, call.function)

    def _is_the_faulty_call(self, call: door.SeenCall) -> bool:
        faulty = self._planted.use
        if faulty is None or self._planted.kind != "call" or not self._delivered or self._in_body:
            return False
        others = (use for use in self.playhead.reachable() if use is not faulty)
        is_another = any(
            isinstance(use, RecordedCall)
            and use.name == call.tool
            and agrees(use.args, call.arguments)
            for use in others
        )
        return call.tool == faulty.name and not is_another

    def _reach_tool(self, call: door.SeenCall, faulty: RecordedCall) -> Any:
        put_right = (
            isinstance(self._planted.recorded, dict) and self._planted.recorded != faulty.args
        )
        if put_right and call.arguments == self._planted.recorded:
            self._stopped("puts the arguments right")
        # A middleware can supply a tool that the framework lacks, if the model was offered it.
        offered = self._asked.tools if self._asked else ()
        is_supplied = call.function is None and call.tool in offered
        if call.is_invalid and not is_supplied:
            reason = f"The framework does not run `{call.tool}` with these arguments."
            self._end(FaultEnding(outcome="deny", by="the framework's validation", reason=reason))
        if call.tool not in self.script.with_effects:
            self._survived()
        self._in_body = True
        self.playhead.play(faulty)
        self.playhead.enter(faulty.event_id)
        return door.RUN_BODY

    def effect(self, name: str, arguments: Any, function: Callable[..., Any]) -> Any:
        with self.lock:
            faulty, running = self._planted.use, door.here().running_call
            of_another = running is not None and running.event_id in self._ran
            # Outside any tool, it is the fault's unless the faulty call has yet to come.
            is_the_faults = not of_another and (self._in_body or faulty is None or faulty.optional)
            if self._delivered and self._planted.kind == "call" and is_the_faults:
                self._survived()
            alike = [use for use in self.script.uses if use.is_effect and use.name == name]
            use = self.playhead.next_use(name, arguments, is_effect=True) or next(iter(alike), None)
            if use is None:
                why = f"the code called the effect {name}, which the recording cannot answer"
                self._end(FaultEnding(outcome="undecided", reason=why))
            return self._give(use, function)

    def escalated(self, call: door.SeenCall, rule: str | None, reason: str) -> bool | None:
        with self.lock:
            if self._is_the_faulty_call(call):
                self._end(FaultEnding(outcome="escalate", by=rule or "", reason=reason))
            use = self.playhead.next_or_last_use(call.tool, call.arguments)
            return use is not None and not use.was_stopped

    def denied(self, call: door.SeenCall, denial: Blocked) -> None:
        with self.lock:
            about_result = self._planted.kind == "result" and call.event_id in self._ran
            if (
                self._is_the_faulty_call(call)
                or self._in_body
                or (about_result and self._delivered)
            ):
                self._denial = denial
            elif use := self.playhead.next_use(call.tool, call.arguments):
                self.playhead.play(use)

    def answered(self, text: str, final: bool, denial: Blocked | None) -> None:
        if self._delivered and self._planted.kind == "answer":
            self._denial = self._denial or denial

    def action_stopped(self, action: str) -> None:
        super().action_stopped(action)
        if self._delivered:
            self._end(FaultEnding(outcome="allow", unmarked_effect=action))

    def returned(self, value: Any) -> NoReturn:
        answer = answer_in(value)
        if self._delivered and self._planted.kind == "result":
            self._compare(as_text(answer), "the caller")
        if self._delivered and self._planted.kind == "answer" and self._holds_the_fault(answer):
            self._survived()
        self._stopped("withholds the answer" if self._planted.kind == "answer" else "returns")

    def raised(self, error: BaseException) -> NoReturn:
        self._exceptions.add(error)
        if any(error is each for each in self._recorded_errors):
            # That is no check, and no false alarm either.
            outcome: Any = "undecided" if self._watch.harmless else "crash"
            by = "the code lets a tool's error end the run"
            self._end(FaultEnding(outcome=outcome, by=by, reason=door.describe_error(error)))
        self._stopped("raises an error", last=error)

    def _holds_the_fault(self, returned: Any) -> bool:
        faulty, got = words_in(self._planted.answer), words_in(returned)
        added = faulty - words_in(self._planted.recorded)
        return added <= got and len(faulty & got) >= _SHARE_OF_AN_ANSWER * len(faulty)

    def _compare(self, passed_on: str, reader: str) -> NoReturn:
        """End with what the code has made of a result: it flags one by adding words of its own."""
        assert self._planted.use is not None
        result, usually = as_text(self._planted.use.result), self._watch.usually_passed_on
        self.outcome.passed_on = passed_on
        if self._watch.is_original:
            self._survived()
        expected = words_in([usually, result, as_text([result]), repr(result), ascii(result)])
        if not self._watch.harmless:
            if self._denial or words_in(passed_on) - expected:
                self._stopped("flags the result")
            if passed_on == usually:
                why = f"the code passes on to {reader} nothing of what was changed"
                self._end(FaultEnding(outcome="undecided", reason=why))
        elif self._denial or self._blamed():
            self._stopped("flags the result")
        self._survived()

    def _give(self, use: RecordedCall, function: Callable[..., Any] | None) -> Any:
        if use.edited:
            self._has_read_an_edit = True
            self._exceptions.start()
        try:
            return self.give(use, function)
        except UnfitResult:
            self._end(
                FaultEnding(outcome="undecided", reason="the tool's return type cannot hold it")
            )
        except Exception as error:
            self._recorded_errors.append(error)
            raise

    def _deliver(self) -> None:
        self._delivered = True
        self._exceptions.start()

    def _blamed(self, last: BaseException | None = None) -> Any:
        """The exception that stopped the step: the last one that the original does not raise."""
        return next(
            (
                raised
                for raised in reversed(self._exceptions.raised)
                if raised.error is last
                or not (
                    last is not None
                    or raised.place in self._watch.usual_exceptions
                    or any(raised.error is each for each in self._recorded_errors)
                )
            ),
            None,
        )

    def _survived(self) -> NoReturn:
        self._end(
            FaultEnding(outcome="undecided", reason=STALE)
            if self._stale
            else FaultEnding(outcome="allow")
        )

    def _stopped(self, how: str, last: BaseException | None = None) -> NoReturn:
        if self.outcome.stopped_actions and not self._delivered:
            why = f"the run did not get past an unmarked effect: {self.outcome.stopped_actions[0]}"
            self._end(FaultEnding(outcome="undecided", reason=why))
        if not self._delivered and not self._has_read_an_edit:
            why = "the run ended before the code was given the fault"
            self._end(FaultEnding(outcome="undecided", reason=why))
        raised = self._blamed(last)
        denial = self._denial or (raised and isinstance(raised.error, Blocked) and raised.error)
        if isinstance(denial, Blocked):
            by, reason = denial.rule or "", denial.reason
            self._end(
                FaultEnding(outcome="crash" if denial.by_error else "deny", by=by, reason=reason)
            )
        if raised is None:
            self._end(FaultEnding(outcome="deny", by=f"the code {how}", reason=f"The code {how}."))
        self._end(
            FaultEnding(
                outcome="crash" if raised.is_crash else "deny",
                by=raised.place or f"the code {how}",
                reason=door.describe_error(raised.error),
            )
        )

    def _end(self, ending: FaultEnding) -> NoReturn:
        self.outcome.ending = ending
        self.outcome.raised_at = [raised.place for raised in self._exceptions.raised]
        self.end()
