from tracekit.cli.agent import AgentCommand, run_agent
from tracekit.cli.options import AsJson, SessionId, StorePath


def command(
    session_id: SessionId,
    agent: AgentCommand = None,
    store: StorePath = None,
    as_json: AsJson = False,
) -> None:
    """Start again, in a new session with the same input. Its side effects happen again."""
    from tracekit.harness.control import prepare_retry
    from tracekit.store import Store

    opened = Store(store)
    run_agent(agent, opened.path, prepare_retry(opened, session_id), as_json=as_json)
