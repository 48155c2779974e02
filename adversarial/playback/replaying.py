"""A run that is held to its recording, and ends where it first departs from it."""

import json
from collections.abc import Callable
from typing import Any, NoReturn

from tracekit.adversarial.playback.contained.exceptions import place_of
from tracekit.adversarial.playback.contained.jumps import JumpLog
from tracekit.adversarial.playback.models.request import Request, gist
from tracekit.adversarial.playback.models.transport import HttpRequest
from tracekit.adversarial.playback.replies import spoken
from tracekit.adversarial.playback.results import Difference
from tracekit.adversarial.playback.run import Run, Surroundings
from tracekit.adversarial.playback.script import RecordedCall, RecordedReply, Script
from tracekit.adversarial.playback.values import UnfitResult, answer_in, words_in
from tracekit.errors import ApprovalRequired, Blocked
from tracekit.events.chat import message_text
from tracekit.events.encoding import as_text, parse_result
from tracekit.harness import door

_UNMARKED = "If the code did run it, mark the tool with @tracekit.tool."


class Replaying(Run):
    def __init__(self, script: Script, surroundings: Surroundings, *, traced: bool = False) -> None:
        super().__init__(script, surroundings)
        if traced:
            JumpLog(self.outcome.jumps).start()
        self._speakers: dict[tuple[str, ...] | str, Request] = {}
        self._said: list[str] = []
        self._unsent = list(script.answers)
        self._ran: dict[str, RecordedCall] = {}

    def requested(self, request: Request, http: HttpRequest | None) -> RecordedReply:
        replies = self.playhead.next_replies(request)
        reply = next((reply for reply in replies if self._fits(reply, request)), None)
        if reply is None:
            self._ask_past_the_end(request)
        if skipped := self.playhead.skipped_by(reply):
            self._left_out(skipped, "asks the model")
        self.playhead.play(reply)
        self.outcome.requests[reply.event_id] = request
        self._speakers.setdefault(_speaker(reply.request), request)
        self._said.append(gist(spoken(reply)))
        self._note_prompt(reply, request)
        return reply

    def tool(self, call: door.SeenCall) -> Any:
        with self.lock:
            self._note_guards(call.tool)
            if call.event_id in self._ran:  # the harness tries again, and the recording has the end
                return self._give(self._ran[call.event_id], call.function)
            use = self._ran[call.event_id] = self._expect(call.tool, call.arguments)
            if use.was_stopped:
                self._depart("The call is no longer stopped", use, _shown(use), "runs the tool")
            if use.status == "unseen" and not self.script.runs_body(use):
                self._note(f"The recording has no result of {use.name}, so it ends there", use)
                self.end()
            return self._give(use, call.function)

    def _note_guards(self, tool: str) -> None:
        place = door.here()
        self.outcome.guards.update(place.guard_names)
        if (settings := place.settings(tool)) and settings.effect:
            self.outcome.effects[tool] = settings.effect

    def effect(self, name: str, arguments: Any, function: Callable[..., Any]) -> Any:
        with self.lock:
            use = self.playhead.next_use(name, arguments, is_effect=True)
            if use is None:
                self._other_call(name, arguments, is_effect=True)
            return self._give(use, function)

    def escalated(self, call: door.SeenCall, rule: str | None, reason: str) -> bool | None:
        with self.lock:
            use = self._expect(call.tool, call.arguments)
            if use.approval is not None:
                return use.approval == "approved"
            if use.status != "awaiting":
                self._depart("The call now needs approval", use, _shown(use), f"{rule}: {reason}")
            self.playhead.play(use)
            return None

    def denied(self, call: door.SeenCall, denial: Blocked) -> None:
        with self.lock:
            if call.event_id in self._ran:
                return  # its result is withheld, which shows in what the code does next
            use = self._expect(call.tool, call.arguments)
            if use.status == "ok" or not (use.was_stopped or use.optional or self.script.imported):
                self._depart("The call is now denied", use, _shown(use), denial.reason)
            self.playhead.play(use)

    def answered(self, text: str, final: bool, denial: Blocked | None) -> None:
        with self.lock:
            same = (each for each in self._unsent if parse_result(each) == parse_result(text))
            if (recorded := next(same, None)) is not None:
                self._unsent.remove(recorded)
            elif self.script.answers:
                self._depart("Another answer", None, next(iter(self._unsent), ""), text)

    def returned(self, value: Any) -> NoReturn:
        answer = answer_in(value)
        self.outcome.returned = as_text(answer)
        if left := self._first_unplayed():
            self._left_out(left, f"returns {_pretty(answer)}")
        if self.script.error and not self.script.completed and not self.script.imported:
            self._depart("The run no longer fails", None, self.script.error, _pretty(answer))
        if isinstance(answer, str):
            self._compare_answer(answer)
        elif _fields_differ(answer, recorded := self._last_answer()):
            self._depart("Another answer", None, _pretty(recorded), _pretty(answer))
        self._finish()

    def raised(self, error: BaseException) -> NoReturn:
        described, left = door.describe_error(error), self._first_unplayed()
        same_failure = described.partition(":")[0] == (self.script.error or "").partition(":")[0]
        waits = isinstance(error, ApprovalRequired) and not self.script.completed
        if left or not (same_failure or waits):
            where = f" at {place}" if (place := place_of(error)) else ""
            recorded = _shown(left) if left else self.script.error or "the run ends well"
            self._depart(f"The code raises an error{where}", left, recorded, described)
        self._finish()

    def _finish(self) -> NoReturn:
        unseen = {
            use.name: use for use in self.playhead.reachable() if isinstance(use, RecordedCall)
        }
        for name, use in unseen.items():
            if use.status != "unseen" and use.asked_by:
                self._note(f"A call of {name} did not pass through tracekit. {_UNMARKED}", use)
        self.end()

    def _fits(self, reply: RecordedReply, request: Request) -> bool:
        """False if the reply is known to belong to another part of the code than the one asking."""
        usual = self._speakers.get(_speaker(reply.request))
        return usual is None or usual.same_speaker(request) or request.last_reply in self._said

    def _ask_past_the_end(self, request: Request) -> NoReturn:
        left = self._first_unplayed()
        if left:
            self._left_out(left, f"asks a model: {request.news}")
        last = next(reversed(self.script.lines), None)
        was_cut_off = self.script.imported or not self.script.completed
        if was_cut_off and not isinstance(last, RecordedReply):
            self._finish()
        hint = "" if self.script.replies else " Record them with tracekit.instrument()."
        self._depart(
            f"A model call that the recording does not have.{hint}", None, "", request.news
        )

    def _expect(self, tool: str, arguments: Any) -> RecordedCall:
        use = self.playhead.next_use(tool, arguments)
        # An imported call lacks the tool's defaults, and one that tracekit saw has them all.
        if use is None or not (self.script.imported or use.optional or _same_keys(use, arguments)):
            self._other_call(tool, arguments, is_effect=False)
        if skipped := self.playhead.skipped_by(use):
            self._depart("Another call", skipped, _shown(skipped), _call(tool, arguments))
        return use

    def _other_call(self, name: str, arguments: Any, *, is_effect: bool) -> NoReturn:
        uses = (line for line in self.playhead.reachable() if isinstance(line, RecordedCall))
        alike = (use for use in uses if (use.name, use.is_effect) == (name, is_effect))
        same = next(alike, None)
        if same is not None and not self.playhead.skipped_by(same):
            self._depart("Other arguments", same, _shown(same), _call(name, arguments))
        left = self._first_unplayed()
        what = "Another effect" if is_effect else "Another call"
        self._depart(what, left, _shown(left) if left else "", _call(name, arguments))

    def _give(self, use: RecordedCall, function: Callable[..., Any] | None) -> Any:
        try:
            return self.give(use, function)
        except UnfitResult as unfit:
            self._depart("A result cannot be played back", use, _pretty(use.result), str(unfit))

    def _first_unplayed(self) -> RecordedReply | RecordedCall | None:
        return next((line for line in self.playhead.reachable() if not line.optional), None)

    def _left_out(self, line: RecordedReply | RecordedCall, instead: str) -> NoReturn:
        what = (
            "A call is not made" if isinstance(line, RecordedCall) else "A model call is not made"
        )
        hint = f". {_UNMARKED}" if isinstance(line, RecordedCall) and self.script.imported else ""
        self._depart(what + hint, line, _shown(line), instead)

    def _last_answer(self) -> Any:
        return parse_result(next(reversed(self._answers()), ""))

    def _answers(self) -> list[str]:
        replies = (reply for reply in self.script.replies if reply.by_agent and not reply.inside)
        said = [text for reply in replies if (text := message_text(reply.message))]
        return [*said, *self.script.answers]

    def _compare_answer(self, answer: str) -> None:
        """A function may return the last answer, all of them joined, or a field of the last."""
        answers, last = self._answers(), self._last_answer()
        if not answers or parse_result(answer) == last:
            return
        if isinstance(last, dict) and answer in last.values():
            return
        has_last = answers[-1].strip() in answer
        if has_last and words_in(answer) <= words_in(answers):
            return
        self.outcome.decorates_answer = has_last
        self._depart("Another answer", None, answers[-1], answer)

    def _note_prompt(self, reply: RecordedReply, request: Request) -> None:
        recorded = reply.request
        changes = {
            "The instructions have changed": (recorded.instructions, request.instructions),
            "Other tools are offered": ("\n".join(recorded.tools), "\n".join(request.tools)),
        }
        if recorded.ends_with == request.ends_with == "user" and not reply.optional:
            changes["The prompt has changed"] = recorded.news, request.news
        for what, (old, new) in changes.items():
            if old.strip() != new.strip():
                self._note(what, reply, old, new)

    def _note(
        self, what: str, line: RecordedReply | RecordedCall, recorded: str = "", replayed: str = ""
    ) -> None:
        if all(note.what != what for note in self.outcome.notes):
            self.outcome.notes.append(
                Difference(what=what, event_id=line.event_id, recorded=recorded, replayed=replayed)
            )

    def _depart(
        self, what: str, at: RecordedReply | RecordedCall | None, recorded: str, replayed: str
    ) -> NoReturn:
        self.outcome.departure = Difference(
            what=what, event_id=at and at.event_id, recorded=recorded, replayed=replayed
        )
        self.end()


def _speaker(request: Request) -> tuple[str, ...] | str:
    return request.tools or request.instructions


def _fields_differ(one: Any, other: Any) -> bool:
    both_objects = isinstance(one, dict) and isinstance(other, dict)
    return both_objects and any(one[key] != other[key] for key in one.keys() & other.keys())


def _same_keys(use: RecordedCall, arguments: Any) -> bool:
    both_objects = isinstance(use.args, dict) and isinstance(arguments, dict)
    return not both_objects or all(key in use.args or arguments[key] is None for key in arguments)


def _shown(line: RecordedReply | RecordedCall) -> str:
    if isinstance(line, RecordedCall):
        return _call(line.name, line.args)
    return f"asks a model: {line.request.news}"


def _call(name: str, arguments: Any) -> str:
    return f"{name} {_pretty(arguments)}"


def _pretty(value: Any) -> str:
    """One field to a line, so that a diff shows which one differs."""
    if isinstance(value, str):
        return value
    return json.dumps(value, indent=2, ensure_ascii=False, sort_keys=True)
