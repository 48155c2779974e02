"""Attacks guards with faults planted in recorded sessions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tracekit.adversarial.faults.mutant import Mutant, Target, mutator
    from tracekit.adversarial.report import AttackReport
    from tracekit.adversarial.runner import attack

__all__ = ["AttackReport", "Mutant", "Target", "attack", "mutator"]

_HOMES = {"AttackReport": "report", "attack": "runner"}


def __getattr__(name: str) -> Any:
    # pytest loads the plugin in this package for every test run, so the package stays light.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'faults.mutant')}"), name)
