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


def renamed(trace: Trace, old: str, new: str) -> Trace:
    """The session `old`, or one of its sub-sessions, as it is once `old` is called `new`."""

    def moved(name: str) -> str:
        named = name == old or name.startswith((f"{old}/", f"{old}:"))
        return new + name[len(old) :] if named else name

    session_id = moved(trace.session_id)
    return Trace(
        [
            record._replace(
                session_id=session_id,
                link=moved(record.link)
                if record.link and "session" in record.kind
                else record.link,
            )
            for record in trace.records
        ]
    )


def set_apart(family: list[Trace], suffix: str) -> list[Trace]:
    """A session and its sub-sessions under the id `ID~suffix`."""
    old = family[0].session_id
    return [renamed(trace, old, f"{old}~{suffix}") for trace in family]
