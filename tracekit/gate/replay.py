"""Runs the gate again over recorded sessions."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tracekit.events.history import Call, Entry
from tracekit.events.placeholders import holds_placeholder
from tracekit.events.record import Record
from tracekit.events.step import Step
from tracekit.events.trace import Trace
from tracekit.events.verdict import Decision
from tracekit.gate.core import Gate
from tracekit.gate.guard import Guard, Stage

_EXAMPLES = 20


class Checked(NamedTuple):
    """What the gate makes of one recorded step."""

    step: Step
    decision: Decision
    recorded: Record | None = None
    """The decision that the live gate made, if there was one."""
    redacted: tuple[str, ...] = ()
    """The guards that read a redacted value, or may have. Live, they saw the real one."""
    unjudged: bool = False
    """Whether the outcome is that of the rules alone, because the judge's cap left the step out."""

    @property
    def differs(self) -> bool:
        return self.recorded is not None and self.recorded.outcome != self.decision.outcome

    @property
    def notable(self) -> bool:
        return self.decision.outcome != "allow" or self.differs or bool(self.redacted)

    def as_json(self) -> dict[str, Any]:
        step, decision = self.step, self.decision
        return {
            "session_id": step.session_id,
            "event_id": step.event_id,
            "call_id": step.call_id,
            "tool": step.tool or None,
            "outcome": decision.outcome,
            "rule": decision.rule,
            "reason": decision.reason,
            "error": decision.error,
            "recorded": self.recorded and self.recorded.outcome,
            "redacted": self.redacted,
            "unjudged": self.unjudged,
        }


def check(traces: Iterable[Trace], gate: Gate) -> Iterator[Checked]:
    """Every call, and each result and answer that a guard looks at, in the order of the traces.

    Each step has the history that was recorded, even where the gate would have stopped part of it.
    """
    for step, recorded in watched_steps(traces, gate):
        yield check_step(step, gate, recorded)


def watched_steps(traces: Iterable[Trace], gate: Gate) -> Iterator[tuple[Step, Record | None]]:
    """The steps that the gate looks at or that were stopped, each with its recorded decision."""
    spelt: set[str] = set()
    for trace in traces:
        defined = {r.name or "": r for r in trace.records if r.kind == "tool_definition"}
        if not spelt.issuperset(defined):
            gate.check_spelling({name: r.parameters for name, r in defined.items()})
            spelt.update(defined)
        # The harness's own decisions rest on live state, such as an approval, and no replay has it.
        decisions = [r for r in trace.records if r.kind == "decision" and r.actor != "harness"]
        recorded = {record.parent_id: record for record in reversed(decisions)}
        for step in trace.steps(memory=True):
            decision = recorded.get(step.event_id)
            was_stopped = decision is not None and decision.outcome != "allow"
            if was_stopped or gate.watches(step.kind, step.tool):
                yield step, decision


def check_step(step: Step, gate: Gate, recorded: Record | None = None) -> Checked:
    decision = gate.decide(step)
    return Checked(step, decision, recorded, _read_redacted(step, gate, decision))


def _read_redacted(step: Step, gate: Gate, decision: Decision) -> tuple[str, ...]:
    own = (step.args, step.context, step.text, step.facts)
    if not holds_placeholder(own) and step.history.newest("redacted", _marked, [True]) is None:
        return ()
    names = []
    for guard in gate.guards:
        if guard.covers(step.kind, step.tool):
            names += [guard.name] if _reads_mark(guard, step) else []
            if guard.name == decision.rule and decision.outcome == "deny" and not decision.error:
                break  # the guards after it were not asked
    return tuple(names)


def _reads_mark(guard: Guard, step: Step) -> bool:
    """A check that cannot say what it reads, as a Python function cannot, may read anything."""
    if guard.stage in (Stage.LIMIT, Stage.SCHEMA):
        return guard.stage is Stage.SCHEMA and holds_placeholder((step.args, step.text))
    checks = [guard.check] if guard.when is None else [guard.check, guard.when]
    try:
        return any(not hasattr(c, "reads") or holds_placeholder(c.reads(step)) for c in checks)
    except Exception:
        return True


def _marked(entry: Entry) -> list[bool]:
    return [holds_placeholder((entry.args, entry.text) if isinstance(entry, Call) else entry.text)]


@dataclass
class StepGroup:
    """How many steps share something, with the first few of them."""

    count: int = 0
    examples: list[Checked] = field(default_factory=list)

    def add(self, checked: Checked) -> None:
        self.count += 1
        if len(self.examples) < _EXAMPLES:
            self.examples.append(checked)


@dataclass
class Summary:
    """A replay in figures. Its size does not grow with the number of sessions."""

    sessions: int = 0
    outcomes: Counter[tuple[str, str]] = field(default_factory=Counter)
    """Steps by kind and outcome."""
    errors: int = 0
    stopped: dict[str, StepGroup] = field(default_factory=dict)
    """The steps that would be denied or escalated, by the guard that settles it."""
    compared: int = 0
    differ: StepGroup = field(default_factory=StepGroup)
    redacted: StepGroup = field(default_factory=StepGroup)

    def counting(self, traces: Iterable[Trace]) -> Iterator[Trace]:
        for trace in traces:
            self.sessions += 1
            yield trace

    def add(self, checked: Checked) -> None:
        decision = checked.decision
        self.outcomes[checked.step.kind, decision.outcome] += 1
        self.errors += decision.error
        self.compared += checked.recorded is not None
        if decision.outcome != "allow":
            self.stopped.setdefault(decision.rule or "", StepGroup()).add(checked)
        if checked.differs:
            self.differ.add(checked)
        if checked.redacted:
            self.redacted.add(checked)

    @property
    def found_something(self) -> bool:
        return bool(self.stopped or self.differ.count)

    def as_json(self) -> dict[str, Any]:
        outcomes = {
            kind: {
                outcome: self.outcomes[kind, outcome] for outcome in ("allow", "deny", "escalate")
            }
            for kind in ("call", "result", "answer", "memory")
            if kind != "memory" or any(each == kind for each, _ in +self.outcomes)
        }
        return {
            "sessions": self.sessions,
            "outcomes": outcomes,
            "errors": self.errors,
            "stopped_by": {name: tally.count for name, tally in self.stopped.items()},
            "compared": self.compared,
            "differ": self.differ.count,
            "redacted": self.redacted.count,
        }
