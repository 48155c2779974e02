"""The calls that a model has asked for and nobody has made yet, and how each is found again."""

from typing import Any

from tracekit.events.chat import AskedCall

Ask = tuple[AskedCall, int]
"""A call, and the `seq` of the reply that asked for it."""


class OpenAsks(list[Ask]):
    """Oldest first."""

    def best(self, tool: str, arguments: Any, call_id: str | None) -> Ask | None:
        """The best match: the same arguments, then the newest reply, then its first call."""
        matches = (
            (asked, reply)
            for asked, reply in self
            if asked.tool == tool and (call_id is None or asked.call_id in (call_id, None))
        )
        return min(matches, key=lambda ask: (ask[0].arguments != arguments, -ask[1]), default=None)

    def answered_by(self, call_id: str | None, tool: Any) -> Ask | None:
        """What a tool message answers: the first call that fits, of the newest reply with one."""
        matches = (
            (asked, reply)
            for asked, reply in self
            if asked.call_id == call_id or (call_id is None and asked.tool == tool)
        )
        return max(matches, key=lambda ask: ask[1], default=None)

    def of(self, tool: str, call_id: str | None = None) -> list[AskedCall]:
        """The calls of a tool: all, or those with exactly this id."""
        return [call for call, _ in self if call.tool == tool and call_id in (None, call.call_id)]

    def drop(self, call_id: str) -> None:
        self[:] = [ask for ask in self if ask[0].call_id != call_id]
