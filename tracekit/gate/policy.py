"""Policy: who may call what, on which resources, where and until when."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from tracekit.events.step import Step
from tracekit.events.verdict import Verdict
from tracekit.gate.config import PolicyRule
from tracekit.gate.guard import Guard, Stage
from tracekit.gate.settings import ToolSettings
from tracekit.gate.site import Site, warn_at
from tracekit.verifiers import files
from tracekit.verifiers.cel.helpers import Setting
from tracekit.verifiers.cel.scope import StepValues
from tracekit.verifiers.earlier import among
from tracekit.verifiers.patches import files_of_patch
from tracekit.verifiers.phrases import is_slip, quote

_PASSED = Verdict.passed()


class Rule:
    """A policy rule, ready to be held against calls."""

    def __init__(self, entry: PolicyRule, tools: Mapping[str, ToolSettings], site: Site) -> None:
        self.entry = entry
        self.name = entry.name
        self.outcome = entry.outcome
        self._tools = tools
        self.covers = lru_cache(1024)(self._covers)
        """Whether the rule is about a tool at all."""
        self.admits = lru_cache(1024)(self._admits)
        """Whether the rule is about a role."""
        self._is_for_environment = lru_cache(1024)(self._names_environment)
        self._lines = {key: site.where((*site.place, key)) for key in ("roles", "environments")}
        site = site._replace(tools=entry.tools).with_names(entry.let).with_reason(entry.reason)
        self._names, self._reason = site.names, site.reason
        with site.at("resources") as resources:
            resources.note(tuple(entry.resources))
        with site.at("when") as when:
            self._when = None if entry.when is None else when.condition(entry.when)
        self._scoped = bool(entry.environments or entry.resources or entry.paths or entry.expires)
        self._expires_us = entry.expires and entry.expires.timestamp() * 1e6
        # A grant must cover all that a call touches, and any other rule needs just a part of it.
        self._enough = all if self.outcome == "allow" else any

    def _covers(self, tool: str) -> bool:
        if not among(tool, self.entry.tools):
            return False
        if self.entry.capabilities is None:
            return True
        has = self._tools[tool].capabilities if tool in self._tools else ()
        return bool(has) and self._enough(each in self.entry.capabilities for each in has)

    def _admits(self, role: str | None) -> bool:
        roles = self.entry.roles
        if roles is None or (role is None and self.outcome != "allow" and "*" in roles):
            return True
        return self._is_listed(role, roles, "roles")

    def _names_environment(self, environment: str | None) -> bool:
        listed = self.entry.environments
        return not listed or self._is_listed(environment, listed, "environments")

    def _is_listed(self, name: str | None, listed: tuple[str, ...], key: str) -> bool:
        if name is None or among(str(name), listed):
            return name is not None
        words = {word for each in listed for word in each.split()}
        if self.outcome != "allow" and (name in words or is_slip(str(name), listed)):
            doubt = f"{self.name} does not apply to {quote(name)}: its `{key}` are {quote(listed)}."
            warn_at(self._lines[key], f"{doubt} If it should, correct them.")
        return False

    def in_force(self, step: Step) -> bool:
        """Whether it is for this role, environment and time, whatever the call holds."""
        elsewhere = not self._is_for_environment(step.facts.get("environment"))
        expired = self._expires_us and step.time_us >= self._expires_us
        return self.covers(step.tool) and self.admits(step.role) and not elsewhere and not expired

    @property
    def setting(self) -> Setting:
        return self._names.setting

    @property
    def inputs(self) -> frozenset[str]:
        """The parts of a step that its `when`, `resources` and `paths` read."""
        read = {f"args.{name}" for name in self.entry.resources}
        if self.entry.paths:
            covered = (names for tool, names in self.setting.path_args.items() if self.covers(tool))
            read |= {"facts", "context.cwd", *(f"args.{n}" for names in covered for n in names)}
        return frozenset(read | self._when.inputs if self._when else read)

    def always_denies(self, tool: str, role: str | None) -> bool:
        unconditional = self.outcome == "deny" and self._when is None and not self._scoped
        return unconditional and self.covers(tool) and self.admits(role)

    @property
    def protected_stems(self) -> list[str]:
        """What the patterns of a deny or escalate rule name before their first wildcard."""
        patterns = () if self.outcome == "allow" else self.entry.paths or ()
        return [stem for pattern in patterns if (stem := files.split_pattern(pattern)[0])]

    def matches(self, step: Step, scope: StepValues | None = None) -> bool | Verdict:
        """Whether it applies to a call, or the verdict that denies because nobody can tell."""
        if not self.covers(step.tool) or not self.admits(step.role):
            return False
        if self._scoped and (in_scope := self._in_scope(step)) is not True:
            return in_scope
        return self._when is None or self._when.test(scope or StepValues(step, self._names))

    def _in_scope(self, step: Step) -> bool | Verdict:
        entry = self.entry
        if self._expires_us and step.time_us >= self._expires_us:
            return False
        environment = step.facts.get("environment")
        if entry.environments and environment is None and self.outcome != "allow":
            return Verdict.error(
                f"{self.name} depends on the environment, and the session has none"
            )
        if not self._is_for_environment(environment):
            return False
        try:
            if entry.resources and not self._resources_match(step):
                return False
            return not entry.paths or self._paths_match(step, entry.paths)
        except ValueError as error:
            return Verdict.error(str(error))

    def _resources_match(self, step: Step) -> bool:
        for name, wanted in self.entry.resources.items():
            patterns = [str(pattern) for pattern in wanted]
            values = [str(value) for value in _given(step.args, name, str | int)]
            if not self._enough(among(value, patterns) for value in values):
                return False
        return True

    def _paths_match(self, step: Step, patterns: Sequence[str]) -> bool:
        names = self._names.setting.path_args.get(step.tool, ())
        # A path that is left out is the tool's own default, which the gate takes for the workspace.
        given = {n: "." if step.args.get(n) in (None, []) else step.args[n] for n in names}
        texts = [text for name in names for text in _given(given, name, str)]
        paths = [path for text in texts for path in files_of_patch(text) or [text]]
        folders = files.workspace_of(step, self._names.setting.workspace)
        places = [place for path in paths for place in files.resolved(path, step, folders)]
        if self.outcome != "allow":  # a protected name stays so even where it is itself a link
            places += [files.spelt(path, folders) for path in paths]
            patterns = [each for pattern in patterns for each in files.with_targets(pattern, step)]
        return bool(names) and self._enough(
            any(files.matches(place, pattern, folders) for pattern in patterns) for place in places
        )

    def __call__(self, step: Step) -> Verdict:
        """The word of a deny or escalate rule."""
        scope = StepValues(step, self._names)
        matches = self.matches(step, scope)
        if matches is False:
            return _PASSED
        if matches is not True:
            return matches
        reason = self._reason.fill(scope) if self._reason else self._plain_reason(step)
        verdict = Verdict.failed(reason)
        if self._when is not None:
            verdict = scope.verdict("failed", reason, self._when.expression)
        return verdict._replace(escalates=self.outcome == "escalate")

    def _plain_reason(self, step: Step) -> str:
        fate = "needs approval" if self.outcome == "escalate" else "is denied"
        when = f" when {self._when.expression.source}" if self._when else ""
        return f"{step.tool} {fate}{self.about(step)}{when}."

    def about(self, step: Step) -> str:
        """The resources and paths of a call that the rule looks at, as words."""
        paths = self._names.setting.path_args.get(step.tool, ()) if self.entry.paths else ()
        names = [name for name in (*self.entry.resources, *paths) if name in step.args]
        return "".join(f" for {name} {quote(step.args[name])}" for name in names)

    def reads(self, step: Step) -> Any:
        return self.about(step), self._when and self._when.reads(step)


def _given(args: Mapping[str, Any], name: str, kind: Any) -> list[Any]:
    if name not in args:
        raise ValueError(f"args has no {quote(name)}")
    values = args[name] if isinstance(args[name], list) else [args[name]]
    if not values or not all(isinstance(v, kind) and not isinstance(v, bool) for v in values):
        raise ValueError(f"args.{name} is {quote(args[name])}, which names nothing")
    return values


class Grants:
    """The allow rules together: what none of them allows is denied."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._allows = [rule for rule in rules if rule.outcome == "allow"]
        self._escalations = [r for r in rules if r.outcome == "escalate" and not r.entry.when]
        self.rules = (*self._allows, *self._escalations)
        self.of = lru_cache(1024)(self._of)

    def _of(self, tool: str) -> list[Rule]:
        """The rules that can let a tool in. If no allow rule names it, a plain escalation can."""
        allows = [rule for rule in self._allows if rule.covers(tool)]
        return allows or [rule for rule in self._escalations if rule.covers(tool)]

    def __call__(self, step: Step) -> Verdict:
        rules, doubt = self.of(step.tool), None
        for rule in rules:
            matches = rule.matches(step)
            if matches is True:
                return Verdict("passed", rule.name)
            if matches is not False and doubt is None:
                doubt = matches
        return Verdict.failed(self._refusal(step, rules)) if doubt is None else doubt

    def _refusal(self, step: Step, rules: list[Rule]) -> str:
        mine = [rule for rule in rules if rule.admits(step.role)]
        if not mine:
            who = f"the role {quote(step.role)}" if step.role else "a session with no role"
            return f"No rule allows {quote(step.tool)}{f' for {who}' if rules else ''}."
        entry = mine[0].entry
        if entry.expires and step.time >= entry.expires:
            return f"The grant of {step.tool} expired on {entry.expires:%Y-%m-%d at %H:%M %Z}."
        if entry.environments and not among(
            step.facts.get("environment") or "", entry.environments
        ):
            return f"{step.tool} is allowed only in {' or '.join(entry.environments)}."
        when = f" unless {' '.join(entry.when.split())}" if entry.when else ""
        return f"No rule allows {step.tool}{mine[0].about(step)}{when}."

    def reads(self, step: Step) -> Any:
        return [rule.reads(step) for rule in self.of(step.tool) if rule.admits(step.role)]


def policy_guards(rules: Sequence[Rule]) -> Iterator[Guard]:
    """A guard for each deny and escalate rule, and one named `policy` for the allow rules."""
    for rule in rules:
        if rule.outcome != "allow":
            yield Guard(rule.name, rule, Stage.POLICY, rule.entry.tools)
    yield Guard("policy", Grants(rules), Stage.GRANT)
