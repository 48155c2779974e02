"""JSON Schema checks on arguments, results and answers. No schema is ever fetched."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import jsonschema_rs
import orjson
from pydantic import TypeAdapter, ValidationError

from tracekit.errors import GuardsError
from tracekit.events.encoding import as_text, parse_result, snapshot
from tracekit.events.step import Step
from tracekit.events.verdict import Verdict
from tracekit.text import one_line
from tracekit.verifiers.dialects import standard_schema
from tracekit.verifiers.earlier import content_of
from tracekit.verifiers.phrases import did_you_mean, quote

_PASSED = Verdict.passed()


class Schema:
    """The arguments, the result or the answer fit a JSON Schema or a pydantic model."""

    def __init__(self, schema: Mapping[str, Any] | type) -> None:
        if not isinstance(schema, Mapping | type):
            raise GuardsError(f"{quote(schema)} is neither a JSON Schema nor a pydantic model.")
        self.schema = schema
        self._model = TypeAdapter[Any](schema) if isinstance(schema, type) else None
        self._validator = None if self._model else _compile(as_text(schema).encode())

    def __repr__(self) -> str:
        return f"Schema({self.schema!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Schema, (self.schema,)

    def __call__(self, step: Step) -> Verdict:
        if step.failed:
            return Verdict.not_applicable("the tool failed")
        value, name = parse_result(content_of(step)), "args" if step.kind == "call" else step.kind
        if self._model is not None:
            return _fit_model(self._model, value, name)
        return _fit(self._validator, value, name)


def fits_definition(step: Step) -> Verdict:
    """The arguments fit the function's signature, or the definition that the model was given."""
    parameters = (step.definition or {}).get("parameters")
    if parameters is None:
        return Verdict.not_applicable("the trace does not define the tool's arguments")
    try:
        return _fit(_compile(orjson.dumps(parameters)), step.args, "args")
    except GuardsError as error:
        remedy = "Give the tool a `schema` in the guards file."
        return Verdict.error(f"The definition of {step.tool} cannot be used. {error} {remedy}")


def is_defined_and_fits(step: Step) -> Verdict:
    """As `fits_definition`, but a tool that the trace leaves out, among others, is refused."""
    if step.definition is None and step.offered and step.tool not in step.offered:
        hint = did_you_mean(step.tool, step.offered)
        return Verdict.failed(f"There is no tool {quote(step.tool)}.{hint}")
    return fits_definition(step)


@lru_cache(maxsize=1024)
def _compile(schema: bytes) -> Any:
    try:
        return jsonschema_rs.validator_for(standard_schema(orjson.loads(schema)), offline=True)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        cause = one_line(getattr(error, "message", str(error)), 200)
        raise GuardsError(f"This is not a JSON Schema that stands alone: {cause}.") from None


def _fit(validator: Any, value: Any, name: str) -> Verdict:
    # The validator takes NaN for null, and raises on what JSON cannot hold.
    value = snapshot(value)
    if validator.is_valid(value):
        return _PASSED
    error = next(validator.iter_errors(value))
    return _misfit(name, error.instance_path, error.message)


def _fit_model(model: TypeAdapter[Any], value: Any, name: str) -> Verdict:
    try:
        model.validate_json(orjson.dumps(snapshot(value)), strict=True)
    except ValidationError as errors:
        error = errors.errors()[0]
        return _misfit(name, error["loc"], error["msg"])
    return _PASSED


def _misfit(name: str, place: Any, message: str) -> Verdict:
    where = ".".join(map(str, (name, *place)))
    return Verdict.failed(f"{one_line(where)}: {one_line(message, 200)}")
