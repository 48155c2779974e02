"""One pass over the traffic that gathers every kind of drift."""

from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from typing import Any, NamedTuple, get_args

from tracekit.errors import TracekitError
from tracekit.events.trace import Trace
from tracekit.gate.core import Gate
from tracekit.gate.drift.coverage import RuleCoverage
from tracekit.gate.drift.definitions import Definitions
from tracekit.gate.drift.enforcement import Enforcement
from tracekit.gate.drift.finding import Finding, Kind
from tracekit.gate.drift.prompts import Prompts

KINDS: tuple[str, ...] = get_args(Kind)


class Drift(NamedTuple):
    """The findings, gravest first, and how much traffic they rest on."""

    findings: list[Finding]
    sessions: int
    imported: int
    """Sessions that say nothing of ungated calls and approvals."""
    calls: int

    def as_json(self) -> dict[str, Any]:
        return {**self._asdict(), "findings": [finding._asdict() for finding in self.findings]}


def drift(
    traces: Iterable[Trace],
    gate: Gate,
    *,
    ignore: Collection[str] = (),
    now: datetime | None = None,
) -> Drift:
    """Where the guards no longer fit these sessions. No judge and no Python guard is asked.

    `ignore` holds kinds of finding, each alone or as `kind:subject`.
    """
    for kind in (entry.partition(":")[0] for entry in ignore):
        if kind not in KINDS:
            raise TracekitError(f'"{kind}" is no kind of drift. There are {", ".join(KINDS)}.')
    coverage, definitions = RuleCoverage(gate), Definitions()
    enforcement, prompts = Enforcement(), Prompts()
    sessions = imported = 0
    for trace in traces:
        sessions += 1
        imported += trace.records[0].actor == "imported"
        for part in (coverage, definitions, enforcement, prompts):
            part.add(trace)
    findings = [
        *enforcement.findings(),
        *coverage.findings(definitions.newest, now or datetime.now(UTC)),
        *definitions.findings(gate.config.tools),
        *prompts.findings(gate),
    ]
    findings = [f for f in findings if {f.kind, f"{f.kind}:{f.subject}"}.isdisjoint(ignore)]
    findings.sort(key=lambda finding: (KINDS.index(finding.kind), finding.subject, finding.detail))
    return Drift(findings, sessions, imported, coverage.calls.total())
