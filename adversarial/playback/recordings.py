"""The recordings that the agent replays cleanly, and which of their steps it can be tested on."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import dropwhile

from tracekit.adversarial.playback.outcome import RunReport
from tracekit.adversarial.playback.replay import replayed
from tracekit.adversarial.playback.results import Replayed
from tracekit.adversarial.playback.script import RecordedReply, Script, Turn
from tracekit.adversarial.playback.values import words_in
from tracekit.events.chat import message_text
from tracekit.events.step import Step


class Recordings:
    def __init__(self, runs: Iterable[tuple[Script, RunReport]]) -> None:
        self.left_out: list[Replayed] = []
        self.clean: list[RunReport] = []
        self._by_session: dict[str, tuple[Script, RunReport]] = {}
        for script, outcome in runs:
            result = replayed(script, outcome)
            # Up to an unmarked effect, or but for words around its answer, a run is faithful.
            if result.departure and not (outcome.stopped_actions or outcome.decorates_answer):
                self.left_out.append(result)
                continue
            self.clean.append(outcome)
            as_run = _as_the_code_asks(script, outcome)
            for line in script.lines:
                if not isinstance(line, Turn):
                    self._by_session[line.session_id] = as_run, outcome

    def __contains__(self, session_id: str) -> bool:
        return session_id in self._by_session

    def script(self, step: Step) -> Script:
        return self._by_session[step.session_id][0]

    def clean_run(self, step: Step) -> RunReport:
        return self._by_session[step.session_id][1]

    def is_returned(self, answer: Step) -> bool:
        """Whether the agent's function returns an answer, so that withholding it would show."""
        returned = self.clean_run(answer).returned
        words = words_in(answer.text)
        # A draft that the code rejected shares its words with the answer that replaced it.
        words -= words_in([message_text(reply.message) for reply in self._answers_after(answer)])
        return returned is not None and bool(words & words_in(returned))

    def _answers_after(self, answer: Step) -> list[RecordedReply]:
        replies = [r for r in self.script(answer).replies if r.session_id == answer.session_id]
        rest = dropwhile(lambda r: answer.event_id not in (r.event_id, *r.sent_as), replies)
        return [r for r in rest if r.by_agent and not r.message.get("tool_calls")][1:]

    @property
    def has_judge(self) -> bool:
        """Whether the code asks a model questions of its own."""
        scripts = (script for script, _ in self._by_session.values())
        return any(not reply.by_agent for script in scripts for reply in script.replies)


def _as_the_code_asks(script: Script, outcome: RunReport) -> Script:
    """A script with today's prompts, so that a run's requests differ only by what a fault does."""
    lines = (
        line._replace(request=outcome.requests.get(line.event_id, line.request))
        if isinstance(line, RecordedReply)
        else line
        for line in script.lines
    )
    return replace(script, lines=tuple(lines))
