"""Guards as sessions recorded them, and gates made of text that runs nothing."""

import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from tracekit.errors import GuardsError
from tracekit.events.record import Record
from tracekit.events.trace import Trace
from tracekit.gate import Gate, gate_from_text
from tracekit.store import Store
from tracekit.text import one_line

_YAML_NAME = re.compile(r"\w[\w .-]{0,100}\.ya?ml", re.ASCII)


class Guards(NamedTuple):
    """A guards file, and the others that it extends."""

    name: str
    text: str
    bases: Mapping[str, str] = {}

    @classmethod
    def of(cls, files: Mapping[str, str]) -> "Guards | None":
        """None for guards that are Python functions."""
        name = next(iter(files), "")
        if not name.endswith((".yaml", ".yml")):
            return None
        return cls(name, files[name], {k: v for k, v in files.items() if k != name})

    @property
    def file_name(self) -> str:
        """A plain name to save it under, whatever a trace called it."""
        name = self.name.replace("\\", "/").rpartition("/")[2]
        return name if _YAML_NAME.fullmatch(name) else "guards.yaml"

    def gate(self) -> Gate:
        """It runs no code or judge, and `extends` finds nothing but the recorded bases."""
        with tempfile.TemporaryDirectory(prefix="tracekit-") as folder:
            for name, text in self.bases.items():
                if _YAML_NAME.fullmatch(name):
                    Path(folder, name).write_text(text, encoding="utf-8")
            return gate_from_text(self.text, name=self.name, folder=folder, allow_code=False)


class GuardsVersion(NamedTuple):
    """One version of the guards, with its newest session and the name of its oldest."""

    digest: str
    session_id: str
    name: str

    @property
    def label(self) -> str:
        """It stays the same while agents write, so that a choice made by it holds."""
        return f"Guards {self.digest[:8]}, recorded by {one_line(self.name, 40)}"


def recorded_versions(store: Store) -> list[GuardsVersion]:
    """Those most recently used first."""
    query = """
        SELECT guards AS digest, arg_max(session_id, time) AS session_id,
            arg_min(name, time) AS name
        FROM (SELECT session_id, guards, time FROM events WHERE kind = 'guards' AND NOT erased)
        JOIN (SELECT session_id, name FROM events WHERE kind = 'session_start') USING (session_id)
        GROUP BY guards ORDER BY max(time) DESC LIMIT 20
    """
    return [GuardsVersion(**row) for row in store.sql(query).to_pylist()]


def guards_of(trace: Trace, digest: str | None = None) -> Guards | None:
    """The session's newest guards file, or the one with this digest."""
    events = [r for r in trace.records if r.kind == "guards" and digest in (None, r.guards)]
    return Guards.of(events[-1].files) if events else None


def limits_at(trace: Trace, place: Record) -> dict[str, float]:
    """The budgets in force at an event. It is empty where the guards' text does not tell."""
    guards = guards_of(trace._replace(records=trace.records[: place.seq + 1]))
    if guards is None:
        return {}
    try:
        limits = guards.gate().config.limits
    except GuardsError:
        return {}
    budgets = ("steps", "tokens", "cost_usd", "timeout_s")
    return limits.model_dump(include={*budgets}, exclude_none=True)
