"""Reads the YAML of a guards file, and knows the line of every value in it."""

import re
from typing import Any

import yaml

from tracekit.errors import GuardsError
from tracekit.gate.site import MAX_FILE_BYTES, Place

MAX_VALUES = 100_000
"""Values in a file once its aliases are spelt out."""

MAX_DEPTH = 64

_TAG = "tag:yaml.org,2002:"
_NOT_DECIMAL = re.compile(r"^0\d|:")
"""YAML would read the zip code 02134 as octal, and 12:30 as 750."""
_CEL_HINT = " Put the text in quotes if it starts with ! or a quote, or holds ': ' or ' #'."


class YamlDocument:
    """A YAML mapping. A key given twice is an error, and dates, `yes` and `no` stay text."""

    def __init__(self, text: str, name: str) -> None:
        self.name = name
        self._lines: dict[Place, str] = {}
        self.quoted: set[Place] = set()
        """The places of this file's own texts that stand in quotes."""
        self._values = self._characters = 0
        try:
            if len(text) > MAX_FILE_BYTES:
                raise GuardsError(f"{name} is larger than 1 MiB, the limit for guards.")
            self._loader = _Loader(text)
            root = self._loader.get_single_node()
            data = None if root is None else self._value(root, ())
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            cause = " ".join(filter(None, (error.context, error.problem)))
            line = mark.line + 1 if mark else 1
            raise GuardsError(f"{name}:{line}: This is not valid YAML: {cause}.") from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise GuardsError(f"{name}:{line}: This is not valid YAML: {error.reason}.") from None
        if not isinstance(data, dict):
            # An empty file is more often a failed copy than a wish to allow everything.
            raise GuardsError(f"{name}:1: A guards file holds keys, at the least `version: 1`.")
        self.data: dict[str, Any] = data

    def where(self, place: Place) -> str:
        """`name:line` of the value at a place, or of the nearest one above it."""
        if place not in self._lines and place[2:3] == ("let",) and place[2:] in self._lines:
            place = place[2:]  # a name from the file's own `let`
        while place not in self._lines:
            place = place[:-1]
        return self._lines[place]

    def extend(self, base: "YamlDocument") -> None:
        """Take in another file. Its lists come before this one's, and its keys give way."""
        self._merge(self.data, base.data, (), base)

    def _merge(self, own: dict[str, Any], other: Any, place: Place, base: "YamlDocument") -> None:
        for key, value in other.items():
            here = (*place, key)
            joins = not place and isinstance(value, list) and isinstance(own.get(key), list)
            if joins:
                moved = {p: self._lines.pop(p) for p in list(self._lines) if p[:-1][:1] == here}
                for (_, at, *rest), line in moved.items():
                    self._lines[(key, int(at) + len(value), *rest)] = line
                own[key] = value + own[key]
            elif isinstance(value, dict) and isinstance(own.get(key), dict) and key != "schema":
                self._merge(own[key], value, here, base)
                own[key] = value | own[key]  # the base's `let` names must be defined before ours
            if joins or key not in own:
                own.setdefault(key, value)
                self._lines |= {p: at for p, at in base._lines.items() if p[: len(here)] == here}

    def _line(self, node: yaml.Node) -> str:
        return f"{self.name}:{node.start_mark.line + 1}"

    def _refuse(self, node: yaml.Node, cause: str) -> GuardsError:
        return GuardsError(f"{self._line(node)}: {cause}")

    def _value(self, node: yaml.Node, place: Place) -> Any:
        self._lines.setdefault(place, self._line(node))
        self._count(node, len(place))
        if not node.tag.startswith(_TAG):
            raise self._refuse(node, f"YAML takes {node.tag} for a tag.{_CEL_HINT}")
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, (*place, at)) for at, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place, len(place))
        if getattr(node, "style", None):
            self.quoted.add(place)
        kind = node.tag.removeprefix(_TAG)
        number = kind in ("int", "float") and not _NOT_DECIMAL.search(node.value)
        flag = kind == "bool" and node.value.lower() in ("true", "false")
        if number or flag or kind == "null":
            try:
                return self._loader.construct_object(node)
            except (ValueError, IndexError):
                raise self._refuse(node, "This is not a number that can be read.") from None
        return node.value

    def _count(self, node: yaml.Node, depth: int) -> None:
        self._values += 1
        self._characters += len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        if self._values > MAX_VALUES or self._characters > 4 * MAX_FILE_BYTES:
            limit = f"{MAX_VALUES:,} values or 4 MiB"
            raise self._refuse(node, f"With its aliases spelt out, the file is past {limit}.")
        if depth > MAX_DEPTH:
            raise self._refuse(node, f"This is nested more than {MAX_DEPTH} deep.")

    def _mapping(self, node: yaml.Node, place: Place, depth: int) -> dict[str, Any]:
        if not isinstance(node, yaml.MappingNode):
            raise self._refuse(node, "Only a mapping can be merged with <<.")
        self._count(node, depth)
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        lines: dict[str, int] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._refuse(key, f"A key must be a plain name.{_CEL_HINT}")
            if key.value in lines:
                cause = f'"{key.value}" is given twice. It is on line {lines[key.value]} too.'
                raise self._refuse(key, cause)
            lines[key.value] = key.start_mark.line + 1
            if key.tag == _TAG + "merge":
                for base in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    merged = self._mapping(base, place, depth + 1) | merged
            else:
                self._lines[(*place, key.value)] = self._line(key)
                own[key.value] = self._value(value, (*place, key.value))
        return merged | own


class _Loader(yaml.SafeLoader):
    def fetch_more_tokens(self) -> None:
        if self.flow_level + len(self.indents) > MAX_DEPTH:
            problem = f"it is nested more than {MAX_DEPTH} deep"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.get_mark())
        super().fetch_more_tokens()

    def compose_scalar_node(self, anchor: Any) -> Any:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        if event.tag == "!":  # YAML would drop the ! of `! context.trusted` and reverse the rule
            problem = "a condition that starts with ! needs quotes"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
        return super().compose_scalar_node(anchor)
