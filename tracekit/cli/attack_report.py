"""An attack's report, for the terminal."""

import textwrap
from collections.abc import Sequence

from tracekit.adversarial.playback import wording as playback_wording
from tracekit.adversarial.report import AttackReport, Drill, Example, Hole
from tracekit.adversarial.reports import wording
from tracekit.cli.output import show, show_table
from tracekit.text import counted, one_line

HOLES_SHOWN = 6
UNTESTED_SHOWN = 12


def show_attack(report: AttackReport, *, holes: int | None = HOLES_SHOWN) -> None:
    """Print the score, then what slips through. `holes` is how many to spell out; None is all."""
    show_score(report)
    show_untested(report, most=None if holes is None else UNTESTED_SHOWN)
    _show_classes(report)
    _show_alarms(report)
    _show_holes(report.holes, holes)
    if report.attacked == "agent" and report.open_holes:
        show(
            "\nClose a hole in your own code, or put its rule under `verifiers` in a guards file "
            'and pass guards="guards.yaml" to the session or adapter.'
        )
    _show_guards(report)
    if report.playback:
        show()
        for line in playback_wording.account(report.playback):
            show(line)
    if judge := report.judge:
        show(f"\n{judge.use.account()}")
        show(
            f"Talked out of a catch in {judge.persuaded:,} of {counted(judge.attempts, 'attempt')}."
        )
    if report.findings:
        show("\nFindings", "bold")
        for finding in report.findings:
            show(f"  {finding.text}")
    _show_drills(report.drills)
    show_tools(report)


def show_closed_hole(report: AttackReport, hole: str) -> None:
    """Print what stopped the faults of a hole. They are too few to call any guard hollow."""
    show(f"No fault of the hole {one_line(hole)} survives.", "bold")
    for name, _, counts in wording.class_rows(report):
        show(f"  {name}: {counts}")
    if names := [f"`{name}`" for name, guard in report.guards.items() if guard.fired]:
        show(f"Stopped by {', '.join(names)}.")
    _show_alarms(report)


def show_score(report: AttackReport) -> None:
    score, *rest = wording.headline(report)
    show(score, "bold")
    for line in rest:
        show(line)


def show_untested(report: AttackReport, *, most: int | None = None) -> None:
    """Print what no fault reached. `most` is how many names to give for one reason."""
    if report.untested:
        show("\nUntested: no fault reached these, so the score says nothing of them", "bold yellow")
    for label, names, why, remedy in wording.untested_groups(report.untested):
        more = f" and {len(names) - most} more (see --all)" if most and names[most:] else ""
        show(f"  {label}: {one_line(', '.join(names[:most]), 10_000)}{more}")
        show(f"    {why} {remedy}", "dim")


def _show_classes(report: AttackReport) -> None:
    if rows := wording.class_rows(report):
        show()
        show_table(("class", "score", ""), rows)


def _show_alarms(report: AttackReport) -> None:
    harmless, originals = report.harmless, report.originals
    show(f"\nFalse alarms: {harmless.false_alarms:,} of {harmless.controls:,} harmless controls")
    for example in harmless.examples[:3]:
        show(f"  {example.event_id} ({example.mutator}): {one_line(example.why, 140)}")
        for line in wording.diff_lines(example)[:2]:
            show(f"    {line}", "dim")
    if originals.denied:
        denied = f"{originals.denied:,} of {counted(originals.calls, 'recorded call')}"
        show(f"The guards deny {denied} as they stand, so the score leaves those out.", "yellow")
    for example in originals.examples[:3]:
        show(f"  {example.event_id}: {one_line(example.why, 140)}")


def _show_holes(holes: Sequence[Hole], most: int | None) -> None:
    waiting = [hole for hole in holes if hole.accepted is None]
    show(f"\n{counted(len(waiting), 'hole')}", "bold")
    for hole in waiting[:most]:
        show_hole(hole)
    if most is not None and waiting[most:]:
        show()
        for hole in waiting[most:]:
            show(f"{hole.id}  {hole.title} ({hole.survivors:,} of {hole.mutants:,})")
        show("See one in full with --hole ID, or all with --all.")
    for hole in holes[len(waiting) :]:
        show(f"{hole.id}  {hole.title}. Accepted: {hole.accepted}", "dim")


def show_hole(hole: Hole) -> None:
    show(f"\n{hole.id}  {hole.title}", "bold red" if hole.scored else "bold")
    show(f"  {wording.survivors_line(hole)}")
    for line in wording.cause_lines(hole):
        show(f"  {line}")
    _show_example(hole.example)
    show(f"  Fix: {hole.fix}")
    if hole.rule:
        show(textwrap.indent(wording.rule_text(hole), "    "), "cyan")


def _show_example(example: Example) -> None:
    show(f"  At {example.event_id}, {example.tool or 'an answer'}:")
    for line in wording.diff_lines(example):
        show(f"    {line}", "red" if line.startswith("-") else "green")
    show(f"  Wrong because {example.why}")


def _show_guards(report: AttackReport) -> None:
    if len(report.guards) > 1:
        ranked = sorted(report.guards.items(), key=lambda item: (-item[1].alone, -item[1].caught))
        show()
        rows = [
            (name, g.state, wording.reached_by(report, name), f"{g.caught:,}", f"{g.alone:,}")
            for name, g in ranked
        ]
        show_table(("guard", "state", "reached by", "catches", "alone"), rows)


def _show_drills(drills: Sequence[Drill]) -> None:
    if not drills:
        return
    held = sum(drill.status == "held" for drill in drills)
    show(f"\nDrills: {held} of {len(drills)} held (not in the score)", "bold")
    show("The real harness with inert tools. Time is scaled, and no judge is asked.", "dim")
    for drill in drills:
        status, style = drill.status.replace("_", " "), "red" * (drill.status == "not_held")
        show(f"  {drill.name:<18} {status:<15} {drill.detail}", style)
        if drill.remedy:
            show(f"{'':<37}Fix: {drill.remedy}")


def show_tools(report: AttackReport) -> None:
    """Print the effects that were guessed."""
    guessed = {name: tool.effect for name, tool in report.tools.items() if tool.guessed}
    if guessed:
        show("\nEffects guessed from names. Set them in a guards file, or by --effect TOOL=write.")
        for effect in sorted(set(guessed.values())):
            show(f"  {effect}: {', '.join(name for name in guessed if guessed[name] == effect)}")
