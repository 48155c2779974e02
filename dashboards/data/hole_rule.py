"""A hole's suggested rule, put into the guards that were attacked and attacked in its turn."""

import re
import textwrap
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import yaml

from tracekit.adversarial.report import AttackReport, Counts, Hole
from tracekit.adversarial.runner import attack
from tracekit.dashboards.data.guards import Guards
from tracekit.errors import GuardsError
from tracekit.gate import Gate
from tracekit.gate.document import YamlDocument
from tracekit.store.store import Part

_MOST_SESSIONS = 200
_NO_GUARDS = Guards("guards.yaml", "version: 1\n")


def with_rule(guards: Guards, rule: Mapping[str, Any]) -> Guards:
    """With one more entry at the end of `verifiers`. A file in block style keeps its comments."""
    data = YamlDocument(guards.text, guards.name).data
    wanted = {**data, "verifiers": [*(data.get("verifiers") or ()), rule]}
    spliced = _spliced(guards.text.replace("\r\n", "\n").rstrip("\n") + "\n", _dump([rule]))
    with suppress(GuardsError):
        if YamlDocument(spliced, guards.name).data == wanted:
            return guards._replace(text=spliced)
    return guards._replace(text=_dump(wanted))


def _spliced(text: str, entry: str) -> str:
    root: Any = yaml.compose(text, yaml.SafeLoader)
    listed = next((value for key, value in root.value if key.value == "verifiers"), None)
    if listed is None:
        return f"{text}verifiers:\n{textwrap.indent(entry, '  ')}"
    lines, at = text.splitlines(keepends=True), listed.end_mark.line
    while at and re.fullmatch(r"(#.*)?\s*", lines[at - 1]):  # these lead the next key
        at -= 1
    lines.insert(at, textwrap.indent(entry, " " * listed.start_mark.column))
    return "".join(lines)


def _dump(value: Any) -> str:
    return yaml.safe_dump(
        value, sort_keys=False, allow_unicode=True, width=1000, default_flow_style=None
    )


def starts_for(report: AttackReport, hole: Hole) -> dict[str, Guards]:
    """Guards that hold the hole's rule, by label. Attacked guards with code are left out."""
    if hole.rule is None:
        return {}
    starts = {}
    if attacked := Guards.of(report.guards_files):
        with suppress(GuardsError):
            attacked.gate()
            starts["The attacked guards, with the hole's rule"] = with_rule(attacked, hole.rule)
    return {**starts, "The hole's rule alone": with_rule(_NO_GUARDS, hole.rule)}


class Retried(NamedTuple):
    """The faults of one hole, planted again."""

    counts: Counts
    sessions: int
    calls_denied: int
    """Recorded calls that the guards deny as they stand. No fault of theirs is counted."""


def retry(report: AttackReport, hole: Hole, sessions: Part, gate: Gate) -> Retried:
    """As `tracekit attack --hole`, on the session of its example and the first of the others."""
    chosen = list(dict.fromkeys([hole.example.session_id, *sessions.session_ids]))
    traces = sessions._replace(session_ids=tuple(chosen[:_MOST_SESSIONS])).traces()
    effects = {name: tool.effect for name, tool in report.tools.items()}
    again = attack(traces, gate, seed=report.seed, effects=effects, hole=hole.id, workers=1)
    classes = [*again.classes.values(), again.malformed, again.results, again.answers]
    totals = {name: sum(getattr(each, name) for each in classes) for name in Counts.model_fields}
    return Retried(Counts(**totals), again.sessions, again.originals.denied)
