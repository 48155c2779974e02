"""Record what an AI agent does, guard its actions, and attack those guards."""

import importlib
from typing import TYPE_CHECKING, Any

from tracekit.errors import (
    ApprovalRequired,
    Blocked,
    Denied,
    LimitReached,
    NoEffect,
    OutcomeUnknown,
    TracekitError,
)
from tracekit.events.step import Step
from tracekit.events.verdict import Verdict
from tracekit.harness.approvals import Approval, approvals
from tracekit.harness.effects import effect
from tracekit.harness.raw_calls import Harness
from tracekit.harness.sessions import Session, session
from tracekit.harness.tools import command_tool, tool

if TYPE_CHECKING:
    from tracekit.integrations.clients import instrument
    from tracekit.store import Filter, Store
    from tracekit.verifiers import verifier

__all__ = [
    "Approval",
    "ApprovalRequired",
    "Blocked",
    "Denied",
    "Filter",
    "Harness",
    "LimitReached",
    "NoEffect",
    "OutcomeUnknown",
    "Session",
    "Step",
    "Store",
    "TracekitError",
    "Verdict",
    "approvals",
    "command_tool",
    "effect",
    "instrument",
    "session",
    "tool",
    "verifier",
]

_LAZY = {
    "instrument": "tracekit.integrations.clients",
    "Filter": "tracekit.store",
    "Store": "tracekit.store",
    "verifier": "tracekit.verifiers",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'tracekit' has no attribute {name!r}")
        return getattr(importlib.import_module(_LAZY[name]), name)
