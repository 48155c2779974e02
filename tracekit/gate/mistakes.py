"""Pydantic's complaints about a guards file, in plain words and by line."""

from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from tracekit.errors import GuardsError
from tracekit.gate.config import Config, model_for
from tracekit.gate.document import YamlDocument
from tracekit.gate.editor_schema import json_schema
from tracekit.gate.site import Place
from tracekit.verifiers.phrases import did_you_mean, quote

_READ, _SHOWN = 100, 10
_EXPECTED = {
    "tuple_type": "should be a list",
    "dict_type": "should be a mapping of keys to values",
    "model_type": "should be a mapping of keys to values",
    "string_type": "should be text",
    "too_short": "should not be empty",
}


def validate(document: YamlDocument) -> Config:
    problems = dict(_left_empty(document.data, ()))
    model = model_for(document.data)
    try:
        config = model.model_validate(document.data)
    except ValidationError as errors:
        for error in errors.errors()[:_READ]:
            place = _place(document.data, error["loc"])
            problems.setdefault(place, _describe(error, place, json_schema(model)))
    # Where a value may take several forms, the form that got furthest is the one that was meant.
    above = {place[:end] for place in problems for end in range(len(place))}
    deepest = [place for place in problems if place not in above]
    if problems:
        lines = [f"{document.where(place)}: {problems[place]}" for place in deepest[:_SHOWN]]
        raise GuardsError("\n".join(lines))
    return config


def _left_empty(data: Any, place: Place) -> Iterator[tuple[Place, str]]:
    """`roles:` with nothing after it would mean everyone, and `sandbox:` no sandbox at all."""
    if isinstance(data, dict | list):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            if value is None and (*place, key) == ("policy",):
                yield ("policy",), "`policy` has no rules. Give it some, or leave it out."
            elif value is None and isinstance(key, str) and place != ("tools",):
                yield (*place, key), f"`{key}` has no value. Give it one, or leave it out."
            elif key != "schema" or len(place) != 2:  # within a JSON Schema, null is a value
                yield from _left_empty(value, (*place, key))


def _place(data: Any, loc: Place) -> Place:
    """The part of pydantic's location that is in the file. The rest names members of unions."""
    place: list[str | int] = []
    for key in loc:
        in_list = isinstance(data, list) and isinstance(key, int) and key < len(data)
        if in_list or (isinstance(data, dict) and key in data):
            place.append(key)
            data = data[key]
    return tuple(place)


def _describe(error: Any, place: Place, schema: Any) -> str:
    key = next((key for key in reversed(place) if isinstance(key, str)), "")
    if error["type"] == "extra_forbidden":
        known = sorted(set(_keys_at(schema, place[:-1], schema["$defs"])))
        hint = did_you_mean(key, known) or f" The keys here are {', '.join(known)}."
        return f'There is no key "{key}".{hint}'
    if error["type"] == "missing":
        return f"`{key}` needs `{error['loc'][-1]}`."
    if error["type"] == "value_error":
        return f"In `{key}`, {error['ctx']['error']}."
    message = _EXPECTED.get(error["type"]) or error["msg"].removeprefix("Input ")
    return f"`{key}` is {quote(error['input'])}, but {message[0].lower()}{message[1:]}."


def _keys_at(schema: Any, place: Place, definitions: Any) -> Iterator[str]:
    if not isinstance(schema, dict):
        return
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    for option in schema.get("anyOf", ()):
        yield from _keys_at(option, place, definitions)
    properties = schema.get("properties", {})
    if not place:
        yield from properties
        return
    below = properties.get(place[0]) or schema.get("items") or schema.get("additionalProperties")
    yield from _keys_at(below, place[1:], definitions)
