"""Keeps apart sessions that share an id."""

import hashlib

from tracekit.events.trace import Trace


def fingerprint(trace: Trace) -> str:
    """Names what happened in a session, whatever file it came from and whenever that was saved."""
    content = hashlib.sha256()
    for record in trace.records[1:]:
        content.update(f"{record.kind} {record.name} {record.call_id}\n".encode())
        content.update(record.data or b"")
    return content.hexdigest()[:12]


def renamed(trace: Trace, suffix: object) -> Trace:
    session_id = f"{trace.session_id}~{suffix}"
    return Trace([record._replace(session_id=session_id) for record in trace.records])
