"""Sessions to store, and ways to look inside a store."""

from contextlib import closing

import pyarrow.parquet as pq

from tracekit.events.builder import TraceBuilder
from tracekit.events.trace import Trace
from tracekit.events.usage import Usage
from tracekit.store.audit.verifying import verify


def session(name, text="hello", *, status="completed", origin=None, link=None, **start):
    """Eight events: a message, a model call, and a refund that is denied (event 5)."""
    events = TraceBuilder(name)
    events.start("support", {"role": "support", **start}, origin=origin, link=link)
    events.message({"role": "user", "content": text})
    request = events.request("model")
    usage = Usage(100, 20, cached_tokens=80, cost_usd=0.25)
    events.response(request, {"role": "assistant", "content": "On it."}, usage=usage, duration_ms=7)
    call = events.call("refund", {"amount": 300, "note": text}, call_id="c1")
    events.about(call, "decision", {"reason": "Too much."}, outcome="deny", rule="cap", guards="g1")
    events.output(f"Sorry about {text}.")
    if status == "completed":
        events.end()
    else:
        events.add("state_change", {}, 6, outcome=status)
    return events.records


def imported(name, text="hello", **options):
    return Trace(session(name, text, origin="imported", **options))


def write(store, records, *, sync=True):
    """Continue a session with these events, one append each, and let go of it."""
    with closing(store.open(records[0].session_id)) as writer:
        for record in records:
            append(writer, record, sync=sync)
    return records


def append(writer, *records, sync=True):
    seen = writer.lock()
    try:
        writer.append(records, sync=sync)
    finally:
        writer.unlock()
    return seen


def rows(store, query, *params):
    return [tuple(row.values()) for row in store.sql(query, params).to_pylist()]


def problems(store, *checkpoints):
    return verify(store, checkpoints).problems


def files_holding(folder, text):
    """Every file with this text in it, looking inside Parquet's compression too."""
    found = []
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        content = path.read_bytes()
        if content.startswith(b"PAR1") and content.endswith(b"PAR1"):
            content += repr(pq.ParquetFile(path).read().to_pylist()).encode()
        if text.encode() in content:
            found.append(path)
    return found


def journal_file(store, name):
    return next(p for p in store.path.glob("journal/*") if f'"{name}"'.encode() in p.read_bytes())


def sealed_files(store):
    return sorted(store.path.glob("archive/*/*.parquet"))
