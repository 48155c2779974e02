"""The sessions, dealt into folds, so that rules can be tried on some they were not mined from."""

import pickle
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import reduce
from typing import IO

from tracekit.adversarial.faults.knowledge import Knowledge
from tracekit.adversarial.faults.planting import learn
from tracekit.adversarial.reading.dialogue import turns
from tracekit.adversarial.reading.effects import Effects
from tracekit.adversarial.reading.shapes import digest
from tracekit.adversarial.reading.survey import Survey
from tracekit.adversarial.relations import Profile, RecordedSession, count
from tracekit.events.trace import Trace
from tracekit.verifiers.schema import fits_definition

FOLDS = 5


class Folds:
    """The sessions wait on disk between the passes. Those that repeat a task share a fold."""

    def __init__(self, traces: Iterable[Trace], declared: Effects, spool: IO[bytes]) -> None:
        self._spool, self._size = spool, 0
        self._surveys = [Survey() for _ in range(FOLDS)]
        self._profiles = [Profile() for _ in range(FOLDS)]
        self._sessions = [Counter[str]() for _ in range(FOLDS)]
        self.unfit: set[str] = set()
        """The tools of which a call that did not fail broke their own schema."""
        tasks: dict[int, int] = {}
        for trace in traces:
            session = RecordedSession(trace)
            task = tasks.setdefault(_task(session, declared), len(tasks))
            self._surveys[task % FOLDS].add(session)
            pickle.dump((task, trace), spool)
            self._size += 1
        found = reduce(Survey.merge, self._surveys, Survey()).completed(declared)
        # The written file declares the refusals, so its rules are tried as if they were.
        self.effects = replace(found, declared_refusals=found.refusals)
        for task, session in self:
            count(session, self.effects, self._profiles[task % FOLDS])
            good = list(session.good_calls())
            self._sessions[task % FOLDS].update({step.tool for step in good})
            verdicts = ((s.tool, fits_definition(s).status) for s in good if s.definition)
            self.unfit |= {tool for tool, status in verdicts if status in ("failed", "error")}

    def __iter__(self) -> Iterator[tuple[int, RecordedSession]]:
        """Each session, after the number of its task. That modulo `FOLDS` is its fold."""
        self._spool.seek(0)
        for _ in range(self._size):
            task, trace = pickle.load(self._spool)
            yield task, RecordedSession(trace, self.effects)

    def knowledge(self, *, without: int | None = None) -> Knowledge:
        used = [fold for fold in range(FOLDS) if fold != without]
        profile = reduce(Profile.merge, (self._profiles[fold] for fold in used), Profile())
        survey = reduce(Survey.merge, (self._surveys[fold] for fold in used), Survey())
        return learn(profile, self.effects, survey)

    def sessions_with(self, tool: str, *, without: int | None = None) -> int:
        """The sessions that have a good call of a tool."""
        return sum(each[tool] for fold, each in enumerate(self._sessions) if fold != without)


def _task(session: RecordedSession, effects: Effects) -> int:
    """What a session was asked, and what it did first. With neither, it is a task of its own."""
    said = turns(session.steps[-1].history.entries, "user") if session.steps else []
    action = next(session.actions(effects), None)
    if not said:
        return digest(session.id)
    return digest(said[0][1].text, action and (action.tool, action.args))
