from tracekit.cli.options import AsJson, Full, SessionId, StorePath


def command(
    session_id: SessionId,
    full: Full = False,
    store: StorePath = None,
    as_json: AsJson = False,
) -> None:
    """Show a session as a causal tree."""
    from tracekit.cli.events import tree_lines
    from tracekit.cli.output import show, show_json, show_lines
    from tracekit.events.describe import event_json
    from tracekit.store import Store

    trace = Store(store).load(session_id)
    if as_json:
        events = [event_json(record) for record in trace.records]
        show_json({"session_id": trace.session_id, "status": trace.status, "events": events})
        return
    show(f"{trace.session_id}  {trace.status}", "bold")
    show_lines(tree_lines(trace, full=full))
    show(f"\nTo see what led to an event: tracekit why {trace.session_id}:NUMBER", "dim")
