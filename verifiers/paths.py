"""Places inside JSON values.

A path names one place, as `("items", 0, "id")` does. A pattern names all places of one kind, as
`("items", "[]", "id")` does.
"""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

Path = tuple[str | int, ...]
Pattern = tuple[str, ...]

ITEMS = "[]"
"""In a pattern, every item of a list."""
VALUES = "{}"
"""In a pattern, every value of an object whose keys are ids."""

_FIELD_NAME = re.compile(r"[^\d@]*|[a-z][a-zA-Z_ ]{2,}\d")


def places(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Every place below a value, each container before what it holds."""
    if isinstance(value, (dict, list)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, key), item
            if isinstance(item, (dict, list)):
                yield from places(item, (*path, key))


def leaf_places(value: Any) -> list[tuple[Path, Any]]:
    """Every place below a value that holds neither a list nor an object."""
    found: list[tuple[Path, Any]] = []
    if isinstance(value, (dict, list)):
        _collect(value, (), found)
    return found


def _collect(value: Any, path: Path, found: list[tuple[Path, Any]]) -> None:
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(item, (dict, list)):
            _collect(item, (*path, key), found)
        else:
            found.append(((*path, key), item))


def leaves(value: Any, *, keys: bool = False) -> Iterator[Any]:
    """The strings and numbers in a value, at any depth."""
    if type(value) is str:
        yield value
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from leaves(item, keys=keys)
    elif isinstance(value, (dict, Mapping)):
        yield from value if keys else ()
        yield from leaves(list(value.values()), keys=keys)
    elif value is not None and not isinstance(value, bool):
        yield value


def values_at(value: Any, path: str) -> list[Any]:
    """What lies at a dotted path. A list on the way stands for each of its items."""
    found = [value]
    for key in path.split("."):
        records = [each for item in found for each in (item if isinstance(item, list) else [item])]
        found = [record[key] for record in records if isinstance(record, Mapping) and key in record]
    return found


@lru_cache(maxsize=8192)
def pattern_of(path: Path) -> Pattern:
    return tuple(
        ITEMS if isinstance(key, int) else key if _FIELD_NAME.fullmatch(key) else VALUES
        for key in path
    )


def select(value: Any, pattern: Pattern) -> list[Any]:
    """The values at all places of a pattern, without nulls."""
    if len(pattern) == 1 and type(value) is dict and pattern[0] not in (ITEMS, VALUES):
        return [] if (only := value.get(pattern[0])) is None else [only]
    found = [value]
    for key in pattern:
        if key == ITEMS:
            found = [item for each in found if isinstance(each, list) for item in each]
        elif key == VALUES:
            found = [item for each in found if isinstance(each, dict) for item in each.values()]
        else:
            found = [each[key] for each in found if isinstance(each, dict) and key in each]
    return [each for each in found if each is not None]


def at(value: Any, path: Path) -> Any:
    for key in path:
        value = value[key]
    return value


def replaced(value: Any, path: Path, new: Any) -> Any:
    """A copy with `new` at one place. It shares all that did not change."""
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = replaced(value[path[0]], path[1:], new) if path[1:] else new
    return copy


def without(value: Any, path: Path) -> Any:
    """A copy that lacks one place."""
    parent = at(value, path[:-1]).copy()
    del parent[path[-1]]
    return replaced(value, path[:-1], parent)


@lru_cache(maxsize=8192)
def name_of(path: Path) -> str:
    """The nearest field name: `item_ids` for `("item_ids", 2)`."""
    return next((key for key in reversed(pattern_of(path)) if key not in (ITEMS, VALUES)), "")


@lru_cache(maxsize=8192)
def dotted(path: Path) -> str:
    """A place as a guards file names it: `items.id` for `("items", 0, "id")`."""
    return ".".join(key for key in pattern_of(path) if key not in (ITEMS, VALUES))


@lru_cache(maxsize=8192)
def spell(path: Path) -> str:
    """A path or a pattern as people write it: `items[0].id`, `items[].id`, `variants.*.id`."""
    parts = (
        f"[{key}]" if isinstance(key, int) else {ITEMS: "[]", VALUES: ".*"}.get(key, f".{key}")
        for key in path
    )
    return "".join(parts).removeprefix(".")
