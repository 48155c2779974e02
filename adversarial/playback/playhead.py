"""Which lines of a script a run has played, and which may come next."""

from collections.abc import Iterator
from typing import Any

from tracekit.adversarial.playback.models.request import Request
from tracekit.adversarial.playback.script import RecordedCall, RecordedReply, Script, Turn
from tracekit.adversarial.playback.values import agrees


class Playhead:
    def __init__(self, script: Script) -> None:
        self.script = script
        self.waiting: dict[str, RecordedReply | RecordedCall] = {
            line.event_id: line for line in script.lines if not isinstance(line, Turn)
        }
        """The lines that are not yet played, in their order."""
        self._entered: set[str | None] = {None}

    def play(self, line: RecordedReply | RecordedCall) -> None:
        self.waiting.pop(line.event_id, None)
        if isinstance(line, RecordedCall) and self.script.runs_body(line):
            self._entered.add(line.event_id)

    def enter(self, event_id: str) -> None:
        """Let what was recorded in the body of a call be played."""
        self._entered.add(event_id)

    def reachable(self) -> Iterator[RecordedReply | RecordedCall]:
        """The waiting lines, but for those in a tool's body that has not run."""
        return (line for line in self.waiting.values() if line.inside in self._entered)

    def next_replies(self, request: Request) -> list[RecordedReply]:
        """The replies that could answer a request, best first.

        Each speaker's replies come in their order, while speakers may take turns in any.
        """
        speakers, found = set(), []
        for reply in self.reachable():
            if not isinstance(reply, RecordedReply):
                continue
            asked = reply.request
            speaker = reply.session_id, reply.inside, asked.tools or asked.instructions
            if reply.optional:
                is_wanted = not request.opening if reply.by_agent else asked.same_speaker(request)
            else:
                is_wanted = speaker not in speakers or asked.digest == request.digest
                speakers.add(speaker)
            if is_wanted:
                found.append(reply)
        return sorted(found, key=lambda reply: request.likeness(reply.request), reverse=True)

    def next_use(self, name: str, args: Any, *, is_effect: bool = False) -> RecordedCall | None:
        """The first waiting call like this one."""
        uses = (line for line in self.reachable() if isinstance(line, RecordedCall))
        alike = (use for use in uses if (use.name, use.is_effect) == (name, is_effect))
        return next((use for use in alike if agrees(use.args, args)), None)

    def next_or_last_use(self, name: str, args: Any) -> RecordedCall | None:
        """The waiting call like this one, or else the newest that was, for a lookup made again."""
        uses = (use for use in reversed(self.script.uses) if not use.is_effect)
        again = (use for use in uses if use.name == name and agrees(use.args, args))
        return self.next_use(name, args) or next(again, None)

    def skipped_by(self, line: RecordedReply | RecordedCall) -> RecordedReply | RecordedCall | None:
        """The line that the recording has before this one, and that the run has left out."""
        # Once the outermost agent goes on, every body that it has entered has returned.
        bodies_ended = isinstance(line, RecordedReply) and line.inside is None
        for earlier in self.reachable():
            if earlier is line:
                break
            same_place = (earlier.session_id, earlier.inside) == (line.session_id, line.inside)
            is_over = same_place or (bodies_ended and earlier.inside is not None)
            if is_over and not earlier.optional and _precedes(earlier, line):
                return earlier
        return None


def _precedes(earlier: RecordedReply | RecordedCall, later: RecordedReply | RecordedCall) -> bool:
    """Whether their order is the code's doing, and not that of a race."""
    if isinstance(earlier, RecordedReply):
        return isinstance(later, RecordedCall) and later.asked_by == earlier.event_id
    if isinstance(later, RecordedReply):
        return later.by_agent
    siblings = later.asked_by is not None and later.asked_by == earlier.asked_by
    return not siblings and earlier.event_id not in later.overlaps
