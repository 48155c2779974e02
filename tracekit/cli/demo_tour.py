"""What `tracekit demo` says while it runs."""

import os
from pathlib import Path

from tracekit.adversarial.report import AttackReport
from tracekit.adversarial.runner import attack
from tracekit.adversarial.runs import keep_run
from tracekit.cli.attack_report import show_hole, show_score
from tracekit.cli.events import show_chain
from tracekit.cli.output import show
from tracekit.demo import scenes
from tracekit.events.causes import chain
from tracekit.events.trace import Trace
from tracekit.store import Store
from tracekit.text import counted


def tour(store: Store) -> None:
    hollow, sound = (scenes.copy_guards(store, name) for name in ("hollow.yaml", "sound.yaml"))

    _heading("1. Record a refund agent")
    show("Its model is a script, with made-up token counts. Its tools, guards and store are real.")
    traces = scenes.ordinary_day(store, hollow)
    decisions = [r.outcome for trace in traces for r in trace.records if r.kind == "decision"]
    allowed = f"{decisions.count('allow')} of {counted(len(decisions), 'call')}"
    show(f"In {counted(len(traces), 'session')}, these guards allowed {allowed}:\n")
    show("verifiers:" + hollow.read_text().partition("verifiers:")[2].rstrip(), "cyan")

    _heading("2. Attack those guards")
    holes = [hole for hole in _attack(store, traces, hollow).holes if hole.scored]
    for hole in holes[:2]:
        show_hole(hole)
    show(f"\n… and {counted(len(holes[2:]), 'more hole')}.")

    _heading("3. Attack guards that hold each refund against its order")
    for hole in _attack(store, traces, sound).holes:
        if hole.scored:
            show(f"  Still open: {hole.title} ({hole.survivors:,} of {hole.mutants:,})")

    _heading("4. An incident: the payment service is down, and the model keeps trying")
    incidents = {
        "Unguarded": scenes.incident(store, None),
        "Guarded": scenes.incident(store, sound),
    }
    for label, incident in incidents.items():
        attempts, emails = (
            counted(incident.attempts, "refund call"),
            counted(incident.emails, "email"),
        )
        show(f"{label}: {attempts} reached the service, and the customer got {emails}.")
    show("\nThe end of the guarded session's chain of causes:")
    show_chain(chain(store.load, incidents["Guarded"].last_email_id)[-10:])

    _heading("Next")
    for incident in incidents.values():
        show(f"  tracekit why {incident.last_email_id}")
    show(f"  tracekit attack --name demo-refund --guards {os.path.relpath(hollow)}")
    show("  tracekit approvals list\n  tracekit dashboard")
    show(f"The store is {os.path.relpath(store.path)}.")


def _heading(text: str) -> None:
    show(f"\n{text}", "bold underline")


def _attack(store: Store, traces: list[Trace], guards: Path) -> AttackReport:
    report = attack(traces, guards, drills=True)
    keep_run(store, report)
    show_score(report)
    return report
