"""How `tracekit import` scales: CPU time and peak memory for N sessions and for ten times as many.

python -m benchmarks.importing [N]
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

TURNS = 5


def chat(number: int) -> dict[str, Any]:
    """A session of about 7 KB that repeats no other."""
    words = random.Random(number)
    messages: list[dict[str, Any]] = [{"role": "user", "content": f"Where is order {number}?"}]
    for turn in range(TURNS):
        function = {"name": "get_order", "arguments": json.dumps({"page": turn})}
        messages += [
            {"role": "assistant", "tool_calls": [{"id": f"c{turn}", "function": function}]},
            {"role": "tool", "tool_call_id": f"c{turn}", "content": words.randbytes(600).hex()},
        ]
    return {"id": f"s{number}", "messages": [*messages, {"role": "assistant", "content": "Sent."}]}


def spans(number: int) -> dict[str, Any]:
    """The same session as OTLP, with a span for each model call."""
    messages = chat(number)["messages"]

    def span(reply: int) -> dict[str, Any]:
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.input.messages": json.dumps(messages[:reply]),
            "gen_ai.output.messages": json.dumps([messages[reply]]),
        }
        return {
            "traceId": f"{number + 1:032x}",
            "spanId": f"{reply:016x}",
            "startTimeUnixNano": (1_750_000_000 + reply) * 10**9,
            "endTimeUnixNano": (1_750_000_001 + reply) * 10**9,
            "attributes": [{"key": k, "value": {"stringValue": v}} for k, v in attributes.items()],
        }

    return {"scopeSpans": [{"spans": [span(reply) for reply in range(1, len(messages), 2)]}]}


LAYOUTS = {
    "chat, JSON Lines": (chat, "", "\n", ""),
    "chat, one JSON array": (chat, "[", ",", "]"),
    "OTLP, one envelope": (spans, '{"resourceSpans": [', ",", "]}"),
}


def text(layout: str, sessions: int) -> Iterator[str]:
    record, opening, separator, closing = LAYOUTS[layout]
    for number in range(sessions):
        yield (separator if number else opening) + json.dumps(record(number))
    yield closing


def measure(layout: str, sessions: int) -> tuple[float, float]:
    """The CPU seconds and peak megabytes of the command."""
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "traces.json").open("w") as file:
            file.writelines(text(layout, sessions))
        command = ["-m", "tracekit", "import", "traces.json", "--store", "store", "--json"]
        with subprocess.Popen(
            [sys.executable, *command], cwd=folder, stdout=subprocess.PIPE
        ) as run:
            assert run.stdout is not None
            counts = json.load(run.stdout)
            usage = os.wait4(run.pid, 0)[2]
    assert (counts["sessions"], counts["problem_count"]) == (sessions, 0)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    sessions = int(sys.argv[1]) if len(sys.argv) > 1 else 3000
    print(f"import of {sessions:,} and {10 * sessions:,} sessions (targets: 11 and 2 times)")
    for layout in LAYOUTS:
        (small_s, small_mb), (large_s, large_mb) = (measure(layout, n * sessions) for n in (1, 10))
        print(
            f"{layout:<22} {small_s:.1f} s to {large_s:.1f} s: {large_s / small_s:.1f} times; "
            f"{small_mb:.0f} MB to {large_mb:.0f} MB: {large_mb / small_mb:.2f} times"
        )


if __name__ == "__main__":
    main()
