"""Patterns and values, written in the rule language of a guards file."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any

from tracekit.adversarial.reading.scene import Source
from tracekit.verifiers.paths import ITEMS, VALUES, Pattern

_PLAIN = re.compile(r"(?!(in|true|false|null)$)[A-Za-z_][A-Za-z0-9_]*")

Body = Callable[[list[str]], str]
"""Writes a condition, given the expression for each level down to the value, which comes last."""


def literal(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def member(expression: str, key: str) -> str:
    return f"{expression}.{key}" if _PLAIN.fullmatch(key) else f"{expression}[{literal(key)}]"


def among(expression: str, values: Iterable[Any]) -> str:
    first, *others = values
    return (
        f"{expression} in {literal([first, *others])}"
        if others
        else (f"{expression} == {literal(first)}")
    )


def every(root: str, pattern: Pattern, body: Body, name: str = "value") -> str:
    """A condition on all places of a pattern."""
    return _quantify([root], pattern, body, "all", name)


def some(root: str, pattern: Pattern, body: Body, name: str = "item") -> str:
    """A condition on at least one place of a pattern."""
    return _quantify([root], pattern, body, "exists", name)


def some_result(source: Source, body: Body, name: str = "item") -> str:
    """A condition on at least one place in the earlier results of a tool."""
    call = "call" if name == "item" else f"{name}_call"
    inner = some(f"{call}.result", source.pattern, body, name)
    return f"calls({literal(source.tool)}).exists({call}, {call}.ok && {inner})"


def succeeded(tools: str | tuple[str, ...]) -> str:
    return f"latest({literal(tools)}) != null"


def _quantify(levels: list[str], pattern: Pattern, body: Body, macro: str, name: str) -> str:
    if not pattern:
        return body(levels)
    key, rest, here = pattern[0], pattern[1:], levels[-1]
    if key not in (ITEMS, VALUES):
        return _quantify([*levels, member(here, key)], rest, body, macro, name)
    variable = name if key == ITEMS else f"{name}_key"
    item = variable if key == ITEMS else f"{here}[{variable}]"
    return (
        f"{here}.{macro}({variable}, {_quantify([*levels, item], rest, body, macro, name + '2')})"
    )
