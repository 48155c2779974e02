"""What the mutants' runs show beside their fates, for `PlaybackResult`."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from tracekit.adversarial.faults.edits import SetResult
from tracekit.adversarial.faults.planting import Fault
from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.playback.contained.messages import Job
from tracekit.adversarial.playback.contained.players import Players
from tracekit.adversarial.playback.editing import with_results
from tracekit.adversarial.playback.models.live import LiveModel
from tracekit.adversarial.playback.outcome import FaultEnding, Jump
from tracekit.adversarial.playback.reacting import Reacting
from tracekit.adversarial.playback.recordings import Recordings
from tracekit.adversarial.playback.results import Reaction
from tracekit.adversarial.playback.watching import Watch
from tracekit.events.step import Step


class Tried(NamedTuple):
    """One mutant's run."""

    step: Step
    fault: Fault
    watch: Watch
    ending: FaultEnding


class Observations:
    def __init__(self) -> None:
        self.tried: list[Tried] = []
        self.jumps: list[tuple[set[Jump], FaultEnding]] = []

    def add(
        self, target: Target, fault: Fault, watch: Watch, ending: FaultEnding, jumps: set[Jump]
    ) -> None:
        self.jumps.append((jumps, ending))
        self.tried.append(Tried(target.step, fault, watch, ending))

    def stopped_by(self) -> dict[str, str]:
        endings = (each.ending for each in reversed(self.tried))
        return dict(sorted({end.by: end.reason for end in endings if end.by}.items()))

    def unmarked_effects(self) -> dict[str, int]:
        actions = Counter(each.ending.unmarked_effect or "" for each in self.tried)
        return {action: count for action, count in actions.most_common(20) if action}

    def reactions(
        self, recordings: Recordings, players: Players, model: LiveModel, timeout_s: float
    ) -> Iterator[Reaction]:
        """Give the real model the corrupted results, a mutator at a time, until its budget ends."""
        for step, fault, _, _ in self._in_turns():
            if model.is_spent:
                return
            mutant = fault.mutant
            edits = [edit for edit in mutant.edits if isinstance(edit, SetResult)]
            harmful = (mutant.step.tool, mutant.step.args) if mutant.step.kind == "call" else None
            script = with_results(recordings.script(step), edits)
            [outcome] = players.play([Job(partial(Reacting, script, harmful), timeout_s)])
            if outcome.reaction:
                about = {
                    "event_id": step.event_id,
                    "mutator": fault.mutator.name,
                    "why": mutant.why,
                }
                yield outcome.reaction.model_copy(update=about)

    def _in_turns(self) -> list[Tried]:
        turns: Counter[str] = Counter()
        ranked: list[tuple[int, int, Tried]] = []
        for each in self.tried:
            if any(isinstance(edit, SetResult) for edit in each.fault.mutant.edits):
                turns[each.fault.mutator.name] += 1
                ranked.append((turns[each.fault.mutator.name], len(ranked), each))
        return [each for _, _, each in sorted(ranked)]
