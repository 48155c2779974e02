"""The errors that tracekit raises on purpose."""

from importlib.util import find_spec
from typing import Any


class TracekitError(Exception):
    """Bad usage, bad input or an unusable store. The message gives the place and the cause."""


class StoreError(TracekitError):
    """The store could not be read or written."""


class UnknownSession(StoreError):
    """The store has no session with this id."""


class GuardsError(TracekitError):
    """The guards could not be loaded."""


class GuardsWarning(UserWarning):
    """The guards were loaded, but a rule in them may never apply."""


class MissingExtra(TracekitError, ImportError):
    """An optional dependency is not installed."""


def install_hint(extra: str) -> str:
    """pip finds the installed distribution by this name, although it is on no index."""
    return f"This needs an optional package: pip install 'agent-tracekit[{extra}]'"


def require(module: str, extra: str) -> None:
    """Raise `MissingExtra`, with the command that mends it, unless a module is installed."""
    if find_spec(module) is None:
        raise MissingExtra(install_hint(extra))


class OutcomeUnknown(Exception):
    """For a tool to raise when its side effect may have happened. The call counts as made."""


class NoEffect(Exception):
    """For a tool to raise when it is sure that nothing happened, even after a timeout."""


class Blocked(Exception):
    """The gate stopped a step."""

    status = "blocked"
    by_error = False
    """Whether a guard's error stopped it, and not a guard's verdict."""

    def __init__(self, reason: str, event_id: str, rule: str | None = None) -> None:
        super().__init__(reason, event_id, rule)
        self.reason = reason
        self.event_id = event_id
        self.rule = rule

    def __str__(self) -> str:
        return self.reason

    def refusal(self) -> dict[str, Any]:
        """What to tell the model, so that it can read the reason and carry on."""
        return {
            "status": self.status,
            "reason": self.reason,
            "rule": self.rule,
            "event_id": self.event_id,
        }


class Denied(Blocked):
    """The step is refused."""

    status = "denied"

    withheld: str | None = None
    """What was withheld, if this is about a result or an answer."""

    def refusal(self) -> dict[str, Any]:
        """As for any blocked step, less the reason for withholding, which can quote the text."""
        if self.withheld is None:
            return super().refusal()
        return {**super().refusal(), "reason": f'{self.withheld} is withheld by "{self.rule}".'}


class LimitReached(Denied):
    """A budget of the session is spent. The agent has one model call left in which to wrap up."""

    status = "limit_reached"

    def refusal(self) -> dict[str, Any]:
        advice = "Call no more tools. Tell the user what was done and what was not."
        return {**super().refusal(), "next": advice}


class ApprovalRequired(Blocked):
    """The call waits for a person. `event_id` is the id to approve or reject."""

    status = "approval_required"
