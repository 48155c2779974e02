"""Turns the text of a guards file into a gate."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tracekit.errors import GuardsError
from tracekit.gate.config import Config, PolicyRule, VerifierEntry
from tracekit.gate.core import Gate, Origin
from tracekit.gate.document import YamlDocument
from tracekit.gate.examples import checked_examples
from tracekit.gate.guard import Guard, Stage, is_pattern
from tracekit.gate.limits import limit_guards
from tracekit.gate.mistakes import validate
from tracekit.gate.policy import Rule, policy_guards
from tracekit.gate.site import Site, read_text
from tracekit.gate.slips import correct_slips
from tracekit.gate.spelling import NameCheck
from tracekit.verifiers.cel.helpers import Setting
from tracekit.verifiers.cel.scope import Names
from tracekit.verifiers.function import FunctionCheck, Marks
from tracekit.verifiers.plain import PlainCheck
from tracekit.verifiers.rule import Condition
from tracekit.verifiers.schema import Schema, fits_definition

_RESERVED = ("policy", "schema", "arguments")


def build_gate(text: str, name: str, folder: Path, allow_code: bool) -> Gate:
    read: dict[Path, str] = {}
    document = _with_bases(YamlDocument(text, name), folder, read)
    config = validate(document)
    setting = Setting(
        frozenset(name for name, tool in config.tools.items() if tool.untrusted),
        {name: tool.paths for name, tool in config.tools.items()},
        config.workspace,
        effects={name: tool.effect for name, tool in config.tools.items()},
        kinds={name: tool.kinds for name, tool in config.tools.items()},
    )
    site = Site(document.where, folder, config.limits, Names(setting), read, [], allow_code)
    site = site.with_names(config.let)
    config = _with_names(config, site)
    rules = list(_rules(config, site))
    guards = [*limit_guards(config.limits), *_schemas(config, site)]
    guards += policy_guards(rules) if config.policy is not None else ()
    for at, entry in enumerate(config.verifiers):
        with site.at("verifiers", at) as here:
            guards.append(_verifier(entry, here))
    spelling = NameCheck(config, site.uses, document.where)
    spelling.check()
    examples = tuple(checked_examples(config, rules, guards, site))
    others = {os.path.relpath(path, folder): content for path, content in site.files.items()}
    remake = build_gate, (text, name, folder, allow_code)
    origin = Origin(name, folder, {Path(name).name: text, **others}, remake, examples)
    return Gate(config, guards, origin, rules=rules, spelling=spelling)


def _with_bases(document: YamlDocument, folder: Path, read: dict[Path, str]) -> YamlDocument:
    correct_slips(document)
    name = document.data.get("extends")
    if isinstance(name, str):
        where, path = document.where(("extends",)), folder / name
        # One folder, so that the files which either of them names are found in the same place.
        if path.name != name or path.suffix not in (".yaml", ".yml") or not path.is_file():
            raise GuardsError(f'{where}: There is no YAML file "{name}" in the same folder.')
        if path in read:
            raise GuardsError(f"{where}: {name} comes to extend itself.")
        read[path] = read_text(path)
        base = YamlDocument(read[path], str(Path(document.name).with_name(name)))
        document.extend(_with_bases(base, folder, read))
    return document


def _with_names(config: Config, site: Site) -> Config:
    """The same guards, where every rule and verifier has a name of its own."""
    sections: dict[str, Sequence[Any]] = {
        "policy": config.policy or (),
        "verifiers": config.verifiers,
    }
    taken = Counter(_RESERVED)
    for section, entries in sections.items():
        for at, entry in enumerate(entries):
            with site.at(section, at, "name"):
                if entry.name in taken or entry.name.startswith("limits."):
                    raise GuardsError(f'The name "{entry.name}" is taken. Choose another.')
            taken.update([entry.name] if entry.name else [])
    named = {
        section: tuple(e.model_copy(update={"name": e.name or _name(e, taken)}) for e in entries)
        for section, entries in sections.items()
        if entries
    }
    return config.model_copy(update=named)


def _name(entry: PolicyRule | VerifierEntry, taken: Counter[str]) -> str:
    """A name from what the entry does, which stays the same when other entries come and go."""
    what = entry.outcome if isinstance(entry, PolicyRule) else entry.kind
    stem = f"{what}-{(entry.tools or '*')[0].replace('*', 'all')}"
    if what == "python":
        stem = entry.options.rpartition(":")[2]  # type: ignore[union-attr]
    name = stem
    while name in taken:
        taken[stem] += 1
        name = f"{stem}-{taken[stem]}"
    taken[name] += 1
    return name


def _rules(config: Config, site: Site) -> Iterator[Rule]:
    for at, entry in enumerate(config.policy or ()):
        with site.at("policy", at) as here:
            rule = Rule(entry, config.tools, here)
            covered = (tool for name, tool in config.tools.items() if rule.covers(name))
            if entry.capabilities and not any(t.capabilities for t in config.tools.values()):
                raise GuardsError(
                    "No tool has `capabilities` under `tools`, so this never applies."
                )
            blind = [t for t in entry.tools if not is_pattern(t) and not _paths(config, t)]
            if entry.paths and (blind or not any(tool.paths for tool in covered)):
                whose = blind[0] if blind else "its tools"
                raise GuardsError(f"Say under `tools` which arguments of {whose} are `paths`.")
            yield rule


def _paths(config: Config, tool: str) -> tuple[str, ...]:
    return config.tools[tool].paths if tool in config.tools else ()


def _schemas(config: Config, site: Site) -> Iterator[Guard]:
    """Each listed tool is held to its `schema`, or else to its own definition."""
    for name, tool in config.tools.items():
        with site.at("tools", name) as here:
            if is_pattern(name):
                raise GuardsError("Tools are listed by their full names, not by patterns.")
            here._replace(tools=(name,), place=(*here.place, "paths")).note(tool.paths)
            if tool.input_schema is None:
                yield Guard("schema", fits_definition, Stage.SCHEMA, (name,))
            elif tool.input_schema:
                with here.at("schema"):
                    yield Guard("schema", Schema(tool.input_schema), Stage.SCHEMA, (name,))


def _verifier(entry: VerifierEntry, site: Site) -> Guard:
    kind = entry.kinds[entry.kind]
    site = site._replace(tools=entry.tools).with_names(entry.let).with_reason(entry.reason)
    with site.at(entry.kind) as here:
        if kind.stage >= Stage.CODE:
            here.require_code()
        check = kind.build(entry.options, here)
    if isinstance(check, FunctionCheck) and (entry.passed, entry.denies_by) != (None, None):
        check = FunctionCheck(_plain(check, entry, site), site.limits.guard_timeout_s)
    marks = getattr(check, "marks", Marks(""))
    steps = entry.steps or marks.steps or kind.steps
    if entry.tools and not (entry.steps or marks.steps):
        steps = tuple(each for each in steps if each != "answer")
    if entry.tools and not {"call", "result"} & {*steps}:
        raise GuardsError(
            f"{'A write to memory' if 'memory' in steps else 'An answer'} has no tool. "
            "Leave `tools` out, or say which `steps` are meant."
        )
    with site.at("when") as here:
        when = None if entry.when is None else here.condition(entry.when)
    reason = None if isinstance(check, Condition) else site.reason  # a condition fills in its own
    tools = entry.tools or marks.tools
    return Guard(entry.name, check, kind.stage, tools, steps, when, reason, entry.escalate)


def _plain(check: FunctionCheck, entry: VerifierEntry, site: Site) -> PlainCheck:
    given = entry.passed or ()
    passed = {}
    for key, source in given.items() if isinstance(given, dict) else enumerate(given):
        with site.at("pass", key) as here:
            passed[key] = here.expression(source)
    every_tool = not (entry.tools or check.marks.tools)
    return PlainCheck(
        check.function, passed, entry.denies_by or False, site.names, every_tool=every_tool
    )
