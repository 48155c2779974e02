"""Rewrites the dialects of JSON Schema that tools are defined in, so that validators read them.

Tool definitions come from OpenAPI 3.0 documents, Gemini declarations and older generators. They
seldom say so, and a validator either refuses their forms or ignores them.
"""

import re
from typing import Any

Json = dict[str, Any]

_DRAFT = re.compile(r"https?://json-schema\.org/(?:draft-0([3-7])/)?schema#?")
_SCHEMA_OR_LIST = (
    *("additionalItems", "additionalProperties", "allOf", "anyOf", "contains", "else", "if"),
    *("items", "not", "oneOf", "prefixItems", "propertyNames", "then", "unevaluatedItems"),
    "unevaluatedProperties",
)
_SCHEMAS_BY_NAME = (
    *("$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties"),
    "properties",
)
_MAY_REFUSE_NULL = ("$ref", "allOf", "anyOf", "const", "if", "not", "oneOf")


def standard_schema(schema: Any) -> Any:
    """A schema that means the same in draft 2020-12, or in the draft from 6 on that it names."""
    if not isinstance(schema, dict):
        return schema
    if named := _DRAFT.fullmatch(str(schema.get("$schema"))):
        # Draft 7 keeps the meaning of the older keywords, and also knows those such as `const`.
        draft = 6 if named[1] == "6" else 7
        schema = {**schema, "$schema": f"http://json-schema.org/draft-0{draft}/schema#"}
    latest = "2020-12" in str(schema.get("$schema", "2020-12"))
    return _rewritten(schema, latest)


def _rewritten(given: Any, latest: bool) -> Any:
    if isinstance(given, list):
        return [_rewritten(each, latest) for each in given]
    if not isinstance(given, dict):
        return given
    schema = dict(given)
    _gather_required(schema)
    for key in schema.keys() & _SCHEMA_OR_LIST:
        schema[key] = _rewritten(schema[key], latest)
    for key in schema.keys() & _SCHEMAS_BY_NAME:
        if isinstance(schema[key], dict):
            schema[key] = {name: _rewritten(each, latest) for name, each in schema[key].items()}
    if isinstance(schema.get("type"), str):
        schema["type"] = schema["type"].lower()  # Gemini writes STRING
    _make_bounds_numeric(schema)
    if latest:
        _rename_retired_keywords(schema)
    return _allowing_null(schema) if schema.pop("nullable", None) is True else schema


def _gather_required(schema: Json) -> None:
    """Draft 3 marks a property with `required: true`, and some generators still do."""
    if isinstance(schema.get("required"), bool):
        del schema["required"]
    properties, listed = schema.get("properties"), schema.get("required") or []
    if isinstance(properties, dict) and isinstance(listed, list):
        described = ((name, each) for name, each in properties.items() if isinstance(each, dict))
        marked = [name for name, each in described if each.get("required") is True]
        if missing := [name for name in marked if name not in listed]:
            schema["required"] = listed + missing


def _make_bounds_numeric(schema: Json) -> None:
    """In draft 4, `exclusiveMinimum: true` only changes what `minimum` means."""
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and bound in schema:
            schema[exclusive] = schema.pop(bound)


def _rename_retired_keywords(schema: Json) -> None:
    if isinstance(schema.get("items"), list):
        if tuple_items := schema.pop("items"):
            schema["prefixItems"] = tuple_items
        if "additionalItems" in schema:
            schema["items"] = schema.pop("additionalItems")
    if isinstance(schema.get("dependencies"), dict):
        for name, needed in schema.pop("dependencies").items():
            key = "dependentRequired" if isinstance(needed, list) else "dependentSchemas"
            schema[key] = {**schema.get(key, {}), name: needed}


def _allowing_null(schema: Json) -> Json:
    if not schema.keys().isdisjoint(_MAY_REFUSE_NULL):
        # References point at the definitions, so those stay where they are.
        kept = {key: schema.pop(key) for key in schema.keys() & {"$schema", "$defs", "definitions"}}
        return {**kept, "if": {"type": "null"}, "else": schema}
    if isinstance(schema.get("type"), str):
        schema["type"] = [schema["type"]]
    for key, null in (("type", "null"), ("enum", None)):
        if isinstance(schema.get(key), list) and null not in schema[key]:
            schema[key] = [*schema[key], null]
    return schema
