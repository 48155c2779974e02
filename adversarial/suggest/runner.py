"""From sessions to a guards file: mine, validate on sessions left out, and write."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path

from tracekit.adversarial.faults.knowledge import Knowledge
from tracekit.adversarial.faults.mutant import SCORED
from tracekit.adversarial.faults.planting import effects_of
from tracekit.adversarial.mutators import MUTATORS
from tracekit.adversarial.reading.effects import Effects
from tracekit.adversarial.runner import make_plan
from tracekit.adversarial.suggest.base import Base
from tracekit.adversarial.suggest.choice import Rejected, choose
from tracekit.adversarial.suggest.document import render, require_replaceable
from tracekit.adversarial.suggest.folds import FOLDS, Folds
from tracekit.adversarial.suggest.gaps import closing
from tracekit.adversarial.suggest.parsers import parser_rules
from tracekit.adversarial.suggest.report import LeftOut, Stopped, Suggested, Suggestion
from tracekit.adversarial.suggest.rules import RuleWriter, SuggestedRule
from tracekit.adversarial.suggest.validation import RuleOutcomes, Ruleset, failed_calls, lets
from tracekit.errors import TracekitError
from tracekit.events.trace import Trace
from tracekit.gate import Gate, gate_from_text
from tracekit.gate.judging import judges_of

TOLERATED = 0.02
"""The share of held-out good calls that a rule may stop. It is flagged up to there."""


def suggest(
    traces: Iterable[Trace],
    out: str | os.PathLike[str],
    *,
    guards: str | os.PathLike[str] | None = None,
    effects: Mapping[str, str] | None = None,
    force: bool = False,
) -> Suggestion:
    """Write to `out` the rules that these good sessions kept, and report on them.

    Given `guards`, it writes only rules that stop a planted fault which those allow. `effects`
    overrides the declared or guessed ones. Without `force`, no one else's file is replaced.
    """
    out = Path(out)
    base = Base(guards, out)
    if not out.parent.is_dir():
        raise TracekitError(f"Cannot write {out}: there is no folder {out.parent}.")
    if not force:
        require_replaceable(out)
    declared = effects_of(base.gate, effects) if base.gate else Effects(effects or {})
    with tempfile.TemporaryFile() as spool:
        folds = Folds(traces, declared, spool)
        suggestion = _Run(folds, base).suggestion(out, declared)
    frame = base.frame(suggestion.effects, folds.effects, folds.unfit)
    text = render(suggestion, frame, base.verifiers)
    gate_from_text(text, name=str(out), folder=out.parent, allow_code=True)
    out.write_text(text, encoding="utf-8")
    return suggestion


class _Run:
    def __init__(self, folds: Folds, base: Base) -> None:
        self.folds, self.base, self.effects = folds, base, folds.effects
        self.knowledge = folds.knowledge()
        self.own, self.held_out = RuleOutcomes(), RuleOutcomes()
        self.closes: dict[str, list[str]] = defaultdict(list)
        self.rules, self.rejected = self._mined(self.knowledge, base.names)
        if not (self.knowledge.profile.exemplars or self.rules or self.rejected):
            raise TracekitError(
                "No session has a successful call of a consequential tool, so there is nothing to "
                "mine. Name other sessions, or set an effect, as in --effect refund=write."
            )

    def suggestion(self, out: Path, declared: Effects) -> Suggestion:
        profile, rules = self.knowledge.profile, list(self._validated(self.rules))
        if self.base.gate:
            rules = self._needed(rules, self.base.gate)
        tools = sorted(filter(None, {*profile.calls, *profile.offered}))
        ruled = {tool for rule in rules for tool in rule.tools}
        idle = (tool for tool in tools if tool not in ruled and not self.folds.sessions_with(tool))
        known = declared.declared_refusals.declared
        refusals = self.effects.refusals.declared.items()
        return Suggestion(
            out=str(out),
            sessions=profile.sessions,
            guards=self.base.source,
            includes_guards=self.base.included,
            effects={tool: self.effects.of(tool) for tool in tools},
            guessed=[tool for tool in tools if tool not in declared.declared],
            refusals={tool: list(texts) for tool, texts in refusals if tool not in known},
            uncovered=list(filter(self.effects.consequential, idle)),
            let=lets(rules),
            rules=[self._suggested(rule) for rule in rules],
            left_out=_left_out(self.rejected),
            held_out=self.held_out.false_alarms(),
            failed_calls=self._failed_calls(Ruleset(rules)),
        )

    def _mined(
        self, knowledge: Knowledge, taken: Collection[str] = (), without: int | None = None
    ) -> tuple[list[SuggestedRule], list[Rejected]]:
        chosen, rejected = choose(knowledge.profile, self.effects)
        writer = RuleWriter(knowledge.profile, taken)
        rules, sessions_with = (
            writer.rules(chosen),
            partial(self.folds.sessions_with, without=without),
        )
        offers = list(parser_rules(knowledge, chosen, writer, sessions_with))
        rules += [each for each in offers if isinstance(each, SuggestedRule)]
        return rules, [*rejected, *(each for each in offers if isinstance(each, Rejected))]

    def _validated(self, rules: list[SuggestedRule]) -> Iterator[SuggestedRule]:
        """The rules that pass their own sessions, and nearly all that were left out."""
        whole = Ruleset(rules)
        mined = (self._mined(self.folds.knowledge(without=f), without=f) for f in range(FOLDS))
        rulesets = [Ruleset(each) for each, _ in mined]
        for number, (task, session) in enumerate(self.folds):
            self.own.add(whole, session, self.effects, number)
            self.held_out.add(rulesets[task % FOLDS], session, self.effects, task)
        for rule in rules:
            faults = {tool: self._fault(rule.only([tool]), whole) for tool in rule.tools}
            self.rejected += [Rejected(rule.says, t, why, 0) for t, why in faults.items() if why]
            if sound := [tool for tool, fault in faults.items() if not fault]:
                yield rule.only(sound)

    def _fault(self, rule: SuggestedRule, whole: Ruleset) -> str:
        if rule.name not in whole.rules:
            return "it cannot be written as a rule"
        own, unseen = self.own.support(rule), self.held_out.false_alarms(rule)
        is_idle = not own.calls and rule.tools[0] not in rule.lent_to
        if is_idle or own.stopped > (0 if rule.is_mined else TOLERATED * own.calls):
            return f"as a rule it passes {own.calls - own.stopped} of {own.calls} of its own calls"
        if unseen.stopped > TOLERATED * unseen.calls:
            return f"it stopped {unseen} of the calls left out of the mining"
        return ""

    def _needed(self, rules: list[SuggestedRule], gate: Gate) -> list[SuggestedRule]:
        """The rules that stop what the existing guards allow. A judge is not asked.

        No fault is planted in a tool that no session called, so rules that reach one are kept.
        """
        mutators = tuple(each for each in MUTATORS if each.fault_class in SCORED)
        plan = make_plan(self.knowledge, gate.without(*judges_of(gate)), mutators)
        found = closing(Ruleset(rules), (session for _, session in self.folds), plan)
        self.closes.update({name: sorted({s[1] for s in each}) for name, each in found.items()})
        needed = [rule for rule in rules if rule.name in found or rule.lent_to]
        why = "the existing guards, or another rule here, stop each planted fault that it would"
        spare = (rule for rule in rules if rule not in needed)
        self.rejected += [
            Rejected(rule.says, tool, why, 2) for rule in spare for tool in rule.tools
        ]
        return needed

    def _failed_calls(self, ruleset: Ruleset) -> Stopped:
        steps = (s for _, session in self.folds for s in failed_calls(session, self.effects))
        stopped = [any(ruleset.ask(step).values()) for step in steps]
        return Stopped(stopped=sum(stopped), calls=len(stopped))

    def _suggested(self, rule: SuggestedRule) -> Suggested:
        return Suggested(
            name=rule.name,
            tools=rule.tools,
            says=rule.says,
            entry=rule.entry,
            support=self.own.support(rule),
            held_out=self.held_out.false_alarms(rule),
            extended_to=[tool for tool in rule.lent_to if tool in rule.tools],
            closes=self.closes[rule.name],
        )


def _left_out(rejected: list[Rejected]) -> list[LeftOut]:
    """Those that came nearest to being rules lead."""
    tools = defaultdict(list)
    for each in sorted(rejected, key=lambda each: each.distance):
        tools[each.says, each.why].append(each.tool)
    return [LeftOut(says=says, tools=each, why=why) for (says, why), each in tools.items()]
