from tracekit.cli import options
from tracekit.cli.output import show, show_json
from tracekit.text import counted


def command(store: options.StorePath = None, as_json: options.AsJson = False) -> None:
    """Seal finished sessions to Parquet, merge small files, and apply the retention period.

    This also happens by itself as sessions close.
    """
    from tracekit.store import Store

    done = Store(store).compact()
    if as_json:
        show_json(done._asdict())
        return
    show(f"Sealed {counted(done.sessions, 'session')} with {counted(done.events, 'event')}.")
    if done.merged_files:
        show(f"Merged {counted(done.merged_files, 'file')}.")
    if done.erased_sessions:
        show(f"Erased {counted(done.erased_sessions, 'session')} past the retention period.")
    if done.open_sessions:
        show(f"Still open: {counted(done.open_sessions, 'session')}.")
