"""`import`, `check`, `attack` and `audit verify` on some sessions and on ten times as many.

Each is the real command in a process of its own. Time is wall time, start-up included, and memory
is the peak of the largest process. `import` and `audit verify` get generated sessions of 7 KB.
`check` and `attack` get copies of the clean retail sessions, from a store. The two sizes take
turns, so that a slow spell of the machine falls on both, and each figure is the median of three.

    python -m benchmarks.growth [SESSIONS]
"""

import gzip
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.peers import ROOT

RETAIL = ROOT.parent / "shared" / "data" / "labelled" / "retail.clean.jsonl.gz"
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


def text(layout: str, sessions: int, times: int) -> Iterator[str]:
    record, opening, separator, closing = LAYOUTS[layout]
    for number in range(sessions * times):
        yield (separator if number else opening) + json.dumps(record(number))
    yield closing


def retail(copies: int) -> Iterator[str]:
    for copy in range(copies):
        with gzip.open(RETAIL) as lines:
            for session in map(json.loads, lines):
                yield json.dumps({**session, "id": f"{session['id']}-{copy}"}) + "\n"


def cost(*arguments: object) -> tuple[float, float]:
    """The seconds and the megabytes that a command takes."""
    command = [sys.executable, "-m", "tracekit", *map(str, arguments)]
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    if status:
        raise SystemExit(f"{' '.join(command)} failed")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def compare(name: str, command: Callable[[int], tuple[object, ...]]) -> None:
    """Print what a command takes on 1 and on 10 times the sessions."""
    rounds = [(*cost(*command(1)), *cost(*command(10))) for _ in range(3)]
    small_s, small_mb, large_s, large_mb = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"{name} on ten times as many: {large_s / small_s:.1f} times the time (target 11), "
        f"{large_s:.0f} s; {large_mb / small_mb:.2f} times the memory (target 2), "
        f"{large_mb:.0f} MB",
        flush=True,
    )


def measure(folder: Path, sessions: int) -> None:
    def write(lines: Callable[[int], Iterator[str]]) -> None:
        for times in (1, 10):
            with (folder / f"{times}.json").open("w") as out:
                out.writelines(lines(times))

    def store(times: int) -> tuple[object, ...]:
        return "--store", folder / str(times)

    def fresh_import(times: int) -> tuple[object, ...]:
        shutil.rmtree(folder / str(times), ignore_errors=True)
        return "import", folder / f"{times}.json", *store(times)

    for layout in LAYOUTS:
        write(partial(text, layout, sessions))
        compare(f"import ({layout})", fresh_import)
    compare("audit verify", lambda times: ("audit", "verify", *store(times)))
    write(retail)
    for times in (1, 10):
        cost(*fresh_import(times))
    guard, example = folder / "guard.py", ROOT / "examples/retail/guards.yaml"
    guard.write_text("def guard(step):\n    return step.args.get('order_id') != ''\n")
    compare("check", lambda times: ("check", "--guards", example, *store(times)))
    attack = "attack", "--guards", f"{guard}:guard", "--min-score", 0
    compare("attack", lambda times: (*attack, *store(times)))


def main(sessions: int = 3000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        measure(Path(folder), sessions)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
