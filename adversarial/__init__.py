"""Attacks guards with faults planted in recorded sessions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tracekit.adversarial.faults.mutant import Mutant
    from tracekit.adversarial.faults.mutator import mutator
    from tracekit.adversarial.faults.target import Target
    from tracekit.adversarial.playback.agent import Agent
    from tracekit.adversarial.report import AttackReport
    from tracekit.adversarial.runner import attack

__all__ = ["Agent", "AttackReport", "Mutant", "Target", "attack", "mutator"]

_HOMES = {
    "Agent": "playback.agent",
    "AttackReport": "report",
    "Mutant": "faults.mutant",
    "Target": "faults.target",
    "attack": "runner",
    "mutator": "faults.mutator",
}


def __getattr__(name: str) -> Any:
    # pytest loads the plugin in this package for every test run, so the package stays light.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
