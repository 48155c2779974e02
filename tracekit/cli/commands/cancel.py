import getpass

from tracekit.cli.options import AsJson, By, Reason, SessionId, StorePath
from tracekit.cli.output import show, show_json


def command(
    session_id: SessionId,
    by: By = None,
    reason: Reason = "",
    store: StorePath = None,
    as_json: AsJson = False,
) -> None:
    """Stop a session and its sub-sessions at their next step, and deny the calls that wait."""
    from tracekit.harness.control import cancel
    from tracekit.store import Store

    cancelled = cancel(Store(store), session_id, by=by or getpass.getuser(), reason=reason)
    if as_json:
        show_json({"cancelled": cancelled})
    else:
        show("Cancelled " + ", ".join(cancelled))
