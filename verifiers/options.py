"""The types that options in a guards file share."""

from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field, GetJsonSchemaHandler

T = TypeVar("T")


class _OrOne:
    """Tells editors that one item may stand for a list of one."""

    def __get_pydantic_json_schema__(self, core: Any, handler: GetJsonSchemaHandler) -> Any:
        several = handler(core)
        return {"anyOf": [several, several["items"]]}


OneOrMore = Annotated[
    tuple[T, ...],
    Field(min_length=1),
    BeforeValidator(lambda given: (given,) if isinstance(given, str | int) else given),
    _OrOne(),
]

Cel = Annotated[
    str,
    # YAML reads `true` and `200` before CEL can.
    BeforeValidator(
        lambda given: str(given).lower() if isinstance(given, int | float) else given,
        json_schema_input_type=str | bool | float,
    ),
]
