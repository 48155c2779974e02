"""The history that live guards get once a part of it is gone."""

from typing import Any, NoReturn

from tracekit.errors import TracekitError
from tracekit.events.history import History


class ErasedHistory(History):
    """Calls can still be counted. Any other question raises, so the guard that asks it denies."""

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise TracekitError(
            "earlier steps of this session or of a sub-session were erased or lost, so no guard "
            "can tell what it has done. Start a new session"
        )

    newest = matching = total = before = converted = failures = _refuse
    entries = property(_refuse)

    def count(self, tool: str | None = None, args: dict[str, Any] | None = None) -> int:
        return super().count(tool) if args is None else self._refuse()
