"""Finds calls by their tool and arguments."""

from collections.abc import Callable, Hashable
from typing import Any

from tracekit.events.record import Record

Key = Callable[[str | None, Any], Hashable]


class CallsByArguments:
    """Some calls of a session, to be found by their tool and arguments without a scan."""

    def __init__(self, key: Key) -> None:
        self._key = key
        self._calls: dict[Hashable, dict[int, Record]] = {}
        self.keys: dict[int, Hashable] = {}
        """Of each call that is here, by its `seq`."""

    def add(self, call: Record) -> None:
        key = self.keys[call.seq] = self._key(call.name, call.arguments)
        self._calls.setdefault(key, {})[call.seq] = call

    def discard(self, seq: int) -> None:
        if seq in self.keys:
            del self._calls[self.keys.pop(seq)][seq]

    def like(self, tool: str | None, arguments: Any) -> list[Record]:
        """Oldest first."""
        return list(self._calls.get(self._key(tool, arguments), {}).values()) if self.keys else []
