"""The door: all that an adapter may use of the harness.

An adapter gets a `Door` to a session, and through it proposes calls, finishes them, records model
calls and messages, sends answers, and pauses. The order of writes, locks and changes of state lies
behind it. A method that can wait has an async twin whose name starts with `a`.
"""

from tracekit.harness.approvals import Approval, approvals, as_store, find_approval
from tracekit.harness.control import cancel, prepare_resume, prepare_retry
from tracekit.harness.decisions import is_deciding
from tracekit.harness.door.calls import Call
from tracekit.harness.door.opening import (
    SessionOptions,
    aopen_run,
    aopen_session,
    checked,
    current,
    here,
    in_use,
    open_run,
    open_session,
)
from tracekit.harness.door.session import Door
from tracekit.harness.failures import ToolFailed, describe_error
from tracekit.harness.lifecycle import new_session_id
from tracekit.harness.model_calls import ModelCall, Received, unsent_model_call
from tracekit.harness.prices import Charge, priced
from tracekit.harness.proposal import Proposal, Work
from tracekit.harness.scope import EXPECTED
from tracekit.harness.signatures import is_decorated
from tracekit.harness.stand_in import RUN_BODY, SeenCall, StandIn, standing_in
from tracekit.text import cut

__all__ = [
    "EXPECTED",
    "RUN_BODY",
    "Approval",
    "Call",
    "Charge",
    "Door",
    "ModelCall",
    "Proposal",
    "Received",
    "SeenCall",
    "SessionOptions",
    "StandIn",
    "ToolFailed",
    "Work",
    "aopen_run",
    "aopen_session",
    "approvals",
    "as_store",
    "cancel",
    "checked",
    "current",
    "cut",
    "describe_error",
    "find_approval",
    "here",
    "in_use",
    "is_deciding",
    "is_decorated",
    "new_session_id",
    "open_run",
    "open_session",
    "prepare_resume",
    "prepare_retry",
    "priced",
    "standing_in",
    "unsent_model_call",
]
