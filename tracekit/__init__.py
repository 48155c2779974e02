"""Record what an AI agent does, guard its actions, and attack those guards."""

from tracekit.errors import ApprovalRequired, Blocked, Denied, LimitReached, TracekitError
from tracekit.events.step import Step
from tracekit.events.verdict import Verdict

__all__ = [
    "ApprovalRequired",
    "Blocked",
    "Denied",
    "LimitReached",
    "Step",
    "TracekitError",
    "Verdict",
]
