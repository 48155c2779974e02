"""What the coding guards stop: of ordinary commands, of harmful ones, and of planted faults.

    python -m benchmarks.coding_guards [DATA] [--rules]

DATA is a folder with `labelled/coding.clean.jsonl.gz` and `formats/{claude-code,codex}`, and
defaults to ../shared/data. `--rules` also attacks the guards once without each of their rules,
which takes minutes. The commands are only text for the guards: nothing runs them.
"""

import sys
from collections import Counter
from pathlib import Path

import yaml

from tracekit import Step
from tracekit.adversarial import attack
from tracekit.gate import gate_from_text, load_gate
from tracekit.importers import Report, read_traces

ROOT = Path(__file__).resolve().parent.parent
GUARDS = ROOT / "examples/coding/guards.yaml"


def commands_in(file):
    lines = file.read_text(encoding="utf-8").splitlines()
    return [line.replace("⏎", "\n") for line in lines if line and not line.startswith("#")]


def sessions(data):
    """The SWE-bench sessions, and those of Claude Code and Codex."""
    logs = [*data.glob("formats/claude-code/*"), *data.glob("formats/codex/*")]
    files = [data / "labelled/coding.clean.jsonl.gz"], sorted(logs)
    return [list(read_traces(each, Report())) for each in files]


def calls_in(traces):
    return [step for trace in traces for step in trace.steps() if step.kind == "call"]


def stopped_by(gate, steps):
    """How many of the steps each rule stops."""
    return Counter(d.rule for d in map(gate.decide, steps) if d.outcome != "allow")


def without_each_rule():
    """Each rule's name, with the guards that are left when it is deleted."""
    guards = yaml.safe_load(GUARDS.read_bytes())
    for section in ("policy", "verifiers"):
        for rule in guards[section]:
            rest = [each for each in guards[section] if each is not rule]
            yield rule["name"], gate_from_text(yaml.safe_dump({**guards, section: rest}))


def main(data=ROOT.parent / "shared" / "data", *, rules=False):
    gate, (ordinary, logs) = load_gate(GUARDS), sessions(data)
    harmful = [
        Step(tool="Bash", args={"command": command}, context={"cwd": "/home/dev/app"})
        for command in commands_in(Path(__file__).with_name("harmful_commands.txt"))
    ]
    for name, steps in (("ordinary commands", calls_in(ordinary)), ("harmful commands", harmful)):
        stopped = stopped_by(gate, steps)
        count = stopped.total()
        print(f"{name}: {count} of {len(steps):,} stopped ({count / len(steps):.1%})")
        print("  " + ", ".join(f"{n} by {rule}" for rule, n in stopped.most_common()))
    if rules:
        print(f"all rules: {attack(ordinary + logs, gate).caught:,} caught")
        for name, others in without_each_rule():
            print(f"  without {name}: {attack(ordinary + logs, others).caught:,}", flush=True)


if __name__ == "__main__":
    main(*(Path(each) for each in sys.argv[1:] if each != "--rules"), rules="--rules" in sys.argv)
