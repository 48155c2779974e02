"""Puts the pieces of a streamed reply together."""

from typing import Any

from tracekit.events.chat import without_blanks
from tracekit.events.encoding import parse_arguments

Json = dict[str, Any]


def extend(whole: Json, delta: Json) -> None:
    """Add a delta: texts grow, except for those that name something."""
    for key, value in without_blanks(delta).items():
        if isinstance(value, dict):
            extend(whole.setdefault(key, {}), value)
        elif key in ("type", "id", "role", "name"):
            whole[key] = whole.get(key) or value
        else:
            whole[key] = (whole.get(key) or "") + value if isinstance(value, str) else value


class StreamedCalls:
    """The tool calls of a chat completions stream.

    OpenAI gives each call its own index, and its id and name once. Compatible servers also give
    every call the index 0 or none, leave out the id, share one id, or repeat the id and the name.
    """

    def __init__(self) -> None:
        self.calls: list[Json] = []
        self._indexes: list[Any] = []

    def add(self, piece: Json) -> None:
        index = piece.pop("index", None)
        call = self._continued(index, piece)
        if call is None:
            self.calls.append(call := {})
            self._indexes.append(index)
        extend(call, piece)

    def _continued(self, index: Any, piece: Json) -> Json | None:
        """The call that a piece belongs to, or None if it begins one."""
        call_id, name = piece.get("id"), _body(piece).get("name")
        numbered = [c for c, i in zip(self.calls, self._indexes, strict=True) if index in (i, None)]
        same_id = [call for call in numbered if call_id and call.get("id") == call_id]
        if not numbered:
            return self.calls[-1] if self.calls and not (call_id or name) else None
        call = (same_id or numbered)[-1]
        known_name = _body(call).get("name")
        if not (name and known_name):
            return call
        has_other_id = bool(call_id and call.get("id")) and not same_id
        is_whole = isinstance(parse_arguments(_body(call).get("arguments")), dict)
        starts_again = is_whole and bool(_body(piece).get("arguments"))
        return None if has_other_id or name != known_name or starts_again else call


def _body(call: Json) -> Json:
    return call.get("function") or call.get("custom") or {}
