"""A model's arguments as a tool's pydantic model will pass them on, for the gate to judge."""

from collections.abc import Collection, Iterator
from typing import Any

from pydantic import BaseModel, ValidationError, create_model

from tracekit.events.encoding import parse_arguments, snapshot


def validated(model: Any, arguments: Any, *, injected: Collection[str] = ()) -> Any:
    """The arguments after the model's validators. Invalid ones stay as they are, and never run.

    `injected` names the fields that the framework fills in later. Plain defaults are left to the
    door. A factory's value is added if it is the same twice. One that varies, such as a fresh id,
    stays out: the tool would get another, and an approval would never match its call.
    """
    sent = parse_arguments(arguments)
    if not (isinstance(model, type) and issubclass(model, BaseModel) and isinstance(sent, dict)):
        return arguments
    model = _without(model, injected)
    try:
        instance = model.model_validate(snapshot(sent))
    except Exception:  # the framework meets the same error, and reports it in its own way
        return arguments
    if any(_left_to_factories(instance)):
        _mark_steady_defaults(instance, model.model_validate(snapshot(sent)))
    fields = snapshot(instance.model_dump(by_alias=True, exclude_unset=True, exclude={*injected}))
    # An equal value keeps the model's spelling: 20 does not become 20.0.
    return {**sent, **{key: value for key, value in fields.items() if sent.get(key) != value}}


def is_invalid(model: Any, arguments: Any, *, injected: Collection[str] = ()) -> bool:
    """Whether a tool's pydantic model turns the arguments away."""
    if not (isinstance(model, type) and issubclass(model, BaseModel)):
        return False
    try:
        _without(model, injected).model_validate(snapshot(parse_arguments(arguments)))
    except Exception as error:  # any other is a validator's crash, and no refusal
        return isinstance(error, ValidationError)
    return False


def _without(model: type[BaseModel], injected: Collection[str]) -> type[BaseModel]:
    optional: dict[str, Any] = dict.fromkeys(injected, (Any, None))
    return create_model(model.__name__, __base__=model, **optional) if injected else model


def _mark_steady_defaults(instance: BaseModel, again: BaseModel) -> None:
    """Count as set each field for which its factory gave the same value in two validations."""
    pairs = zip(list(_left_to_factories(instance)), _left_to_factories(again), strict=False)
    for (model, name), (other, _) in pairs:
        if _as_made(getattr(model, name)) == _as_made(getattr(other, name, None)):
            model.model_fields_set.add(name)


def _as_made(value: Any) -> Any:
    """A factory's value. If it is a model, the fields that other factories fill have their turn."""
    return value.model_dump(exclude_unset=True) if isinstance(value, BaseModel) else value


def _left_to_factories(value: Any) -> Iterator[tuple[BaseModel, str]]:
    """The fields that a `default_factory` has filled, at any depth."""
    if isinstance(value, BaseModel):
        for name, field in type(value).model_fields.items():
            if field.default_factory is not None and name not in value.model_fields_set:
                yield value, name
            yield from _left_to_factories(getattr(value, name))
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _left_to_factories(item)
