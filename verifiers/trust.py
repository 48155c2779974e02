"""Whether a value came from content that an outsider wrote."""

from collections.abc import Collection
from typing import Any

from tracekit.events.encoding import as_text
from tracekit.events.history import Call, History


def source_of(value: Any, history: History, untrusted: Collection[str]) -> Call | None:
    """The call of an untrusted tool whose result holds the value."""
    text = as_text(value).casefold()
    calls = (call for call in history.calls if call.tool in untrusted)
    return next((call for call in calls if text in (call.result_text or "").casefold()), None)
