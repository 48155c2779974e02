"""Makes a proposal's arguments what the tool will get, so that the gate judges just that."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import orjson

from tracekit.events.chat import tool_definition
from tracekit.events.encoding import as_text, parse_arguments
from tracekit.harness.proposal import Proposal
from tracekit.harness.signatures import signature_of
from tracekit.harness.values import are_plain, judged

NO_OBJECT = "The arguments are not a JSON object."


@dataclass(frozen=True)
class _Definition:
    """Equal for equal definitions, so that a session takes each one in once."""

    json: str

    def __call__(self) -> Any:
        return orjson.loads(self.json)


def prepared(proposal: Proposal, secrets: set[str] | None = None) -> Proposal:
    """A proposal with a copy of its arguments as JSON, and the defaults of its definition.

    The text of each `SecretStr` among them is added to `secrets`.
    """
    arguments, definition = parse_arguments(proposal.arguments), proposal.definition
    if type(arguments) is dict and are_plain(arguments):
        arguments = dict(arguments)
    else:
        arguments = judged(arguments, secrets)
    if (decorated := signature_of(proposal.function)) is not None:
        proposal = proposal._replace(can_sandbox=decorated.name == proposal.tool)
    if isinstance(definition, Mapping):
        schema = tool_definition(definition)[1].get("parameters")
        arguments = _with_defaults(arguments, schema, schema)
        proposal = proposal._replace(definition=_Definition(as_text(definition)))
    refusal = proposal.refusal or (None if isinstance(arguments, dict) else NO_OBJECT)
    return proposal._replace(arguments=arguments, refusal=refusal)


def _with_defaults(value: Any, schema: Any, root: Any) -> Any:
    """A value with the defaults that its JSON Schema names, at any depth."""
    if not isinstance(value, dict | list):
        return value
    for part in _parts(schema, root, "object" if isinstance(value, dict) else "array"):
        if isinstance(value, list):
            value = [_with_defaults(item, part.get("items"), root) for item in value]
            continue
        declared = part.get("properties")
        declared = declared if isinstance(declared, dict) else {}
        other = part.get("additionalProperties")
        value = {k: _with_defaults(v, declared.get(k, other), root) for k, v in value.items()}
        for key, field in declared.items():
            if key not in value and isinstance(field, dict) and field.get("default") is not None:
                value[key] = field["default"]
    return value


def _parts(schema: Any, root: Any, kind: str, depth: int = 0) -> list[dict[str, Any]]:
    """The schemas that surely hold for an object or array: through `$ref`, `allOf`, and a choice
    in which only one can be of that kind."""
    if not isinstance(schema, dict) or depth > 4 or schema.get("type", kind) not in (kind, [kind]):
        is_nullable = isinstance(schema, dict) and schema.get("type") == [kind, "null"]
        return [schema] if is_nullable else []
    found = [schema]
    for inner in (_referred(schema.get("$ref"), root), *_listed(schema, "allOf")):
        found += _parts(inner, root, kind, depth + 1)
    choices = (*_listed(schema, "anyOf"), *_listed(schema, "oneOf"))
    fitting = [parts for each in choices if (parts := _parts(each, root, kind, depth + 1))]
    return found + fitting[0] if len(fitting) == 1 else found


def _listed(schema: dict[str, Any], key: str) -> list[Any]:
    listed = schema.get(key)
    return listed if isinstance(listed, list) else []


def _referred(reference: Any, root: Any) -> Any:
    if not isinstance(reference, str) or not reference.startswith("#"):
        return None
    for key in reference.split("/")[1:]:
        root = root.get(key) if isinstance(root, dict) else None
    return root
