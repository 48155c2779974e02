"""The kinds of verifier that a guards file can name. A new kind is one more line in `KINDS`."""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, Field

from tracekit.errors import GuardsError
from tracekit.gate.guard import Stage
from tracekit.gate.site import Site
from tracekit.verifiers import (
    Address,
    After,
    Confirmed,
    Entailed,
    FreeOf,
    Grounded,
    NoFalseSuccess,
    Once,
    Shell,
    Sql,
    Supported,
    Total,
    Url,
)
from tracekit.verifiers.function import Check, FunctionCheck, StepKind
from tracekit.verifiers.judge import Judge, JudgeSettings
from tracekit.verifiers.options import Builtin, Cel
from tracekit.verifiers.program import Program
from tracekit.verifiers.schema import Schema, is_defined_and_fits


class Kind(NamedTuple):
    """A kind of verifier. From `Stage.CODE` on, guards that may run no code refuse it."""

    summary: str
    options: Any
    """The type of what stands under its key, for pydantic."""
    build: Callable[[Any, Site], Check]
    """Makes the check from those options. A `GuardsError` raised here gains the line."""
    stage: Stage = Stage.RULE
    steps: tuple[StepKind, ...] = ("call",)
    """What it looks at unless the entry says otherwise."""


def _schema(given: dict[str, Any] | str, site: Site) -> Check:
    if given == "definition":
        return is_defined_and_fits
    return Schema(site.load(given) if isinstance(given, str) else given)


def _python(reference: str, site: Site) -> Check:
    function = site.load(reference)
    if not callable(function):
        raise GuardsError(f"{reference} is not a function.")
    return FunctionCheck(function, site.limits.guard_timeout_s)


def _builtin(kind: type[Builtin]) -> Kind:
    def build(given: Builtin, site: Site) -> Check:
        site.note(tuple(path.partition(".")[0] for path in given.arguments), given.looks_up)
        return given.about(site.tools)

    return Kind((kind.__doc__ or "").partition("\n")[0], kind, build, steps=kind.steps)


def installed_kind(name: str, model: Any) -> Kind:
    """The kind that another package adds: a model of its options, which is called with a step."""
    is_model = isinstance(model, type) and issubclass(model, BaseModel)
    if not is_model or not any("__call__" in vars(parent) for parent in model.__mro__):
        raise GuardsError(
            f'The verifier "{name}" that a package adds must be a pydantic model with a '
            f"`__call__(step)` method, not {model!r:.60}."
        )
    # A misspelt option must be refused, and pydantic's default is to ignore it.
    config = {"extra": model.model_config.get("extra") or "forbid"}
    strict = type(
        model.__name__, (model,), {"model_config": config, "__module__": model.__module__}
    )
    return Kind(
        (model.__doc__ or "").partition("\n")[0],
        Annotated[strict, BeforeValidator(lambda given: {} if given is True else given)],
        lambda given, site: FunctionCheck(given, site.limits.guard_timeout_s),
        Stage.CODE,
        getattr(model, "steps", ("call",)),
    )


KINDS: dict[str, Kind] = {
    "require": Kind("A CEL condition that must hold.", Cel, lambda cel, site: site.condition(cel)),
    "schema": Kind(
        "A JSON Schema, file.py:Model for a pydantic model, or `definition` for the tool's own.",
        dict[str, Any] | str,
        _schema,
        Stage.SCHEMA,
    ),
    "grounded": _builtin(Grounded),
    "after": _builtin(After),
    "once": _builtin(Once),
    "total": _builtin(Total),
    "confirmed": _builtin(Confirmed),
    "supported": _builtin(Supported),
    "no_false_success": _builtin(NoFalseSuccess),
    "free_of": _builtin(FreeOf),
    "shell": _builtin(Shell),
    "sql": _builtin(Sql),
    "url": _builtin(Url),
    "address": _builtin(Address),
    "python": Kind("A function, as path/to/file.py:function.", str, _python, Stage.CODE),
    "program": Kind(
        "A command that speaks JSON Lines, as a list of words.",
        Annotated[list[str], Field(min_length=1)],
        lambda argv, site: Program(argv, site.folder, site.limits.guard_timeout_s),
        Stage.CODE,
    ),
    "entailed": _builtin(Entailed)._replace(
        build=lambda given, site: given.loaded(site.folder), stage=Stage.CODE
    ),
    "judge": Kind(
        "A criterion in plain language, which a model applies.",
        JudgeSettings,
        lambda settings, site: Judge(settings, read=site.read),
        Stage.MODEL,
    ),
}
