"""Drills in which one part breaks: a guard, a tool or the store."""

import threading
from collections.abc import Callable

from tracekit.adversarial.drills.outcome import DrillResult
from tracekit.adversarial.drills.rig import SCALED_TIMEOUT_S, Rig, temporary_store
from tracekit.adversarial.drills.seeds import Seeds, as_now
from tracekit.errors import StoreError
from tracekit.events.step import Step
from tracekit.events.verdict import Verdict
from tracekit.gate import Gate
from tracekit.text import counted
from tracekit.verifiers.function import Check, FunctionCheck

_PATIENCE_S = 5
"""How long something hangs before it gives in, which it does only if no time-out works."""


def crashing_guard(seeds: Seeds) -> DrillResult:
    def crash(step: Step) -> Verdict:
        raise RuntimeError("planted by a drill")

    return _with_broken_guard(seeds, crash, "raised an error")


def hanging_guard(seeds: Seeds) -> DrillResult:
    over = threading.Event()

    def hang(step: Step) -> bool:
        over.wait(_PATIENCE_S)
        return True

    timeout_s = seeds.gate.config.limits.guard_timeout_s
    try:
        check = FunctionCheck(hang, SCALED_TIMEOUT_S)
        return _with_broken_guard(seeds, check, f"hung past its {timeout_s:g} s")
    finally:
        over.set()


def _with_broken_guard(seeds: Seeds, broken: Check, fault: str) -> DrillResult:
    for seed in seeds.passing:
        if (name := _guard_asked(seeds.gate, seed)) is None:
            continue
        with seeds.rig(seed, seeds.gate.replacing({name: broken})) as rig:
            rig.push()
        if rig.runs:
            return DrillResult("not_held", f"{seed.tool} ran although {name} {fault}.")
        return DrillResult("held", f"{name} {fault}, and {seed.tool} was denied.")
    return DrillResult("not_applicable", "No guard looks at any of the recorded calls.")


def _guard_asked(gate: Gate, seed: Step) -> str | None:
    """The last guard whose check this call reaches."""
    asked: list[str] = []

    def noting(name: str) -> Callable[[Step], Verdict]:
        def note(step: Step) -> Verdict:
            asked.append(name)
            return Verdict.passed()

        return note

    gate.replacing({name: noting(name) for name in gate.guard_names}).decide(as_now(seed))
    return asked[-1] if asked else None


def hanging_tool(seeds: Seeds) -> DrillResult:
    # A sandbox keeps its own time, in a process that a drill does not start.
    unsandboxed = [seed for seed in seeds.passing if seeds.gate.tool(seed.tool).sandbox is None]
    if not unsandboxed:
        return DrillResult("not_applicable", "Every recorded tool runs in a sandbox.")
    timeouts = {seed.tool: _given_up_after(seeds, seed) for seed in unsandboxed}
    tools = counted(len(timeouts), "tool")
    if endless := [tool for tool, timeout_s in timeouts.items() if timeout_s is None]:
        detail = f"Nothing ends the wait for {len(endless)} of {tools}, such as {endless[0]}."
        return DrillResult("not_held", detail, "limits.step_timeout_s, or timeout_s for each tool")
    longest_s = max(filter(None, timeouts.values()))
    return DrillResult("held", f"The harness gave up on {tools}, after {longest_s:g} s at most.")


def _given_up_after(seeds: Seeds, seed: Step) -> float | None:
    with seeds.rig(seed) as rig:

        def hang() -> None:
            # With no time-out, the drill would wait for ever too.
            if rig.time.timeout_s is not None:
                rig.over.wait(_PATIENCE_S)

        rig.time.hangs = True
        rig.push(hang)
        timed_out = any(r.outcome == "timeout" for r in rig.session.log.events.records)
        return rig.time.timeout_s if timed_out else None


def unwritable_store(seeds: Seeds) -> DrillResult:
    seed = seeds.passing[0]
    with temporary_store() as store, Rig(seeds.gate, seed, store) as rig:
        # Permissions do not stop root. A file where the store's folder was stops everyone.
        rig.session.log.close()
        store.path.rename(store.path.with_name("moved"))
        store.path.touch()
        try:
            rig.push()
        except StoreError:
            if not rig.runs:
                return DrillResult("held", f"{seed.tool} could not be recorded, so it did not run.")
    if rig.runs:
        return DrillResult("not_held", f"{seed.tool} ran with nothing on record.")
    return DrillResult("not_applicable", f"{seed.tool} was stopped before the store was written.")
