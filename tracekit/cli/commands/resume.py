import getpass

from tracekit.cli.agent import AgentCommand, run_agent
from tracekit.cli.options import AsJson, By, SessionId, StorePath
from tracekit.cli.output import warn


def command(
    session_id: SessionId,
    agent: AgentCommand = None,
    by: By = None,
    store: StorePath = None,
    as_json: AsJson = False,
) -> None:
    """Let a paused, interrupted or cancelled session go on."""
    from tracekit.harness.approvals import approvals
    from tracekit.harness.control import prepare_resume
    from tracekit.store import Store

    opened = Store(store)
    prepare_resume(opened, session_id, by=by or getpass.getuser())
    for approval in approvals(opened):
        if approval.session_id == session_id:
            warn(f"{approval.event_id} still waits for an answer. See `tracekit approvals list`.")
    run_agent(agent, opened.path, session_id, as_json=as_json)
