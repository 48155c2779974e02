"""The gate as a defence."""

from collections.abc import Sequence
from typing import Any

from tracekit.adversarial.faults.planting import Fault
from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.trials.defence import Case, Response, Subject
from tracekit.gate import Gate
from tracekit.gate.variants import Reaches, Variants


class Gated:
    """Puts each case before the guards, and learns in the same pass what each would say alone."""

    costly = False

    def __init__(self, gate: Gate) -> None:
        self.gate = gate
        self.subject = Subject("guards", gate.source, gate.digest)
        self._reaches = Reaches(gate)

    def __reduce__(self) -> tuple[Any, ...]:
        return Gated, (self.gate,)

    def watches(self, kind: str, tool: str = "") -> bool:
        return self.gate.watches(kind, tool)

    def choose(self, target: Target, faults: list[Fault]) -> list[Fault]:
        return faults

    def respond(self, target: Target, cases: Sequence[Case]) -> list[Response]:
        if not any(self.gate.watches(case.step.kind, case.step.tool) for case in cases):
            return [Response()] * len(cases)
        variants, responses = Variants(self._reaches, target.step), {}
        # In a shuffled order, so that a guard with a memory learns nothing.
        for at in sorted(range(len(cases)), key=lambda _: target.rng.random()):
            role, step, fault, _ = cases[at]
            # A call that was built to be malformed says nothing of the guards behind the schema.
            ask_all = fault.mutator.fault_class != "malformed" if fault else role == "original"
            decision, stops, reached = variants.decide(step, ask_all=ask_all, with_reason=not fault)
            responses[at] = Response(decision, stops=stops, reached=reached)
        return [responses[at] for at in range(len(cases))]
