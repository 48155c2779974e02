"""The kind of each place in the tools' arguments and results."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from tracekit.adversarial.reading.looks import kind_of_text
from tracekit.adversarial.reading.shapes import is_id, is_key, is_label, is_number
from tracekit.gate.settings import Kind
from tracekit.verifiers.paths import (
    Path,
    at,
    dotted,
    leaf_places,
    name_of,
)

__all__ = ["Kind", "Kinds", "Place", "kind_of_value"]

_RUNS_NEXT_ITEM = ("-c", "-lc", "-ic")


class Place(NamedTuple):
    """One value in a call's arguments."""

    path: Path
    value: Any
    kind: Kind


def kind_of_value(name: str, value: Any) -> Kind:
    """The kind of one value, where nothing is known of its place but the name."""
    if isinstance(value, (dict, list)):
        return "record"
    if isinstance(value, str) and (kind := kind_of_text(value)):
        return kind
    if is_id(name, value):
        return "id"
    return "amount" if is_number(value) else "choice" if is_label(name, value) else "text"


class Kinds:
    """For each tool, the kinds of its places by their dotted names.

    The places of its results start with `result`. A place that is not listed goes by its value.
    """

    def __init__(self, known: Mapping[str, Mapping[str, Kind]] | None = None) -> None:
        self.known = known or {}
        self._of_tools = {
            tool: frozenset(k for name, k in places.items() if name.partition(".")[0] != "result")
            for tool, places in self.known.items()
        }

    def of(self, tool: str, path: Path, value: Any) -> Kind:
        """The kind of a value in a tool's arguments."""
        kind = self.known.get(tool, {}).get(dotted(path))
        return kind if kind and _can_be(kind, value) else kind_of_value(name_of(path), value)

    def is_key(self, tool: str, path: Path, value: Any) -> bool:
        """Whether a value in a tool's arguments is an id that names a record."""
        return self.of(tool, path, value) == "id" and is_key(name_of(path), value)

    def of_result(self, tool: str, path: Path, value: Any) -> Kind:
        """The kind of a value in a tool's result."""
        return self.of(tool, ("result", *path), value)

    def of_tool(self, tool: str) -> frozenset[Kind]:
        """The kinds that a tool's arguments are known to have."""
        return self._of_tools.get(tool, frozenset())

    def places(
        self, tool: str, args: dict[str, Any], among: Iterable[tuple[Path, Any]] | None = None
    ) -> list[Place]:
        """The values in a call's arguments, or only those `among` them, each with its kind."""
        found = (place for place in (leaf_places(args) if among is None else among))
        places = (Place(p, v, self.of(tool, p, v)) for p, v in found if v is not None)
        return [_in_command_line(place, args) for place in places]


def _can_be(kind: Kind, value: Any) -> bool:
    """Whether a value is of a type that a place of this kind can hold."""
    if isinstance(value, str):
        return 0 < len(value) <= 80 and " " not in value if kind == "id" else kind != "amount"
    if kind == "amount":
        return is_number(value)
    return kind == "record" or (kind in ("id", "choice") and type(value) is int)


def _in_command_line(place: Place, args: dict[str, Any]) -> Place:
    """In a list such as `["bash", "-lc", "ls -l"]`, only what follows the `-c` is shell."""
    position = place.path[-1]
    if not (isinstance(position, int) and isinstance(place.value, str)):
        return place
    items = at(args, place.path[:-1])
    if len(items) < 3 or items[1] not in _RUNS_NEXT_ITEM:
        return place
    return place._replace(kind="shell" if position == 2 else "text")
