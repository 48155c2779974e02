"""Names an agent's own code as the thing to attack."""

from dataclasses import KW_ONLY, dataclass

MUTANTS = 2_000
TIMEOUT_S = 30.0


@dataclass(frozen=True)
class Agent:
    """Give it to `attack` in place of guards. `function` is `path/to/file.py:function`."""

    function: str
    _: KW_ONLY
    max_mutants: int | None = None
    """By default as many as take about two minutes, and at most 2,000."""
    live_calls: int = 0
    """How many requests may go to the real model."""
    timeout_s: float = TIMEOUT_S
    """When a run counts as hung. No model or tool takes any of that time."""
