"""How the written file stands to the existing guards, and what it says of the tools."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from tracekit.adversarial.reading.effects import EFFECT_OF_TEXT, Effects
from tracekit.errors import TracekitError
from tracekit.gate import Gate, load_gate
from tracekit.gate.guard import is_pattern


class Base:
    """The guards that the rules in `out` add to, which can be none."""

    def __init__(self, guards: str | os.PathLike[str] | None, out: Path) -> None:
        self.source = None if guards is None else os.fspath(guards)
        self.gate: Gate | None = None if guards is None else load_gate(guards)
        self.extends: dict[str, str] = {}
        self.verifiers: list[dict[str, Any]] = []
        if self.gate is not None:
            self._include(self.gate, str(self.source), out.resolve())

    def _include(self, gate: Gate, source: str, out: Path) -> None:
        if any((gate.folder / name).resolve() == out for name in gate.files):
            raise TracekitError(f"{out.name} is one of the existing guards. Choose another --out.")
        file, _, function = source.rpartition(":")
        if source.startswith("exec:"):
            return
        if file.endswith(".py"):
            relative = Path(os.path.relpath(Path(file).resolve(), out.parent)).as_posix()
            self.verifiers = [{"python": f"{relative}:{function}"}]
        elif gate.folder.resolve() == out.parent and source.endswith((".yaml", ".yml")):
            self.extends = {"extends": Path(source).name}

    @property
    def included(self) -> bool:
        return bool(self.extends or self.verifiers)

    @property
    def names(self) -> set[str]:
        """The names of its rules and values, which new ones must not take."""
        if self.gate is None:
            return set()
        config = self.gate.config
        entries = [*(config.policy or ()), *config.verifiers]
        return {*self.gate.guard_names, *config.let, *(n for each in entries for n in each.let)}

    def frame(
        self, tools: Iterable[str], effects: Effects, unfit: Collection[str]
    ) -> dict[str, Any]:
        """The keys before the rules. A listed tool is held to its schema, unless it is `unfit`."""
        declared = self.gate.config.tools if self.gate and self.extends else {}
        if self.extends and not declared:
            return dict(self.extends)  # listing some tools would make its own names misspelt
        listed = {}
        for tool in (tool for tool in tools if not is_pattern(tool)):
            settings = tool_settings(tool, effects)
            if tool in unfit:
                settings["schema"] = {}
            if tool not in declared:
                listed[tool] = settings
            elif "refusals" in settings and not declared[tool].refusals:
                listed[tool] = {"refusals": settings["refusals"]}
        return {**self.extends, **({"tools": listed} if listed else {})}


def tool_settings(tool: str, effects: Effects) -> dict[str, Any]:
    """What the sessions show of a tool, as its entry under `tools`."""
    settings: dict[str, Any] = {"effect": effects.of(tool)}
    if effects.is_read_by_use(tool):
        settings["retry"] = {"max_attempts": 1}  # were the guess wrong, a retry would act twice
    places = effects.kinds.known.get(tool, {}).items()
    run = {n: k for n, k in places if k in EFFECT_OF_TEXT and not n.startswith("result.")}
    if run:
        settings["kinds"] = dict(sorted(run.items()))
    if refusals := effects.refusals.declared.get(tool):
        settings["refusals"] = list(refusals)
    return settings
