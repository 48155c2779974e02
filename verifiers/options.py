"""What built-in verifiers and their options in a guards file share."""

import re
from abc import abstractmethod
from typing import Annotated, Any, ClassVar, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    model_validator,
)

from tracekit.events.step import Step
from tracekit.events.verdict import Verdict
from tracekit.verifiers.function import Marks, StepKind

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


class Builtin(BaseModel):
    """A built-in verifier. Its fields are its keys in a guards file, and it is called with a step.

    Where it has a `shorthand`, a guards file can give that field's value alone, or else `true`.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    shorthand: ClassVar[str | None] = None
    steps: ClassVar[tuple[StepKind, ...]] = ("call",)
    reads_only_arguments: ClassVar[bool] = False
    """Whether its verdict on a call depends on nothing but the values of its `arguments`."""

    @model_validator(mode="before")
    @classmethod
    def _spell_out(cls, given: Any) -> Any:
        if given is True:
            return {}
        short = cls.shorthand and isinstance(given, str | list)
        return {cls.shorthand: given} if short else given

    @classmethod
    def __get_pydantic_json_schema__(cls, core: Any, handler: GetJsonSchemaHandler) -> Any:
        schema = handler(core)
        full = handler.resolve_ref_schema(schema)
        if "properties" in full:
            forms = [dict(full)] + ([] if full.get("required") else [{"const": True}])
            forms += [full["properties"][cls.shorthand]] if cls.shorthand else []
            full.clear()
            full["anyOf"] = forms
        return schema

    @property
    def tracekit_marks(self) -> Marks:
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", type(self).__name__).lower()
        return Marks(name, steps=self.steps)

    @property
    def arguments(self) -> tuple[str, ...]:
        """The arguments that it names, as dotted paths."""
        return ()

    @property
    def looks_up(self) -> tuple[str, ...]:
        """The tools that it names."""
        return ()

    def about(self, tools: tuple[str, ...] | None) -> Self:
        """The verifier as it is for an entry that names these tools."""
        return self

    @abstractmethod
    def __call__(self, step: Step) -> Verdict: ...
