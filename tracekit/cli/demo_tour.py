"""What `tracekit demo` says while it runs."""

import os
from contextlib import chdir
from pathlib import Path

from tracekit.adversarial.faults.mutant import SCORED
from tracekit.adversarial.playback.agent import Agent
from tracekit.adversarial.report import Hole
from tracekit.adversarial.reports.runs import keep_run
from tracekit.adversarial.reports.wording import score_line
from tracekit.adversarial.runner import attack
from tracekit.cli.attack_report import show_hole, show_score
from tracekit.cli.events import show_chain
from tracekit.cli.output import show
from tracekit.demo import scenes
from tracekit.events.causes import chain
from tracekit.events.trace import Trace
from tracekit.store import Store
from tracekit.text import counted

AGENT_MUTANTS = 80


def tour(store: Store) -> None:
    hollow, sound = (scenes.copy_file(store, name) for name in ("hollow.yaml", "sound.yaml"))

    _heading("1. Record a refund agent")
    show("Its model is a script, with made-up token counts. Its tools, guards and store are real.")
    traces = scenes.ordinary_day(store, hollow)
    decisions = [r.outcome for trace in traces for r in trace.records if r.kind == "decision"]
    allowed = f"{decisions.count('allow')} of {counted(len(decisions), 'call')}"
    show(f"In {counted(len(traces), 'session')}, these guards allowed {allowed}:\n")
    show("verifiers:" + hollow.read_text().partition("verifiers:")[2].rstrip(), "cyan")

    _heading("2. Attack those guards")
    holes = _attack(store, traces, hollow)
    for hole in holes[:2]:
        show_hole(hole)
    show()
    _list(holes[2:], "Also open")

    _heading("3. Attack guards that hold each refund against its order")
    _list(_attack(store, traces, sound), "Still open")

    _heading("4. Attack a check in the agent's own code")
    _attack_own_check(store, traces)

    _heading("5. An incident: the payment service is down, and the model keeps trying")
    unguarded, guarded = scenes.incident(store, None), scenes.incident(store, sound)
    for label, (attempts, emails, _) in (("Unguarded", unguarded), ("Guarded", guarded)):
        show(f"{label}: {attempts} refund calls reached the service, and {emails} emails went out.")
    show("\nThe end of the guarded session's chain of causes:")
    show_chain(chain(store.load, guarded.last_email_id)[-10:])

    _heading("Next")
    for incident in (unguarded, guarded):
        show(f"  tracekit why {incident.last_email_id}")
    show(f"  tracekit attack --name demo-refund --guards {os.path.relpath(hollow)}")
    show("  tracekit approvals list\n  tracekit dashboard")
    show(f"The store is {os.path.relpath(store.path)}.")


def _heading(text: str) -> None:
    show(f"\n{text}", "bold underline")


def _attack(store: Store, traces: list[Trace], guards: Path) -> list[Hole]:
    report = attack(traces, guards, drills=True)
    keep_run(store, report)
    show_score(report)
    return [hole for hole in report.holes if hole.fault_class in SCORED]


def _attack_own_check(store: Store, traces: list[Trace]) -> None:
    if not hasattr(os, "fork"):
        show("This runs the agent in forked processes, which this system does not have.")
        return
    code = scenes.copy_file(store, "own_check.py")
    for function, line, label in (
        ("unwired", "problem(call, messages)", "The check is called, and its result is dropped"),
        ("wired", "if reason := problem(call, messages): ...", "The same check, wired in"),
    ):
        with chdir(code.parent):  # playback copies the working folder
            report = attack(traces, Agent(f"{code.name}:{function}", max_mutants=AGENT_MUTANTS))
        keep_run(store, report)
        show(f"{label}:")
        show(f"  {line}", "cyan")
        caught = f"{report.caught:,} of {counted(report.mutants, 'mutant')} caught"
        show(f"  {score_line(report)}: {caught}", "bold")


def _list(holes: list[Hole], label: str) -> None:
    for hole in holes:
        show(f"{label}: {hole.title} ({hole.survivors:,} of {hole.mutants:,})")
