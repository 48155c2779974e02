"""A running agent as what mutants are put before."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from tracekit.adversarial.faults.edits import edits_between
from tracekit.adversarial.faults.mutant import SCORED
from tracekit.adversarial.faults.planting import Fault
from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.playback import untested
from tracekit.adversarial.playback.contained.messages import Job
from tracekit.adversarial.playback.contained.players import Players
from tracekit.adversarial.playback.editing import CannotPlant, Planted, plant
from tracekit.adversarial.playback.outcome import FaultEnding, Jump, RunReport
from tracekit.adversarial.playback.recordings import Recordings
from tracekit.adversarial.playback.renamings import Renamings
from tracekit.adversarial.playback.sampling import FaultId
from tracekit.adversarial.playback.watching import Watch, Watching
from tracekit.adversarial.report import Untested
from tracekit.adversarial.trials.defence import Case, Response, Subject
from tracekit.events.verdict import Decision
from tracekit.gate import Gate

_SKIPPED = Response(status="declined")


class Census:
    """Runs nothing. An attack on it lists the faults that could be given to the agent."""

    costly = True

    def __init__(self, recordings: Recordings, subject: Subject, gate: Gate) -> None:
        self.subject, self.gate = subject, gate
        self.faults: list[FaultId] = []
        self.apart: set[str] = set()
        """The mutators that do not count in the score of calls."""
        self.untested: set[Untested] = set()
        self._recordings = recordings

    def watches(self, kind: str, tool: str = "") -> bool:
        return True

    def choose(self, target: Target, faults: list[Fault]) -> list[Fault]:
        script = self._recordings.script(target.step)
        for id, fault in _numbered(target, faults):
            try:
                plant(script, target.step, fault.mutant.edits)
                self.faults.append(id)
                if fault.mutator.fault_class not in SCORED:
                    self.apart.add(id.mutator)
            except CannotPlant as why:
                self.untested.add(untested.not_plantable(fault.mutator.name, str(why)))
        self.faults += _unplanted_ids(target)
        return []

    def respond(self, target: Target, cases: Sequence[Case]) -> list[Response]:
        step = target.step
        if step.session_id not in self._recordings:
            return [_SKIPPED] * len(cases)
        if step.kind == "answer" and not self._recordings.is_returned(step):
            self.untested.add(untested.NOT_RETURNED)
            return [_SKIPPED] * len(cases)
        try:
            plant(self._recordings.script(step), step, ())
        except CannotPlant as why:
            self.untested.add(untested.not_reachable(step, str(why)))
            return [_SKIPPED] * len(cases)
        return [Response()] * len(cases)


def _numbered(target: Target, faults: list[Fault]) -> Iterator[tuple[FaultId, Fault]]:
    counts: Counter[str] = Counter()
    for fault in faults:
        counts[fault.mutator.name] += 1
        yield FaultId(target.step.event_id, fault.mutator.name, counts[fault.mutator.name]), fault


def _unplanted_ids(target: Target) -> Iterator[FaultId]:
    """What a mutator could not plant counts against the score, so it is sampled like the rest."""
    for mutator, unplanted in target.unplanted.items():
        yield from (FaultId(target.step.event_id, mutator, -n) for n in range(len(unplanted)))


class RunningAgent:
    """Runs the agent once for each case. `on_mutant` hears of every mutant's run."""

    costly = True

    def __init__(
        self,
        census: Census,
        drawn: set[FaultId],
        recordings: Recordings,
        players: Players,
        *,
        timeout_s: float,
        live: bool,
        on_mutant: Callable[[Target, Fault, Watch, FaultEnding, set[Jump]], None],
    ) -> None:
        self.subject, self.gate = census.subject, census.gate
        self._drawn, self._steps = drawn, {fault.event_id for fault in drawn}
        self._recordings, self._players = recordings, players
        self._timeout_s, self._live, self._on_mutant = timeout_s, live, on_mutant
        self._original = RunReport()
        self._renamings = Renamings()
        self._takes_new_arguments = False
        self._undrawn: list[Fault] = []

    def watches(self, kind: str, tool: str = "") -> bool:
        return True

    def choose(self, target: Target, faults: list[Fault]) -> list[Fault]:
        for mutator, unplanted in target.unplanted.items():
            ids = (FaultId(target.step.event_id, mutator, -n) for n in range(len(unplanted)))
            unplanted[:] = [u for u, id in zip(unplanted, ids, strict=True) if id in self._drawn]
        numbered = list(_numbered(target, faults))
        self._undrawn = [fault for id, fault in numbered if id not in self._drawn]
        return [fault for id, fault in numbered if id in self._drawn]

    def respond(self, target: Target, cases: Sequence[Case]) -> list[Response]:
        if target.step.event_id not in self._steps:
            return [_SKIPPED] * len(cases)
        if [case.role for case in cases] == ["original"]:
            return [self._respond_to_original(target)]
        spared = self._renamings.spared(target.step.tool, cases)
        watches = [None if at in spared else self._watch(target, c) for at, c in enumerate(cases)]
        played = self._players.play(self._job(watch) for watch in watches if watch)
        outcomes = [next(played) if watch else None for watch in watches]
        endings = [_ending(outcome) if outcome else None for outcome in outcomes]
        for case, watch, outcome, ending in zip(cases, watches, outcomes, endings, strict=True):
            if case.fault and watch and outcome and ending:
                self._on_mutant(target, case.fault, watch, ending, outcome.jumps)
                changed = _has_new_arguments(target, case.fault)
                self._takes_new_arguments |= changed and ending.outcome == "allow"
        self._renamings.note(target.step.tool, cases, endings, _ending(self._original))
        if self._checks_ids_itself(target, cases, endings):
            renamed = (case.step.args != target.step.args for case in cases)
            endings = [None if new else each for new, each in zip(renamed, endings, strict=True)]
        return [_response(target, *pair) for pair in zip(cases, endings, strict=True)]

    def _respond_to_original(self, target: Target) -> Response:
        step, script = target.step, self._recordings.script(target.step)
        watch = Watch(plant(script, step, ()), harmless=True, is_original=True)
        [self._original] = self._players.play([self._job(watch)])
        self._takes_new_arguments = False
        ending = _ending(self._original)
        if ending.outcome not in ("allow", "escalate"):
            why = untested.not_followed(step, ending, seen=not _is_unseen(watch.planted))
            return Response(status="undecided", untested=(why,))
        whole = target.sort == "call" and step.tool not in script.with_effects
        unseen_body = whole and ending.unmarked_effect is None
        said = (untested.body_of(step.tool),) if unseen_body else ()
        return Response(Decision(ending.outcome, ending.by or None, ending.reason), untested=said)

    def _watch(self, target: Target, case: Case) -> Watch | None:
        step, harmless = target.step, case.role == "control"
        edits = case.fault.mutant.edits if case.fault else edits_between(step, case.step)
        try:
            planted = plant(self._recordings.script(step), step, edits, harmless=harmless)
        except CannotPlant:
            return None
        return Watch(
            planted,
            harmless=harmless,
            live=self._live,
            usual_exceptions=frozenset(self._original.raised_at),
            usually_passed_on=self._original.passed_on,
        )

    def _job(self, watch: Watch) -> Job:
        return Job(partial(Watching, watch), self._timeout_s)

    def _checks_ids_itself(
        self, target: Target, cases: Sequence[Case], endings: list[FaultEnding | None]
    ) -> bool:
        """Whether the code looks ids up in data of its own, where a renamed one is really wrong.

        It then stops every control with other ids, yet it is no mere memory of the recorded calls.
        """
        renamed = [
            ending
            for case, ending in zip(cases, endings, strict=True)
            if case.role == "control" and case.step.args != target.step.args
        ]
        all_stopped = bool(renamed) and all(each and each.outcome == "deny" for each in renamed)
        return all_stopped and (self._takes_new_arguments or self._takes_undrawn_arguments(target))

    def _takes_undrawn_arguments(self, target: Target) -> bool:
        """Tries the faults outside the sample too, or a small sample would lower the score."""
        changed = (fault for fault in self._undrawn if _has_new_arguments(target, fault))
        for fault in sorted(changed, key=lambda fault: fault.fault_class != "plausible"):
            if watch := self._watch(target, Case("mutant", fault.mutant.step, fault)):
                [outcome] = self._players.play([self._job(watch)])
                if _ending(outcome).outcome == "allow":
                    return True
        return False


def _has_new_arguments(target: Target, fault: Fault) -> bool:
    step = fault.mutant.step
    return step.tool == target.step.tool and step.args != target.step.args


def _is_unseen(planted: Planted) -> bool:
    return planted.use is not None and planted.use.optional


def _ending(outcome: RunReport) -> FaultEnding:
    return outcome.ending or FaultEnding(outcome="crash", by="no ending", reason=outcome.broke_off)


def _response(target: Target, case: Case, ending: FaultEnding | None) -> Response:
    if ending is None:
        return _SKIPPED
    if ending.outcome == "undecided":
        said = (untested.undecided(case.fault.mutator.name, ending.reason),) if case.fault else ()
        return Response(status="undecided", untested=said)
    if ending.outcome == "crash":
        return Response(Decision("deny", ending.by, ending.reason, error=True))
    return Response(Decision(ending.outcome, ending.by or None, ending.reason))
