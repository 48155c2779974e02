"""Keeps a rule from taking a value that could not be recorded for one that is absent or different.

Such a value is stored as an object with a `$type`. To CEL that is a map like any other, which has
none of the fields that a rule asks for and equals nothing.
"""

import re
from typing import Any

from tracekit.events.encoding import is_unreadable, unreadable_in
from tracekit.verifiers.cel.operations import Unevaluable
from tracekit.verifiers.cel.values import Wanted

_NUMBERS = ("float", "int")
"""NaN and huge integers are known exactly, and no comparison with them holds by mistake."""


def refuse_unreadable(value: Any, wanted: Wanted, path: str, source: str) -> None:
    """Raise if the parts of `value` that a rule wants lie in such a value, or hold one."""
    if wanted is None:
        found = next((each for each in unreadable_in(value) if each["$type"] not in _NUMBERS), None)
    elif type(value) is not dict:
        return
    elif "$type" in value and is_unreadable(value) and "$type" not in wanted:
        found = value
    else:
        for key, below in wanted.items():
            if type(item := value.get(key)) is dict or type(item) is list:
                refuse_unreadable(item, below, f"{path}.{key}", source)
        return
    if found is not None and not (wanted is None and _only_asks_if_given(path, source)):
        raise Unevaluable(f"{path} holds a value of type {found['$type']}, which rules cannot read")


def _only_asks_if_given(path: str, source: str) -> bool:
    name = re.escape(path)
    rest, asked = re.subn(rf"has\(\s*{name}\s*\)|{name}\s*[!=]=\s*null", "", source)
    return bool(asked) and not re.search(rf"{name}\b", rest)
