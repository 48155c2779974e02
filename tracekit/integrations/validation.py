"""A model's arguments as a tool's pydantic model will pass them on, for the gate to judge."""

from collections.abc import Collection
from typing import Any

from pydantic import BaseModel, create_model

from tracekit.events.encoding import parse_arguments, snapshot


def validated(model: Any, arguments: Any, *, injected: Collection[str] = ()) -> Any:
    """The arguments after the model's validators. Invalid ones stay as they are, and never run.

    `injected` names the fields that the framework fills in later. Defaults are left to the door,
    since a factory's could differ from one validation to the next.
    """
    sent = parse_arguments(arguments)
    if not (isinstance(model, type) and issubclass(model, BaseModel) and isinstance(sent, dict)):
        return arguments
    if injected:
        optional: dict[str, Any] = dict.fromkeys(injected, (Any, None))
        model = create_model(model.__name__, __base__=model, **optional)
    try:
        instance = model.model_validate(snapshot(sent))
    except Exception:  # the framework meets the same error, and reports it in its own way
        return arguments
    fields = snapshot(instance.model_dump(by_alias=True, exclude_unset=True, exclude={*injected}))
    # An equal value keeps the model's spelling: 20 does not become 20.0.
    return {**sent, **{key: value for key, value in fields.items() if sent.get(key) != value}}
