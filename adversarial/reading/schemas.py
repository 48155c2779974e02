"""Tells whether a call is well formed, by the schema in the trace, not by the guards."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import jsonschema_rs
import orjson

from tracekit.verifiers.dialects import standard_schema


class ToolSchema:
    """The arguments that a tool declares."""

    def __init__(self, schema: dict[str, Any]) -> None:
        self._quick = jsonschema_rs.validator_for(schema, retriever=_refuse)
        self._schema = schema

    def refuses(self, args: dict[str, Any]) -> bool:
        """The quick library's word alone, for arguments that are counted apart from the score."""
        try:
            return not self._quick.is_valid(args)
        except ValueError:
            return True

    def accepts(self, args: dict[str, Any]) -> bool:
        """Whether the arguments are well formed.

        The gate validates with the quick library, so that one's word never takes a mutant out of
        the score: an independent one must agree.
        """
        try:
            return self._quick.is_valid(args) or self._is_valid_elsewhere(args)
        except ValueError:
            return False

    def _is_valid_elsewhere(self, args: dict[str, Any]) -> bool:
        # Imported here, since few mutants need a second opinion and the library takes 5 MB.
        import jsonschema
        from referencing import Registry
        from referencing.exceptions import Unresolvable

        judge = jsonschema.validators.validator_for(self._schema, jsonschema.Draft202012Validator)
        try:
            return bool(judge(self._schema, registry=Registry()).is_valid(args))
        except Unresolvable:
            return False


def schema_of(definition: Mapping[str, Any] | None) -> ToolSchema | None:
    """The schema in a tool's definition, or None if there is none that can be used."""
    parameters = (definition or {}).get("parameters")
    return _compiled(orjson.dumps(parameters)) if isinstance(parameters, dict) else None


@lru_cache(maxsize=512)
def _compiled(data: bytes) -> ToolSchema | None:
    try:
        return ToolSchema(standard_schema(orjson.loads(data)))
    except (ValueError, jsonschema_rs.ReferencingError):
        return None


def _refuse(uri: str) -> Any:
    raise ValueError(f"A schema in a trace may not refer to {uri}.")
