"""Runs rules over recorded sessions, through the real gate."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from tracekit.adversarial.reading.effects import Effects
from tracekit.adversarial.relations import Session
from tracekit.adversarial.suggest.document import dump
from tracekit.adversarial.suggest.report import Stopped, Support
from tracekit.adversarial.suggest.rules import Rule
from tracekit.errors import GuardsError
from tracekit.events.step import Step
from tracekit.gate import Gate, gate_from_text


def lets(rules: Iterable[Rule]) -> dict[str, str]:
    return {name: source for rule in rules for name, source in rule.let.items()}


class Ruleset:
    """Some rules as a gate. Those that do not load, as with a value too odd to write, are out."""

    def __init__(self, rules: Sequence[Rule]) -> None:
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


def _gate(rules: Sequence[Rule]) -> Gate:
    return gate_from_text(dump({"let": lets(rules), "verifiers": [rule.entry for rule in rules]}))


def _loads(rule: Rule) -> bool:
    try:
        _gate([rule])
    except GuardsError:
        return False
    return True


@dataclass
class Replay:
    """What rules made of good calls: in all, and by the cause of each rule and the tool."""

    total: Counter[bool] = field(default_factory=Counter)
    answers: Counter[tuple[str, str, bool]] = field(default_factory=Counter)
    sessions: dict[str, Counter[frozenset[str]]] = field(
        default_factory=lambda: defaultdict(Counter)
    )
    """For each cause, the sessions by the tools to which it applied in them."""

    def add(self, ruleset: Ruleset, session: Session, effects: Effects) -> None:
        applied = defaultdict(set)
        for step in session.actions(effects):
            answers = ruleset.ask(step)
            self.total[any(answers.values())] += 1
            for name, stopped in answers.items():
                self.answers[ruleset.rules[name].cause, step.tool, stopped] += 1
                applied[ruleset.rules[name].cause].add(step.tool)
        for cause, tools in applied.items():
            self.sessions[cause][frozenset(tools)] += 1

    def stopped(self, rule: Rule) -> Stopped:
        counts = {s: sum(self.answers[rule.cause, t, s] for t in rule.tools) for s in (True, False)}
        return Stopped(stopped=counts[True], calls=sum(counts.values()))

    def support(self, rule: Rule) -> Support:
        found = self.sessions[rule.cause].items()
        sessions = sum(count for tools, count in found if not tools.isdisjoint(rule.tools))
        return Support(calls=self.stopped(rule).calls, sessions=sessions)


def failed_calls(session: Session, effects: Effects) -> list[Step]:
    """The consequential calls that the tool itself refused."""
    calls = (s for s in session.steps if s.kind == "call" and effects.consequential(s.tool))
    return [step for step in calls if session.outcome(step).status == "error"]
