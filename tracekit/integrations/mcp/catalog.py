"""The server's tools: what is on record, what has changed, and what the client is shown."""

import hashlib
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from tracekit.events.chat import without_blanks
from tracekit.events.encoding import as_text, snapshot
from tracekit.harness.door import Door
from tracekit.text import one_line

Json = dict[str, Any]

_PINNED = ("title", "description", "inputSchema", "outputSchema", "annotations")
_log = logging.getLogger("tracekit.mcp")


@dataclass(eq=False)
class ToolVersion:
    """One version of a tool."""

    listed: Json
    seq: int
    """Where its definition is on record."""
    change: str | None
    """How it differs from the accepted version, if it does."""


class ToolCatalog:
    """The version of a tool that a store sees first is accepted, and any other is a change."""

    def __init__(self, door: Door, target: Sequence[str], accept_changes: bool) -> None:
        self.tools: dict[str, ToolVersion] = {}
        self._door = door
        self._target = list(target)
        self._accept_changes = accept_changes

    def take(self, listed: Any) -> list[Json]:
        """Record a page of tools, and give those that the client may see."""
        named: dict[str, Json] = {}
        for tool in listed if isinstance(listed, list) else ():
            if isinstance(tool, dict) and isinstance(tool.get("name"), str):
                named.setdefault(tool["name"], tool)
        for name, tool in named.items():
            if name not in self.tools or self.tools[name].listed != tool:
                self.tools[name] = self._record(tool)
        return [self._shown(tool) for name, tool in named.items() if self._door.may_allow(name)]

    def accept(self, tool: ToolVersion) -> None:
        self._pin(tool.listed)
        tool.change = None

    def _record(self, listed: Json) -> ToolVersion:
        path = self._pin_path(listed["name"])
        if not path.exists():
            self._pin(listed)
        change = _describe_change(listed, orjson.loads(path.read_bytes()))
        seq = self._door.define(listed, changed=change is not None)
        if change is None:
            return ToolVersion(listed, seq, None)
        change += f" (in full: {self._door.id}:{seq})"
        _log.warning(change)
        tool = ToolVersion(listed, seq, change)
        if self._accept_changes:
            self.accept(tool)
        return tool

    def _shown(self, listed: Json) -> Json:
        """Clients skip their own prompts because of these hints, so the guards give them."""
        settings = self._door.settings(listed["name"])
        if settings is None or not self._door.enforcing:
            return listed
        claimed = listed.get("annotations")
        hints = {
            "title": claimed.get("title") if isinstance(claimed, dict) else None,
            "readOnlyHint": settings.effect == "read",
            "destructiveHint": settings.effect != "read",
            "idempotentHint": settings.repeatable,
        }
        return {**listed, "annotations": without_blanks(hints)}

    def _pin_path(self, name: str) -> Path:
        key = hashlib.sha256(ascii([self._target, name]).encode()).hexdigest()
        return self._door.store.side_path("mcp") / f"{key}.json"

    def _pin(self, listed: Json) -> None:
        path = self._pin_path(listed["name"])
        draft = path.with_suffix(f".{os.getpid()}")
        draft.write_bytes(orjson.dumps(snapshot(listed)))
        draft.replace(path)


def _describe_change(listed: Json, accepted: Json) -> str | None:
    now = snapshot(listed)
    parts = [part for part in _PINNED if now.get(part) != accepted.get(part)]
    if not parts:
        return None
    details = "; ".join(f"{part} is now {one_line(as_text(now.get(part)), 300)}" for part in parts)
    return f"The server has changed the definition of {one_line(listed['name'])}: {details}"
