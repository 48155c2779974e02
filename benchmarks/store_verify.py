"""`audit verify` on ten times the sessions. Usage: [SESSIONS], 3,000 if none.

It is the real command in a process of its own, on the chats that `benchmarks.importing` imports.
Time is processor time, and memory the peak resident size.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.importing import text

TRACEKIT = [sys.executable, "-m", "tracekit"]


def measure(sessions: int) -> tuple[float, float]:
    """Seconds and megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        chats, store = Path(folder, "chats.jsonl"), ["--store", f"{folder}/store"]
        with chats.open("w") as file:
            file.writelines(text("chat, JSON Lines", sessions))
        subprocess.run([*TRACEKIT, "import", chats, *store], check=True, capture_output=True)
        verify = subprocess.Popen([*TRACEKIT, "audit", "verify", *store], stdout=subprocess.DEVNULL)
        _, verify.returncode, usage = os.wait4(verify.pid, 0)
    assert verify.returncode == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main(sessions: int = 3000) -> None:
    (small_s, small_mb), (large_s, large_mb) = measure(sessions), measure(sessions * 10)
    print(
        f"audit verify on {sessions * 10:,} sessions against {sessions:,}: "
        f"{large_s / small_s:.1f} times the time (target 11), {large_s:.1f} s; "
        f"{large_mb / small_mb:.2f} times the memory (target 2), {large_mb:.0f} MB"
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
