"""Reads a guards file as it was meant where that is plain, and warns where it is not.

`deny: a, b` is one name to YAML, and so is a name in typographic quotes. No tool has such a name,
so the rule would never apply, and nothing would say so.
"""

import re
from typing import Any

from tracekit.gate.document import YamlDocument
from tracekit.gate.kinds import KINDS
from tracekit.gate.site import Place, warn_at
from tracekit.verifiers.phrases import quote

_BLANKS = " \t\n\xa0\u200b\ufeff"
_QUOTES = "\u201c\u201d\u201e\u2018\u2019\u201a\xab\xbb"
_COMMA = re.compile(r"[,;\uff0c\u3001](?![^\[]*\])")
"""A comma or its like, unless it stands within the brackets of a glob pattern."""
_SEVERAL = re.compile(r".*\S, +\S.*|[\w.*@-]+(,[\w.*@-]+)+")
_FREE_TEXT = ("require", "schema", "python", "program", "judge")


def correct_slips(document: YamlDocument) -> None:
    """Change the document's data in place. What is of the wrong type is left to validation."""
    data = document.data
    _clean_keys(data.get("tools"))
    _clean_keys(_mapping(data.get("limits")).get("calls"))
    for settings in _mapping(data.get("tools")).values():
        _split_names(_mapping(settings), "paths", "capabilities")
    for at, rule in _entries(data.get("policy")):
        _split_names(rule, "allow", "deny", "escalate", "capabilities")
        _correct_conditions(rule, ("policy", at), document)
    for at, entry in _entries(data.get("verifiers")):
        _split_names(entry, "tools", "steps", "denies_by")
        for kind in entry.keys() & KINDS.keys() - {*_FREE_TEXT}:
            _doubt_options(entry[kind], ("verifiers", at, kind), document)


def _correct_conditions(rule: dict[str, Any], place: Place, document: YamlDocument) -> None:
    """A role, a path or a resource can really hold a comma, as "Acme, Inc." does."""
    resources = _mapping(rule.get("resources"))
    _clean_keys(resources)
    spots = [(rule, (key,)) for key in ("roles", "environments", "paths") if key in rule]
    for owner, keys in [*spots, *((resources, ("resources", key)) for key in resources)]:
        given, here = owner[keys[-1]], (*place, *keys)
        if not isinstance(given, str | list):
            continue
        values = list(given) if isinstance(given, list) else [given]
        parts = [part for value in values for part in _parts(value)]
        unquoted = isinstance(given, str) and here not in document.quoted
        if "allow" in rule:
            values = [_cleaned(v) if str(v)[:1] in _QUOTES else v for v in values]
        if "allow" not in rule:  # to restrict under both readings is safe
            values += [part for part in parts if part not in values]
        elif unquoted and keys in (("roles",), ("environments",)) and "=" not in given:
            values = parts
        elif unquoted:
            _doubt_options(given, here, document)
        owner[keys[-1]] = given if values == [given] else values


def _doubt_options(value: Any, place: Place, document: YamlDocument) -> None:
    """An option can be a pattern or a phrase, so only its author can say what was meant."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            _doubt_options(item, (*place, key), document)
    elif isinstance(value, str) and place not in document.quoted:
        if value[:1] in _QUOTES and value[-1:] in _QUOTES:
            doubt = f"{value} is read with its typographic quotes. Write plain ones."
            warn_at(document.where(place), doubt)
        elif isinstance(place[-1], str) and _SEVERAL.fullmatch(value):
            remedy = f"Write [{value}] for a list, or put it in quotes."
            warn_at(document.where(place), f"{quote(value)} is read as one value. {remedy}")


def _split_names(owner: dict[str, Any], *keys: str) -> None:
    """For names, none of which holds a comma, a bar or a quote."""
    for key in keys:
        if isinstance(given := owner.get(key), str | list):
            items = given if isinstance(given, list) else [given]
            spelt = (item.replace("|", ",") if isinstance(item, str) else item for item in items)
            names = [part for item in spelt for part in _parts(item)]
            owner[key] = given if names == items else names


def _parts(value: Any) -> list[Any]:
    if not isinstance(value, str):
        return [value]
    return [part for part in map(_cleaned, _COMMA.split(value)) if part] or [value]


def _cleaned(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = value.strip(_BLANKS)
    signs = _QUOTES + "`\"'"
    inner = text.strip(signs)
    # Splitting “a, b” leaves one typographic quote on each name.
    wrapped = (text[:1] in signs and text[-1:] in signs) or text.strip(_QUOTES) != text
    return (inner if wrapped else text) or value


def _clean_keys(mapping: Any) -> None:
    for key in list(_mapping(mapping)):
        if _cleaned(key) not in mapping:
            mapping[_cleaned(key)] = mapping.pop(key)


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _entries(value: Any) -> list[tuple[int, dict[str, Any]]]:
    return list(enumerate(map(_mapping, value))) if isinstance(value, list) else []
