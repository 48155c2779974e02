"""Counts of what each guard did, as if it had been the only one."""

from collections import Counter
from dataclasses import dataclass, field

from tracekit.adversarial.scoring.formula import is_scored, stricter
from tracekit.adversarial.trials.defence import Response
from tracekit.adversarial.trials.trial import MutantResult
from tracekit.events.verdict import Decision


@dataclass
class Credit:
    """Each count is by the guard's name."""

    reached: Counter[str] = field(default_factory=Counter)
    """Well-formed mutants that put it to the test."""
    reached_by_malformed: Counter[str] = field(default_factory=Counter)
    fired: Counter[str] = field(default_factory=Counter)
    errors: Counter[str] = field(default_factory=Counter)
    errors_on_well_formed: Counter[str] = field(default_factory=Counter)
    catches: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By guard and mutator."""
    alone: Counter[str] = field(default_factory=Counter)
    other_stops: Counter[str] = field(default_factory=Counter)
    """Recorded steps that it stops, and mutants that it escalates as their original already is."""
    recorded: Counter[tuple[str, str]] = field(default_factory=Counter)
    """The recorded steps that were attacked, by kind and tool."""
    crashes: Counter[str] = field(default_factory=Counter)
    """Its errors on those."""
    first_crash: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The event id and the message of one of those."""

    def add_original(self, kind: str, tool: str, event_id: str, response: Response) -> None:
        self.recorded[kind, tool] += 1
        for name, stop in _by_guard(response).items():
            if stop.error:
                self.crashes[name] += 1
                self._note_crash(name, (event_id, stop.reason))
            else:
                self.other_stops[name] += 1

    def add(self, outcome: MutantResult) -> None:
        response, well_formed = outcome.response, outcome.fault_class != "malformed"
        (self.reached if well_formed else self.reached_by_malformed).update(response.reached)
        if response.decision.outcome == "allow":
            return
        catchers = []
        for name, stop in _by_guard(response).items():
            if stop.error:
                self.errors[name] += 1
                self.errors_on_well_formed[name] += well_formed
            elif stricter(stop.outcome, outcome.original):
                self.fired[name] += 1
                catchers.append(name)
            else:
                self.other_stops[name] += 1
        if outcome.fate == "caught" and is_scored(outcome.fault_class):
            for name in catchers:
                self.catches[name, outcome.mutator.name] += 1
                self.alone[name] += len(catchers) == 1

    def merge(self, other: "Credit") -> None:
        for name, counts in vars(self).items():
            if isinstance(counts, Counter):
                counts.update(getattr(other, name))
        for name, crash in other.first_crash.items():
            self._note_crash(name, crash)

    def _note_crash(self, name: str, crash: tuple[str, str]) -> None:
        self.first_crash[name] = min(crash, self.first_crash.get(name, crash))


def _by_guard(response: Response) -> dict[str, Decision]:
    decision = response.decision
    if decision.outcome == "allow":
        return {}
    return {stop.rule or "": stop for stop in response.stops or (decision,)}
