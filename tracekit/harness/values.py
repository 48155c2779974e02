"""A tool's arguments as the gate judges them, and as the tool then gets them."""

import copy
import dataclasses
import decimal
import math
import sys
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from tracekit.events.encoding import JsonWalk, snapshot

PLAIN = frozenset({str, int, float, bool, type(None)})

_FRAMEWORKS = ("agents", "pydantic_ai", "langchain", "langgraph", "mcp", "fastmcp")
_CONTEXTS = frozenset(
    {
        *("RunContextWrapper", "RunContext", "Context", "ToolRuntime", "Runtime", "RunnableConfig"),
        *("BaseStore", "BaseCallbackManager", "BaseRunManager", "InjectedToolArg"),
    }
)


def is_context_type(kind: Any) -> bool:
    """Whether a framework passes objects of this class to tools. They often hold credentials."""
    return any(
        base.__name__ in _CONTEXTS
        and base.__module__.partition(".")[0].removesuffix("_core") in _FRAMEWORKS
        for base in getattr(kind, "__mro__", ())
    )


def are_plain(arguments: Mapping[str, Any]) -> bool:
    return PLAIN.issuperset(map(type, arguments.values()))


def judged(value: Any, secrets: set[str] | None = None) -> Any:
    """A copy in JSON's types, in the form that the tool's own schema describes.

    The text of each `SecretStr` in it is added to `secrets`.
    """
    return snapshot(value, _ArgumentWalk(set() if secrets is None else secrets))


class _ArgumentWalk(JsonWalk):
    def __init__(self, secrets: set[str]) -> None:
        super().__init__()
        self._secrets = secrets

    def _other(self, value: Any, depth: int) -> Any:
        kind = type(value)
        if is_context_type(kind):
            return {"$type": kind.__qualname__}
        if isinstance(value, decimal.Decimal) and math.isfinite(number := _nearest(value)):
            return number
        if isinstance(value, deque):
            return self.plain(list(value), depth)
        if hasattr(kind, "get_secret_value"):
            secret = value.get_secret_value()
            text = secret.decode(errors="replace") if isinstance(secret, bytes) else secret
            if not isinstance(plain := self.plain(text, depth), str):
                return {"$type": kind.__qualname__}
            self._secrets.add(plain)
            return plain
        if getattr(kind, "__pydantic_root_model__", False):
            return self.plain(value.root, depth + 1)
        if (fields := getattr(kind, "__pydantic_fields__", None)) is not None:
            # Not `model_dump`: a serializer can hide, rename or change what the tool will read.
            given = [
                (_sent_as(name, field), getattr(value, name)) for name, field in fields.items()
            ]
            extra = getattr(value, "__pydantic_extra__", None) or {}
            return self._object([*given, *extra.items()], depth)
        plain = super()._other(value, depth)
        is_opaque = isinstance(plain, dict) and plain.keys() == {"$type", "repr"}
        return _as_string(value) or plain if is_opaque else plain


def _nearest(amount: decimal.Decimal) -> float:
    """The nearest float, unless that is a round number which the amount is just off."""
    number = float(amount) if amount.is_finite() else math.nan
    shown = decimal.Decimal(repr(number))
    if math.isfinite(number) and shown != amount and len(repr(number)) < 15:
        return math.nextafter(number, math.inf if amount > shown else -math.inf)
    return number


def _sent_as(name: str, field: Any) -> str:
    """A field's name in the schema, which is its first plain alias for validation."""
    alias = field.validation_alias
    for choice in getattr(alias, "choices", [alias]):
        path = getattr(choice, "path", [choice])
        if len(path) == 1 and isinstance(path[0], str):
            return path[0]
    return name


def _as_string(value: Any) -> str | None:
    """URLs, network addresses and the like, which a schema describes as strings."""
    kind = type(value)
    if kind.__module__ in ("ipaddress", "fractions", "zoneinfo") or kind is complex:
        return str(value)
    if kind.__module__ == "re" and isinstance(getattr(value, "pattern", None), str):
        return str(value.pattern)
    if "pydantic" in sys.modules and any("pydantic" in c.__module__ for c in kind.__mro__):
        return str(value) if any("__str__" in vars(c) for c in kind.__mro__[:-1]) else None
    return None


class HeldArguments:
    """The caller's own objects, with a copy of each as it was judged.

    The tool gets the caller's object, which it may mean to change, unless that has changed since.
    """

    def __init__(self, args: tuple[Any, ...], kwargs: Mapping[str, Any], shown: Iterable[Any]):
        self._args, self._kwargs = args, kwargs
        self._copies: dict[int, Any] = {}
        for value in shown:
            for each in (value, *value) if type(value) is tuple else (value,):
                with suppress(RecursionError):  # a cycle, which no guard can read
                    if (kept := _copied(each)) is not each:
                        self._copies[id(each)] = kept

    def now(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        kwargs = {name: self._as_judged(value) for name, value in self._kwargs.items()}
        return tuple(map(self._as_judged, self._args)), kwargs

    def copies(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """For the sandbox, which never has the caller's own objects."""
        kwargs = {name: self._copies.get(id(value), value) for name, value in self._kwargs.items()}
        return tuple(self._copies.get(id(value), value) for value in self._args), kwargs

    def _as_judged(self, value: Any) -> Any:
        kept = self._copies.get(id(value))
        return value if kept is None or judged(value) == judged(kept) else _copied(kept)


def _copied(value: Any) -> Any:
    """A copy of all that a guard can read. Any other object, such as a connection, is shared."""
    kind = type(value)
    if kind in PLAIN or is_context_type(kind):
        return value
    if kind in (list, tuple, set, deque):
        return kind(map(_copied, value))
    if isinstance(value, dict):
        mapping = copy.copy(value)
        for key, item in value.items():
            dict.__setitem__(mapping, key, _copied(item))
        return mapping
    if isinstance(value, list | set | bytearray) or kind.__module__ == "numpy":
        return copy.copy(value)
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind)]
    elif not (names := list(getattr(kind, "__pydantic_fields__", ()))):
        return value
    record = copy.copy(value)
    for name in filter(lambda name: hasattr(value, name), names):
        object.__setattr__(record, name, _copied(getattr(value, name)))
    return record
