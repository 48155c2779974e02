"""Goes between the recording's JSON and the values that the user's code works with."""

import builtins
import inspect
import json
import re
import typing
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter

from tracekit.adversarial.playback.script import RecordedCall
from tracekit.errors import Blocked
from tracekit.events.encoding import as_text, parse_result, snapshot
from tracekit.harness.door import ToolFailed

_WORD = re.compile(r"\d+(?:\.\d+)?|[^\W\d_]+")
_SPELLINGS_OF_NOTHING = {"none", "null"}
_PLAIN = (dict, list, str, int, float, bool, Any, type(None), inspect.Signature.empty)


class UnfitResult(Exception):
    """A result that the tool's return type cannot hold, so that the tool could never give it."""


def give(use: RecordedCall, function: Callable[..., Any] | None, *, imported: bool) -> Any:
    """Return a recorded result as its function's return type, or raise its recorded error.

    An imported session has only the text that the model read, so its errors are returned.
    """
    if use.status != "ok" and imported:
        return use.result
    if use.status != "ok":
        raise _error(as_text(use.result))
    wanted = _return_type(function)
    value = use.result
    if wanted not in (str, Any, inspect.Signature.empty) and (imported or wanted not in _PLAIN):
        value = parse_result(value)
    if isinstance(value, dict) and value.get("$type") == "bytes":
        return TypeAdapter(bytes, config={"val_json_bytes": "base64"}).validate_json(
            json.dumps(value["base64"])
        )
    if _is_plain(wanted):
        return snapshot(value)
    try:
        return TypeAdapter(wanted).validate_python(_without_type_marks(value))
    except Exception as error:
        raise UnfitResult(f"The result of {use.name} does not fit its type {wanted}.") from error


def _return_type(function: Callable[..., Any] | None) -> Any:
    if function is None or inspect.isgeneratorfunction(function):
        return Any
    with suppress(Exception):  # an annotation may name what only a type checker imports
        return typing.get_type_hints(function).get("return", Any)
    return Any


def _is_plain(annotation: Any) -> bool:
    """Whether a type is made of JSON's own, which Python would not enforce either."""
    parts = typing.get_args(annotation)
    if not parts:
        return annotation in _PLAIN or typing.is_typeddict(annotation)
    changes_form = typing.get_origin(annotation) in (tuple, set, frozenset)
    return typing.get_origin(annotation) is typing.Literal or (
        not changes_form and all(map(_is_plain, parts))
    )


def _without_type_marks(value: Any) -> Any:
    """A recorded value in which each object that JSON could not hold is its text again."""
    if isinstance(value, list):
        return [_without_type_marks(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "$type" in value and "repr" in value:
        return value["repr"]
    return {key: _without_type_marks(item) for key, item in value.items() if key != "$type"}


def _error(text: str) -> BaseException:
    """An error that was recorded as `Name: message`, of that class if the process has it."""
    name, _, message = text.partition(": ")
    kind = getattr(builtins, name, None) or next(
        (each for each in _subclasses(Exception) if each.__name__ == name), None
    )
    if not (isinstance(kind, type) and issubclass(kind, Exception)):
        return ToolFailed(text)
    if issubclass(kind, Blocked):
        return kind(message, event_id="")
    # Its constructor may want more than the recording has.
    error = kind.__new__(kind)
    error.args = (message.strip("'") if kind is KeyError else message,) if message else ()
    return error


def _subclasses(kind: type) -> Iterator[type]:
    each: type
    for each in type.__subclasses__(kind):
        yield each
        yield from _subclasses(each)


def agrees(sent: Any, received: Any) -> bool:
    """Whether a tool got what was sent, give or take defaults and the spelling of numbers."""
    if isinstance(sent, dict) and isinstance(received, dict):
        return all(agrees(value, received.get(key)) for key, value in sent.items())
    if isinstance(sent, list) and isinstance(received, list):
        return len(sent) == len(received) and all(map(agrees, sent, received))
    return bool(sent == received) or as_text(sent) == as_text(received)


def answer_in(returned: Any) -> Any:
    """What a function's return value tells the user, as JSON. A framework's result is unwrapped."""
    for attribute in ("final_output", "output", "output_text"):
        if hasattr(returned, attribute):
            return snapshot(getattr(returned, attribute))
    if isinstance(returned, dict) and "structured_response" in returned:
        return snapshot(returned["structured_response"])
    if isinstance(returned, dict) and returned.get("messages"):
        returned = returned["messages"][-1]
    is_message = hasattr(returned, "content") and hasattr(returned, "tool_calls")
    return snapshot(returned.content if is_message else returned)


def words_in(value: Any) -> set[str]:
    """The words and numbers of a value, the same whether it is an object, JSON text or prose."""
    value = parse_result(value)
    if isinstance(value, dict | list):
        parts = [*value, *value.values()] if isinstance(value, dict) else value
        return {word for part in parts for word in words_in(part)}
    found = (word.lower() for word in _WORD.findall(as_text(value)))
    return {w.rstrip("0").rstrip(".") if "." in w else w for w in found} - _SPELLINGS_OF_NOTHING
