"""Rules without traffic, and traffic without rules."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime

from tracekit.events.step import Step
from tracekit.events.trace import Trace
from tracekit.events.verdict import Verdict
from tracekit.gate.core import Gate
from tracekit.gate.drift.finding import Finding
from tracekit.gate.guard import Guard, Stage
from tracekit.gate.policy import Rule
from tracekit.text import counted
from tracekit.verifiers.earlier import among


class RuleCoverage:
    """Runs rules on the traffic, but neither the user's code nor a judge."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self.calls = Counter[str]()
        self._first_call: dict[str, str] = {}
        self._matched: dict[str, set[tuple[str, str | None]]] = {r.name: set() for r in gate.rules}
        self._unreadable = Counter[str]()
        verifiers = (g for g in gate.guards if g.stage >= Stage.SCHEMA and g.name != "schema")
        self._verifiers = list(verifiers)
        self._idle = {guard.name: _harmless(guard) for guard in self._verifiers}

    def add(self, trace: Trace) -> None:
        for step in trace.steps(memory=True):
            if step.kind == "call":
                self.calls[step.tool] += 1
                self._first_call.setdefault(step.tool, step.event_id)
                self._try_rules(step)
            for name, guard in list(self._idle.items()):
                if (
                    guard.covers(step.kind, step.tool)
                    and guard.ask(step).status != "not_applicable"
                ):
                    del self._idle[name]

    def _try_rules(self, step: Step) -> None:
        for rule in self._gate.rules if step.unparsed is None else ():
            if (step.tool, step.role) not in self._matched[rule.name]:
                matches = rule.matches(step)
                if matches is True:
                    self._matched[rule.name].add((step.tool, step.role))
                elif matches is not False:
                    self._unreadable[rule.name] += 1

    def findings(self, offered: Iterable[str], now: datetime) -> Iterator[Finding]:
        for tool in {*self.calls, *offered}:
            if fate := self._fate_without_rule(tool):
                detail = f"No rule names it, so {fate}. It had {counted(self.calls[tool], 'call')}."
                yield Finding("no-rule", tool, detail, self._first_call.get(tool))
        for tool, settings in self._gate.config.tools.items():
            if settings.effect == "irreversible" and self._runs_on_rules_alone(tool):
                detail = "No judge looks at it, and nothing sends it for approval."
                yield Finding("irreversible-unchecked", tool, detail, self._first_call.get(tool))
        for rule in self._gate.rules:
            yield from self._of_rule(rule, now)
        for name in self._idle:
            yield Finding("never-matches", name, "It applied to no step.")
        for entry in (*(self._gate.config.policy or ()), *self._gate.config.verifiers):
            if entry.review_by and entry.review_by < now.date():
                yield Finding("review-overdue", entry.name, f"It was due by {entry.review_by}.")

    def _fate_without_rule(self, tool: str) -> str | None:
        rules = [rule for rule in self._gate.rules if rule.covers(tool)]
        verifiers = [guard for guard in self._verifiers if guard.covers("call", tool)]
        if any(rule.entry.tools != ("*",) or rule.entry.capabilities for rule in rules):
            return None
        if self._gate.config.policy is not None and all(r.outcome == "deny" for r in rules):
            return "every call is denied"
        if self._gate.tool(tool).effect == "read" or any(
            guard.tools or guard.stage >= Stage.CODE for guard in verifiers
        ):
            return None
        return (
            "only what holds for all tools applies" if rules or verifiers else "it runs unchecked"
        )

    def _runs_on_rules_alone(self, tool: str) -> bool:
        roles = {role for rule in self._gate.rules for role in rule.entry.roles or ()}
        return (
            any(self._gate.may_allow(tool, role) for role in (None, *roles))
            and not any(r.outcome == "escalate" and r.covers(tool) for r in self._gate.rules)
            and not any(
                guard.covers("call", tool) and (guard.stage is Stage.MODEL or guard.escalates)
                for guard in self._verifiers
            )
        )

    def _of_rule(self, rule: Rule, now: datetime) -> Iterator[Finding]:
        entry, matched = rule.entry, self._matched[rule.name]
        if entry.expires and entry.expires <= now:
            detail = f"This {rule.outcome} rule stopped applying on {entry.expires:%Y-%m-%d}."
            yield Finding("grant-expired", rule.name, detail)
        elif rule.outcome == "allow":
            tools, roles = {tool for tool, _ in matched}, {role for _, role in matched}
            idle = [p for p in entry.tools if not any(among(tool, [p]) for tool in tools)]
            unused = (p for p in entry.roles or () if not any(r and among(r, [p]) for r in roles))
            idle += [f"the role {role}" for role in unused]
            if idle:
                yield Finding("grant-unused", rule.name, f"No call used it for {', '.join(idle)}.")
        elif not matched:
            covered = sum(count for tool, count in self.calls.items() if rule.covers(tool))
            detail = f"It matched none of {counted(covered, 'call')} of its tools"
            if unreadable := self._unreadable[rule.name]:
                detail += f", and on {unreadable:,} it failed with an error, which denies"
            yield Finding("never-matches", rule.name, f"{detail}.")


def _harmless(guard: Guard) -> Guard:
    """A guard that applies where this one does, at no cost and with no effect."""
    costly = guard.stage >= Stage.CODE
    return guard._replace(check=lambda step: Verdict.passed()) if costly else guard
