"""Runs rules over recorded sessions, through the real gate."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from tracekit.adversarial.effects import Effects
from tracekit.adversarial.relations import Session
from tracekit.adversarial.suggest.document import dump
from tracekit.adversarial.suggest.report import Stopped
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
        """For each rule that covers a call, whether it stops it."""
        return {name: said.outcome != "allow" for name, said in self.gate.each(step).items()}


def _gate(rules: Sequence[Rule]) -> Gate:
    return gate_from_text(dump({"let": lets(rules), "verifiers": [rule.entry for rule in rules]}))


def _loads(rule: Rule) -> bool:
    try:
        _gate([rule])
    except GuardsError:
        return False
    return True


@dataclass
class Alarms:
    """The good calls that rules stopped, in all and by the cause and tool of each rule."""

    calls: Counter[tuple[str, str] | None] = field(default_factory=Counter)
    stopped: Counter[tuple[str, str] | None] = field(default_factory=Counter)

    def add(self, ruleset: Ruleset, session: Session, effects: Effects) -> None:
        for step in session.actions(effects):
            answers = ruleset.ask(step)
            self._count(None, any(answers.values()))
            for name, stopped in answers.items():
                self._count((ruleset.rules[name].cause, step.tool), stopped)

    def _count(self, key: tuple[str, str] | None, stopped: bool) -> None:
        self.calls[key] += 1
        self.stopped[key] += stopped

    def of(self, rule: Rule) -> Stopped:
        keys = [(rule.cause, tool) for tool in rule.tools]
        return Stopped(
            stopped=sum(self.stopped[key] for key in keys),
            calls=sum(self.calls[key] for key in keys),
        )

    @property
    def total(self) -> Stopped:
        return Stopped(stopped=self.stopped[None], calls=self.calls[None])


def failed_calls(session: Session, effects: Effects) -> list[Step]:
    """The consequential calls that the tool itself refused."""
    calls = (s for s in session.steps if s.kind == "call" and effects.consequential(s.tool))
    return [step for step in calls if session.outcome(step).status == "error"]
