"""A rule's `examples`: calls that it must stop or pass, which are tried when the guards load."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from tracekit.errors import GuardsError
from tracekit.events.step import Step
from tracekit.events.verdict import Verdict
from tracekit.gate.config import Config, PolicyRule, VerifierEntry
from tracekit.gate.guard import Guard, Stage
from tracekit.gate.policy import Rule
from tracekit.gate.site import Site
from tracekit.verifiers.phrases import quote

_USUAL_ARGUMENTS = ("command", "cmd", "query", "sql", "path", "file_path", "url", "to")


class RuleExample(NamedTuple):
    rule: str
    is_stopped: bool
    step: Step


def checked_examples(
    config: Config, rules: list[Rule], guards: list[Guard], site: Site
) -> Iterator[RuleExample]:
    """Each example as a call. Raises `GuardsError` at one that its rule gets wrong."""
    by_name = {guard.name: guard for guard in guards}
    for at, rule in enumerate(rules):
        ask = _as_verdict(rule) if rule.outcome == "allow" else by_name[rule.name].ask
        with site.at("policy", at) as here:
            yield from _checked(rule.entry, ask, config, here)
    for at, entry in enumerate(config.verifiers):
        guard = by_name[entry.name]
        with site.at("verifiers", at) as here:
            if entry.examples and guard.stage is Stage.MODEL:
                raise GuardsError("A judge takes no examples, since each load would pay for them.")
            if entry.examples and "call" not in guard.steps:
                raise GuardsError(f"Examples are tool calls, and {entry.name} looks at no call.")
            yield from _checked(entry, guard.ask, config, here, guard.tools)


def _as_verdict(allow: Rule) -> Callable[[Step], Verdict]:
    def ask(step: Step) -> Verdict:
        matches = allow.matches(step)
        if isinstance(matches, Verdict):
            return matches
        return Verdict.passed() if matches else Verdict.failed("this rule does not allow it")

    return ask


def _checked(
    entry: PolicyRule | VerifierEntry,
    ask: Callable[[Step], Verdict],
    config: Config,
    site: Site,
    tools: tuple[str, ...] | None = None,
) -> Iterator[RuleExample]:
    if entry.examples is None:
        return
    tool = (entry.tools or tools or ("*",))[0].replace("*", "") or "tool"
    blank = Step(tool=tool)
    if isinstance(entry, PolicyRule):
        facts = {"environment": entry.environments[0]} if entry.environments else {}
        blank = blank._replace(role=entry.roles[0] if entry.roles else None, facts=facts)
    names = _argument_names(entry, tool, config, site)
    for key, examples in (("stops", entry.examples.stops), ("passes", entry.examples.passes)):
        for at, example in enumerate(examples):
            with site.at("examples", key, at):
                step, verdict = _tried(example, blank, names, ask)
                if bool(verdict) == (key == "stops"):
                    did = f"stops {quote(example)}: {verdict.reason}"
                    did = f"lets {quote(example)} through" if verdict else did
                    raise GuardsError(f"This is listed under `{key}`, but {entry.name} {did}.")
            yield RuleExample(entry.name, key == "stops", step)


def _argument_names(
    entry: PolicyRule | VerifierEntry, tool: str, config: Config, site: Site
) -> list[str]:
    """The arguments that an example which is a text alone may be the value of, likeliest first."""
    if isinstance(entry, VerifierEntry) and (own := getattr(entry.options, "arguments", ())):
        return list(own)
    settings = config.tools.get(tool)
    declared = [*settings.paths, *settings.kinds] if settings else []
    if isinstance(entry, PolicyRule) and entry.paths:
        return declared
    read = [name for use in site.uses if use.place[:2] == site.place for name in use.arguments]
    return read or declared or list(_USUAL_ARGUMENTS)


def _tried(
    example: str | Mapping[str, Any], blank: Step, names: list[str], ask: Callable[[Step], Verdict]
) -> tuple[Step, Verdict]:
    if isinstance(example, str):
        steps = [blank._replace(args=_nested(name, example)) for name in names]
    elif isinstance(example.get("args"), dict) and example.keys() <= {"tool", "args", "context"}:
        steps = [blank._replace(**example)]
    else:
        steps = [blank._replace(args=dict(example))]
    errors = []
    for step in steps:
        verdict = ask(step)
        if verdict.status != "error":
            return step, verdict
        errors.append(verdict.reason)
    raise GuardsError(
        f"This example cannot be judged: {errors[0]}. Give all that the rule reads, "
        "as in {tool: NAME, args: {...}, context: {...}}."
    )


def _nested(path: str, value: Any) -> dict[str, Any]:
    name, _, rest = path.partition(".")
    return {name: _nested(rest, value) if rest else value}
