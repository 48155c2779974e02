"""From sessions to a guards file: mine, validate on sessions left out, and write."""

import os
import pickle
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from pathlib import Path
from typing import IO

from tracekit.adversarial.faults.mutant import SCORED
from tracekit.adversarial.mutators import MUTATORS
from tracekit.adversarial.planting import effects_of, learn
from tracekit.adversarial.reading.effects import Effects
from tracekit.adversarial.relations import Held, Session
from tracekit.adversarial.runner import make_plan
from tracekit.adversarial.suggest.base import Base
from tracekit.adversarial.suggest.choice import choose
from tracekit.adversarial.suggest.document import render, require_replaceable
from tracekit.adversarial.suggest.evidence import Evidence
from tracekit.adversarial.suggest.gaps import closing
from tracekit.adversarial.suggest.report import LeftOut, Stopped, Suggested, Suggestion
from tracekit.adversarial.suggest.rules import Rule, Writer
from tracekit.adversarial.suggest.validation import Replay, Ruleset, failed_calls, lets
from tracekit.adversarial.suggest.wording import says
from tracekit.errors import TracekitError
from tracekit.events.trace import Trace
from tracekit.gate import Gate, gate_from_text
from tracekit.gate.judging import judges_of
from tracekit.verifiers.schema import fits_definition

FOLDS = 5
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
    known = effects_of(base.gate, effects) if base.gate else Effects(effects)
    with tempfile.TemporaryFile() as spool:
        corpus = _Corpus(traces, known, spool)
        suggestion = _Run(corpus, base, known).suggestion(out)
    frame = base.frame(suggestion.effects, known, corpus.unfit)
    text = render(suggestion, frame, base.verifiers)
    gate_from_text(text, name=str(out), folder=out.parent, allow_code=True)
    out.write_text(text, encoding="utf-8")
    return suggestion


class _Corpus:
    """The sessions, dealt into folds and counted. They wait on disk for the later passes."""

    def __init__(self, traces: Iterable[Trace], effects: Effects, spool: IO[bytes]) -> None:
        self.folds = [Evidence() for _ in range(FOLDS)]
        self.unfit: set[str] = set()
        """The tools of which a call that did not fail broke their own schema."""
        self._spool, self._kept = spool, 0
        for trace in traces:
            session = Session(trace)
            self.folds[self._kept % FOLDS].add(session, effects)
            self.unfit |= _unfit(session)
            if any(effects.consequential(call.tool) for call in session.calls):
                pickle.dump(trace, spool)
                self._kept += 1

    def evidence(self, *, without: int | None = None) -> Evidence:
        folds = (fold for at, fold in enumerate(self.folds) if at != without)
        return reduce(Evidence.merge, folds, Evidence())

    def __iter__(self) -> Iterator[tuple[int, Session]]:
        """Each session that has a consequential call, after its fold."""
        self._spool.seek(0)
        for at in range(self._kept):
            yield at % FOLDS, Session(pickle.load(self._spool))


def _unfit(session: Session) -> set[str]:
    calls = (s for s in session.steps if s.kind == "call" and s.definition and s.unparsed is None)
    good = (step for step in calls if session.outcome(step).status not in ("error", "denied"))
    return {step.tool for step in good if fits_definition(step).status in ("failed", "error")}


class _Run:
    def __init__(self, corpus: _Corpus, base: Base, effects: Effects) -> None:
        self.corpus, self.base, self.effects = corpus, base, effects
        self.evidence = corpus.evidence()
        self.profile = self.evidence.profile
        if not self.profile.exemplars:
            raise TracekitError(
                "No session has a successful call of a consequential tool, so there is nothing to "
                "mine. Name other sessions, or set an effect, as in --effect refund=write."
            )
        self.own, self.held_out = Replay(), Replay()
        self.left_out: list[LeftOut] = []
        self.closes: dict[str, list[str]] = defaultdict(list)

    def suggestion(self, out: Path) -> Suggestion:
        chosen, weak = choose(self.evidence, self.effects)
        rules = self._validated(Writer(self.profile, self.base.names).rules(chosen))
        if self.base.gate:
            rules = self._needed(rules, self.base.gate)
        else:
            self.left_out += _too_weak(weak)
        tools = sorted(filter(None, {*self.profile.calls, *self.profile.offered}))
        idle = (tool for tool in tools if tool not in self.profile.exemplars)
        return Suggestion(
            out=str(out),
            sessions=self.profile.sessions,
            guards=self.base.source,
            includes_guards=self.base.included,
            effects={tool: self.effects.of(tool) for tool in tools},
            guessed=[tool for tool in tools if tool not in self.effects.declared],
            uncovered=list(filter(self.effects.consequential, idle)),
            let=lets(rules),
            rules=[self._suggested(rule) for rule in rules],
            left_out=self.left_out,
            held_out=Stopped(stopped=self.held_out.total[True], calls=self.held_out.total.total()),
            failed_calls=self._failed_calls(Ruleset(rules)),
        )

    def _validated(self, rules: list[Rule]) -> list[Rule]:
        """The rules that pass all their own sessions, and nearly all that were left out."""
        whole = Ruleset(rules)
        folds = [self._mined_without(fold) for fold in range(FOLDS)]
        for fold, session in self.corpus:
            self.own.add(whole, session, self.effects)
            self.held_out.add(folds[fold], session, self.effects)
        kept = []
        for rule in rules:
            by_fault = defaultdict(list)
            for tool in rule.tools:
                loads = rule.name in whole.rules
                fault = (
                    self._fault(rule.only([tool])) if loads else "it cannot be written as a rule"
                )
                by_fault[fault].append(tool)
            kept += [rule.only(by_fault.pop(""))] if "" in by_fault else []
            self.left_out += [LeftOut(says=rule.says, tools=t, why=w) for w, t in by_fault.items()]
        return kept

    def _fault(self, rule: Rule) -> str:
        own, unseen = self.own.stopped(rule), self.held_out.stopped(rule)
        if own.stopped or not own.calls:
            return f"as a rule it passes {own.calls - own.stopped} of {own.calls} of its own calls"
        if unseen.stopped > TOLERATED * unseen.calls:
            return f"it stopped {unseen} of the calls left out of the mining"
        return ""

    def _mined_without(self, fold: int) -> Ruleset:
        evidence = self.corpus.evidence(without=fold)
        return Ruleset(Writer(evidence.profile).rules(choose(evidence, self.effects)[0]))

    def _needed(self, rules: list[Rule], gate: Gate) -> list[Rule]:
        """The rules that stop what the existing guards allow. A judge is not asked."""
        mutators = tuple(each for each in MUTATORS if each.fault_class in SCORED)
        plan = make_plan(
            learn(self.profile, self.effects), gate.without(*judges_of(gate)), mutators
        )
        found = closing(Ruleset(rules), (session for _, session in self.corpus), plan)
        self.closes.update({name: sorted({s[1] for s in each}) for name, each in found.items()})
        return [rule for rule in rules if rule.name in found]

    def _failed_calls(self, ruleset: Ruleset) -> Stopped:
        steps = (s for _, session in self.corpus for s in failed_calls(session, self.effects))
        stopped = [any(ruleset.ask(step).values()) for step in steps]
        return Stopped(stopped=sum(stopped), calls=len(stopped))

    def _suggested(self, rule: Rule) -> Suggested:
        return Suggested(
            name=rule.name,
            tools=rule.tools,
            says=rule.says,
            entry=rule.entry,
            support=self.own.support(rule),
            held_out=self.held_out.stopped(rule),
            closes=self.closes[rule.name],
        )


def _too_weak(weak: list[tuple[Held, str]]) -> list[LeftOut]:
    tools = defaultdict(list)
    for held, why in weak:
        tools[says(held.relation), why].append(held.tool)
    return [LeftOut(says=says, tools=each, why=why) for (says, why), each in tools.items()]
