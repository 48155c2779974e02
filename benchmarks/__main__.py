"""Runs every benchmark of speed and size, each in a process of its own: `python -m benchmarks`."""

import subprocess
import sys

from benchmarks.peers import ROOT

BENCHMARKS = (
    "recording",
    "harness_load",
    "gate_speed",
    "parser_speed",
    "attack_speed",
    "playback",
    "store_size",
    "store_scale",
    "growth",
    "store_journals",
    "http_gate",
    "dashboard_pages",
)

for name in BENCHMARKS:
    print(f"\n== {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], cwd=ROOT, check=True)
