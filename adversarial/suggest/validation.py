"""Runs rules over recorded sessions, through the real gate."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from tracekit.adversarial.reading.effects import Effects
from tracekit.adversarial.relations import RecordedSession
from tracekit.adversarial.suggest.document import dump
from tracekit.adversarial.suggest.report import FalseAlarms, Support
from tracekit.adversarial.suggest.rules import SuggestedRule
from tracekit.errors import GuardsError
from tracekit.events.step import Step
from tracekit.gate import Gate, gate_from_text


def lets(rules: Iterable[SuggestedRule]) -> dict[str, str]:
    return {name: source for rule in rules for name, source in rule.let.items()}


class Ruleset:
    """Some rules as a gate. Those that do not load, as with a value too odd to write, are out."""

    def __init__(self, rules: Sequence[SuggestedRule]) -> None:
        try:
            self.gate = _gate(rules)
        except GuardsError:
            rules = [rule for rule in rules if _loads(rule)]
            self.gate = _gate(rules)
        self.rules = {rule.name: rule for rule in rules}

    def ask(self, step: Step) -> dict[str, bool]:
        """For each rule that applies to a call, whether it stops it."""
        return {
            name: said.outcome != "allow"
            for name, said in self.gate.each(step).items()
            if any(verdict.status != "not_applicable" for _, verdict in said.verdicts)
        }


def _gate(rules: Sequence[SuggestedRule]) -> Gate:
    return gate_from_text(dump({"let": lets(rules), "verifiers": [rule.entry for rule in rules]}))


def _loads(rule: SuggestedRule) -> bool:
    try:
        _gate([rule])
    except GuardsError:
        return False
    return True


@dataclass
class RuleOutcomes:
    """What rules made of good calls: in all, and by the cause of each rule and the tool."""

    total: Counter[bool] = field(default_factory=Counter)
    answers: Counter[tuple[str, str, bool]] = field(default_factory=Counter)
    sessions: dict[tuple[str, str], set[int]] = field(default_factory=lambda: defaultdict(set))
    """For each cause and tool, the numbers of the sessions in which it applied."""
    counted: set[int] = field(default_factory=set)

    def add(
        self, ruleset: Ruleset, session: RecordedSession, effects: Effects, number: int
    ) -> None:
        """Sessions that are given the same `number` count as one."""
        for step in session.good_calls():
            answers = ruleset.ask(step)
            # A read is ordinary work too, wherever a rule looks at it.
            if answers or (ruleset.rules and effects.of_call(step) != "read"):
                self.total[any(answers.values())] += 1
                self.counted.add(number)
            for name, stopped in answers.items():
                self.answers[ruleset.rules[name].cause, step.tool, stopped] += 1
                self.sessions[ruleset.rules[name].cause, step.tool].add(number)

    def support(self, rule: SuggestedRule) -> Support:
        stopped, passed = (
            sum(self.answers[rule.cause, tool, s] for tool in rule.tools) for s in (True, False)
        )
        sessions = set().union(*(self.sessions[rule.cause, tool] for tool in rule.tools))
        return Support(calls=stopped + passed, sessions=len(sessions), stopped=stopped)

    def false_alarms(self, rule: SuggestedRule | None = None) -> FalseAlarms:
        """Those of one rule, or by default of all."""
        if rule is None:
            return FalseAlarms.of(self.total[True], self.total.total(), len(self.counted))
        found = self.support(rule)
        return FalseAlarms.of(found.stopped, found.calls, found.sessions)


def failed_calls(session: RecordedSession, effects: Effects) -> list[Step]:
    """The consequential calls that the tool itself refused."""
    calls = (s for s in session.steps if s.kind == "call" and effects.of_call(s) != "read")
    return [step for step in calls if session.outcome(step).status == "error"]
