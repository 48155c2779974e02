"""The sealed size of a chat: 50 turns, each with 2 KB of new prose and the whole context sent.

The prose is English from Python's own reference manual, and none of it repeats. The size is that of
the Parquet file and the ledger, for a store that holds this one session.
"""

import json
import re
import tempfile
from collections.abc import Iterator
from pydoc_data.topics import topics

from tracekit.events.builder import TraceBuilder
from tracekit.events.trace import Trace
from tracekit.events.usage import Usage
from tracekit.store import Store

TURNS, TURN_BYTES, TARGET_BYTES = 50, 2048, 1200


def prose(size: int) -> Iterator[str]:
    paragraphs = (p for topic in topics.values() for p in topic.split("\n\n"))
    sentences = (" ".join(p.split()) for p in paragraphs if re.fullmatch(r"(?s)[A-Z].*\.", p))
    text = " ".join(dict.fromkeys(sentences))
    return (text[start : start + size] for start in range(0, len(text) - size, size))


def main() -> None:
    events, messages, halves = TraceBuilder("chat"), [], prose(TURN_BYTES // 2)
    events.start("chat")
    sent = 0
    for turn in range(TURNS):
        messages.append({"role": "user", "content": next(halves)})
        request = events.request("gpt-4o-mini", messages)
        messages.append({"role": "assistant", "content": next(halves)})
        usage = Usage(500 * turn + 250, 250, cost_usd=turn / 7919)
        events.response(request, messages[-1], usage=usage, duration_ms=turn * 31.7)
        sent += len(json.dumps(messages))
    events.end()
    with tempfile.TemporaryDirectory() as folder:
        store = Store(folder, journal="", archive="")
        store.add([Trace(events.records)])
        size = sum(store.archive.sizes().values()) + (store.path / "ledger.log").stat().st_size
    print(
        f"sealed chat: {size / TURNS:,.0f} bytes a turn (target {TARGET_BYTES:,}), "
        f"{size / sent:.3f} times the {sent / TURNS:,.0f} of keeping each context whole"
    )


if __name__ == "__main__":
    main()
