import getpass

from tracekit.cli.agent import AgentCommand, run_agent
from tracekit.cli.options import By, SessionId, StorePath


def command(
    session_id: SessionId, agent: AgentCommand = None, by: By = None, store: StorePath = None
) -> None:
    """Let a paused, interrupted or cancelled session go on."""
    from tracekit.harness.control import prepare_resume
    from tracekit.store import Store

    opened = Store(store)
    prepare_resume(opened, session_id, by=by or getpass.getuser())
    run_agent(agent, opened.path, session_id)
