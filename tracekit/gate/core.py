"""The gate: one function from a step and guards to an outcome."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from tracekit.errors import GuardsError
from tracekit.events.encoding import snapshot
from tracekit.events.step import Step
from tracekit.events.verdict import Decision, Verdict
from tracekit.gate.config import Config
from tracekit.gate.examples import RuleExample
from tracekit.gate.guard import Guard, Stage
from tracekit.gate.policy import Grants, Rule
from tracekit.gate.settings import ToolSettings
from tracekit.gate.spelling import NameCheck
from tracekit.verifiers import files
from tracekit.verifiers.cel.scope import SHARED, NamedValues
from tracekit.verifiers.function import Check
from tracekit.verifiers.patches import files_of_patch
from tracekit.verifiers.paths import leaves
from tracekit.verifiers.phrases import did_you_mean, quote
from tracekit.verifiers.refusals import Refusals

_UNDECLARED = ToolSettings()
_GRANT, _VERIFIERS = Stage.GRANT, Stage.SCHEMA


class Origin(NamedTuple):
    """Where guards came from, and how another process can make them again."""

    source: str
    folder: Path
    files: dict[str, str]
    remake: tuple[Callable[..., "Gate"], tuple[Any, ...]] | None
    examples: tuple[RuleExample, ...] = ()


class Gate:
    """Decides on steps. It reads nothing but the step, so a live run and its replay agree."""

    def __init__(
        self,
        config: Config,
        guards: Iterable[Guard],
        origin: Origin,
        *,
        rules: Sequence[Rule] = (),
        spelling: NameCheck | None = None,
        removed: tuple[str, ...] = (),
    ) -> None:
        self.config = config
        self.guards = tuple(sorted(guards, key=lambda guard: guard.stage))
        self.rules = tuple(rules)
        """The policy's rules, the allow rules among them."""
        self.examples = tuple(each for each in origin.examples if each.rule not in removed)
        """The calls that the rules give as examples of what they stop and pass."""
        self.source, self.folder, self.files = origin[:3]
        self.guard_names = tuple(dict.fromkeys(guard.name for guard in self.guards))
        """Every guard that can stop a step. The allow rules are one of them, `policy`."""
        self.blocking = any(guard.stage >= Stage.CODE for guard in self.guards)
        """Whether `decide` can take long."""
        texts = [text.replace("\r\n", "\n") for text in self.files.values()]
        self.digest = hashlib.sha256(orjson.dumps([texts, self.guard_names])).hexdigest()[:16]
        self.refusals = Refusals({name: tool.refusals for name, tool in config.tools.items()})
        self._origin, self._spelling, self._removed = origin, spelling, removed
        self.covering = lru_cache(maxsize=1024)(self._find_covering)
        """The guards that look at a kind of step and a tool, in the order of asking."""

    def __reduce__(self) -> tuple[Any, ...]:
        if self._origin.remake is None:
            raise TypeError("A gate whose checks were replaced cannot be pickled.")
        return _remake, (*self._origin.remake, self._removed)

    def __repr__(self) -> str:
        return f"<Gate {self.source} {self.digest}>"

    def _find_covering(self, kind: str, tool: str) -> tuple[Guard, ...]:
        return tuple(guard for guard in self.guards if guard.covers(kind, tool))

    def decide(self, step: Step) -> Decision:
        """The outcome for a call, a result or an answer. It never raises: an error denies."""
        step = self.refusals.applied(step)
        if not self.config.let:
            return self.settle(step, Guard.ask)
        token = SHARED.set(NamedValues(step))
        try:
            return self.settle(step, Guard.ask)
        finally:
            SHARED.reset(token)

    def settle(self, step: Step, ask: Callable[[Guard, Step], Verdict]) -> Decision:
        """As `decide`, where `ask` gives the verdict of each guard that is needed."""
        if step.unparsed is not None and step.kind == "call":
            return _unparsed(step)
        verdicts: list[tuple[str, Verdict]] = []
        error = escalation = grant = None
        for guard in self.covering(step.kind, step.tool):
            if error and guard.stage is Stage.MODEL:
                break
            verdict = ask(guard, step)
            if guard.stage >= _VERIFIERS:
                verdicts.append((guard.name, verdict))
            if verdict.status == "error":
                error = error or (guard, verdict)  # a real failure further on says more
            elif verdict.status == "failed":
                if not verdict.escalates:
                    return decision_of(guard, verdict, verdicts)
                escalation = escalation or (guard, verdict)
            elif guard.stage is _GRANT:
                grant = verdict.reason
        if stopped := error or escalation:
            return decision_of(*stopped, verdicts)
        return Decision("allow", grant, "", False, tuple(verdicts))

    def each(self, step: Step) -> dict[str, Decision]:
        """What each guard that looks at this step would decide alone. Every one of them runs."""
        if step.unparsed is not None and step.kind == "call":
            return {}
        step = self.refusals.applied(step)
        token = SHARED.set(NamedValues(step))
        try:
            asked = [(guard, guard.ask(step)) for guard in self.covering(step.kind, step.tool)]
        finally:
            SHARED.reset(token)
        return {
            guard.name: decision_of(guard, v, [(guard.name, v)] * (guard.stage >= _VERIFIERS))
            for guard, v in asked
        }

    def without(self, *names: str) -> "Gate":
        """The same gate less some of its guards."""
        for name in names:
            if name not in self.guard_names:
                hint = did_you_mean(name, self.guard_names)
                raise GuardsError(f'{self.source} has no guard "{name}".{hint}')
        return Gate(
            self.config,
            [guard for guard in self.guards if guard.name not in names],
            self._origin,
            rules=[rule for rule in self.rules if rule.name not in names],
            spelling=self._spelling,
            removed=self._removed + names,
        )

    def replacing(self, checks: Mapping[str, Check]) -> "Gate":
        """The same gate with other checks behind these guards' names. It does not pickle."""
        guards = [g._replace(check=checks.get(g.name, g.check)) for g in self.guards]
        origin = self._origin._replace(remake=None)
        return Gate(self.config, guards, origin, rules=self.rules, spelling=self._spelling)

    def watches(self, kind: str, tool: str = "") -> bool:
        """Whether any guard looks at such a step. Every call is looked at."""
        return kind == "call" or bool(self.covering(kind, tool))

    def tool(self, name: str) -> ToolSettings:
        return self.config.tools.get(name, _UNDECLARED)

    def may_allow(self, tool: str, role: str | None) -> bool:
        """False if no call of the tool could ever run for this role."""
        for guard in self.covering("call", tool):
            check = guard.check
            if isinstance(check, Grants) and not any(r.admits(role) for r in check.of(tool)):
                return False
            if isinstance(check, Rule) and check.always_denies(tool, role):
                return False
        return self.config.limits.calls.get(tool) != 0

    def observe(self, tool: str, args: Any) -> dict[str, Any]:
        """What a live call's step must hold in `facts`: where its paths lead at this moment."""
        names = self.tool(tool).paths
        if not names or not isinstance(args, Mapping):
            return {}
        given = (each for name in names for each in leaves(snapshot(args.get(name))))
        paths = [
            p for text in given if isinstance(text, str) for p in files_of_patch(text) or [text]
        ]
        paths += [stem for rule in self.rules if rule.covers(tool) for stem in rule.protected_stems]
        declared = self.config.workspace
        workspace = self.folder / Path(declared).expanduser() if declared else Path()
        return files.observe(paths, workspace)

    def check_spelling(self, parameters: Mapping[str, Any]) -> None:
        """Raise `GuardsError` where a rule misspells one of these tools or their arguments.

        `parameters` gives each tool's JSON Schema, as its signature or a trace defines it.
        """
        if self._spelling is not None:
            self._spelling.check_against(parameters)


def _remake(make: Callable[..., Gate], args: tuple[Any, ...], removed: tuple[str, ...]) -> Gate:
    return make(*args).without(*removed)


def _unparsed(step: Step) -> Decision:
    reason = f"The arguments are not a JSON object: {quote(step.unparsed)}"
    return Decision("deny", "arguments", reason)


def decision_of(guard: Guard, verdict: Verdict, verdicts: list[tuple[str, Verdict]]) -> Decision:
    """What one guard's verdict comes to."""
    if verdict:
        return Decision("allow", guard.name, verdicts=tuple(verdicts))
    failed = verdict.status == "failed"
    return Decision(
        "escalate" if failed and verdict.escalates else "deny",
        guard.name,
        verdict.reason or f"{guard.name} refused it",
        not failed,
        tuple(verdicts),
        verdict.values,
        guard.name.removeprefix("limits.") if failed and guard.stage is Stage.LIMIT else None,
    )
