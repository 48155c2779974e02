"""Finds misspelt tools and arguments. A rule that names one would quietly never apply."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from tracekit.errors import GuardsError
from tracekit.gate.config import Config
from tracekit.gate.guard import is_pattern
from tracekit.gate.site import NamesUsed, Place, warn_at
from tracekit.verifiers.earlier import among
from tracekit.verifiers.phrases import did_you_mean, is_slip


class NameCheck:
    """Holds the names that a guards file uses against those that are known to exist.

    Against what the file itself declares, any unknown name is refused. Signatures and traces may
    show just some of the tools, or older ones, so against them only a likely slip is.
    """

    def __init__(
        self, config: Config, uses: Sequence[NamesUsed], where: Callable[[Place], str]
    ) -> None:
        self._config, self._uses, self._where = config, uses, where
        self._granted: list[tuple[Place, str]] = []
        self._restricted: list[tuple[Place, str]] = [
            (("limits", "calls", name), name) for name in config.limits.calls
        ]
        for at, rule in enumerate(config.policy or ()):
            named = [(("policy", at, rule.outcome, n), name) for n, name in enumerate(rule.tools)]
            (self._granted if rule.allow else self._restricted).extend(named)
        for at, entry in enumerate(config.verifiers):
            tools = enumerate(entry.tools or ())
            self._restricted += [(("verifiers", at, "tools", n), name) for n, name in tools]
        self._looked_up = [(use.place, name) for use in uses for name in use.looks_up]

    def check(self) -> None:
        """Hold the file against itself."""
        declared = self._config.tools
        self._refuse_slips(self._granted, declared)
        known = {*declared, *(name for _, name in self._granted if not is_pattern(name))}
        self._refuse_slips([*self._restricted, *self._looked_up], known)
        for place, name in self._restricted if declared else ():
            if not is_pattern(name) and name not in known:
                raise self._no_tool(place, name, known)
        granted = [name for _, name in self._granted if name != "*"]
        for place, name in self._restricted:
            if "(" in name:
                remedy = "Name the tool alone, and put a condition on its arguments under `when`."
                warn_at(self._where(place), f'"{name}" is read as the name of a tool. {remedy}')
            elif declared and not _overlaps(name, [*known, *granted]):
                doubt = f'"{name}" matches no tool under `tools`.{did_you_mean(name, known)}'
                warn_at(self._where(place), f"{doubt} If it is for other tools, list one of them.")
        schemas = {name: tool.input_schema for name, tool in declared.items()}
        self._check_arguments(schemas, slips_only=False)

    def check_against(self, parameters: Mapping[str, Any]) -> None:
        """Hold the file against tools as their signatures or a trace define them."""
        named = [*self._granted, *self._restricted, *self._looked_up]
        declared = self._config.tools
        self._refuse_slips([(p, name) for p, name in named if name not in declared], parameters)
        self._check_arguments(parameters, slips_only=True)
        listed = {*declared, *(name for _, name in named)}
        unlisted = [tool for tool in parameters if tool not in listed]
        for place, name in self._restricted:
            if not any(among(tool, [name]) for tool in parameters):
                for tool in (tool for tool in unlisted if _nearly_names(name, tool)):
                    doubt = f'"{name}" does not match the tool "{tool}".'
                    remedy = f'Correct it, or list "{tool}" under `tools` if it is another.'
                    warn_at(self._where(place), f"{doubt} {remedy}")

    def _refuse_slips(self, named: list[tuple[Place, str]], known: Collection[str]) -> None:
        for place, name in named:
            if name not in known and not is_pattern(name) and is_slip(name, known):
                raise self._no_tool(place, name, known)

    def _no_tool(self, place: Place, name: str, known: Collection[str]) -> GuardsError:
        hint = f"{did_you_mean(name, known)} If it is a tool, list it under `tools`."
        return GuardsError(f'{self._where(place)}: There is no tool "{name}".{hint}')

    def _check_arguments(self, schemas: Mapping[str, Any], *, slips_only: bool) -> None:
        for use in (use for use in self._uses if use.arguments):
            patterns = use.tools or ("*",)
            candidates = schemas if any(map(is_pattern, patterns)) else patterns
            tools = [tool for tool in candidates if tool in schemas and among(tool, patterns)]
            unseen = any(not is_pattern(name) and name not in schemas for name in patterns)
            fields = [_fields(schemas[tool]) for tool in tools]
            if unseen or not tools or None in fields:
                continue
            known = {name for each in fields for name in each or ()}
            lenient = slips_only or use.shared or any(map(is_pattern, patterns))
            for name in use.arguments:
                if name not in known and (not lenient or is_slip(name, known)):
                    who = f"{tools[0]} has no" if len(tools) == 1 else "None of its tools has an"
                    cause = f'{who} argument "{name}".{did_you_mean(name, known)}'
                    raise GuardsError(f"{self._where(use.place)}: {cause}")


def _overlaps(pattern: str, others: Sequence[str]) -> bool:
    return pattern == "*" or any(among(o, [pattern]) or among(pattern, [o]) for o in others)


def _nearly_names(name: str, tool: str) -> bool:
    """Whether a name or a pattern that does not match a tool would, but for a slip."""
    if not is_pattern(name):
        return tool in name.split() or is_slip(name, [tool])
    fixed = max(re.split(r"[*?]|\[.*?\]", name), key=len)
    sizes = range(len(fixed) - 1, len(fixed) + 2)
    pieces = {tool[start : start + size] for start in range(len(tool)) for size in sizes}
    return fixed not in tool and is_slip(fixed, pieces) and len(fixed) > 4


def _fields(schema: Any) -> Collection[str] | None:
    """The arguments that a schema names, or None if it provides for others too."""
    if not isinstance(schema, dict) or not isinstance(schema.get("properties"), dict):
        return None
    others = ("additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref", "if")
    if any(schema.get(key) for key in others):
        return None
    return {*schema["properties"], *schema.get("required", ())}
