"""What the sessions of one process share about a tool: its circuit breaker and its free slots."""

import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tracekit.gate.settings import Breaker, ToolSettings


class CircuitBreaker:
    """Opens after failures in a row, then lets one trial through each `reset_s`."""

    def __init__(self, settings: "Breaker", clock: Callable[[], float] = time.monotonic) -> None:
        self._settings = settings
        self.clock = clock
        self._lock = threading.Lock()
        self._failures = 0
        self._next_trial = 0.0

    @property
    def is_open(self) -> bool:
        return self._failures >= self._settings.failures

    def refusal(self) -> str | None:
        """Why a call may not go ahead now. If it may and the breaker is open, it is the trial."""
        with self._lock:
            if not self.is_open:
                return None
            wait_s = self._next_trial - self.clock()
            if wait_s > 0:
                return f"failed {self._failures} times in a row, and is off for {wait_s:.0f} s more"
            self._next_trial = self.clock() + self._settings.reset_s
            return None

    def note(self, *, failed: bool) -> None:
        with self._lock:
            self._failures = self._failures + 1 if failed else 0
            self._next_trial = self.clock() + self._settings.reset_s


class ToolState(NamedTuple):
    breaker: CircuitBreaker | None = None
    slots: threading.Semaphore | None = None


_STATES: dict[tuple[str, str, str], ToolState] = {}


def shared_state(store: str, digest: str, tool: str, settings: "ToolSettings") -> ToolState:
    """A failing service fails for every session, so those with one store and guards share this."""
    if settings.breaker is None and settings.concurrency is None:
        return ToolState()
    breaker = CircuitBreaker(settings.breaker) if settings.breaker else None
    slots = threading.Semaphore(settings.concurrency) if settings.concurrency else None
    return _STATES.setdefault((store, digest, tool), ToolState(breaker, slots))
