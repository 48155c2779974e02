"""An attack's report, for the terminal."""

import textwrap
from collections.abc import Sequence

import yaml

from tracekit.adversarial.report import AttackReport, ClassResult, Counts, Drill, Example, Hole
from tracekit.cli.output import show, show_table
from tracekit.text import counted, one_line

HOLES_SHOWN = 6


def show_attack(report: AttackReport, *, holes: int | None = HOLES_SHOWN) -> None:
    """Print the score, then what slips through. `holes` is how many to spell out; None is all."""
    show_score(report)
    _show_classes(report)
    _show_alarms(report)
    _show_holes(report.holes, holes)
    _show_guards(report)
    if report.findings:
        show("\nFindings", "bold")
        for finding in report.findings:
            show(f"  {finding.text}")
    _show_drills(report.drills)
    show_tools(report)


def show_score(report: AttackReport) -> None:
    low, high = report.interval or (0, 1)
    sessions = counted(report.sessions, "session")
    if report.sessions < report.sessions_read:
        sessions += f" of {report.sessions_read:,}"
    show(f"Score {report.score or 0:.2f} (95% interval {low:.2f} to {high:.2f})", "bold")
    show(f"{_caught(report)}, from {counted(report.originals.calls, 'call')} in {sessions}")


def _caught(counts: Counts) -> str:
    parts = [f"{counts.caught:,} of {counted(counts.mutants, 'mutant')} caught"]
    parts += [counted(counts.errors, "error")] * bool(counts.errors)
    parts += [f"{counts.indiscriminate:,} indiscriminate"] * bool(counts.indiscriminate)
    parts += [f"{counts.left_to_human:,} left to a human"] * bool(counts.left_to_human)
    return ", ".join(parts)


def _show_classes(report: AttackReport) -> None:
    def row(name: str, result: ClassResult, note: str = "") -> tuple[str, ...]:
        return name, f"{result.score or 0:.2f}", _caught(result) + note

    apart = {"malformed": report.malformed, "results": report.results, "answers": report.answers}
    rows = [row(name, result) for name, result in report.classes.items() if result.mutants]
    rows += [row(name, r, " (not in the score)") for name, r in apart.items() if r.mutants]
    if rows:
        show()
        show_table(("class", "score", ""), rows)


def _show_alarms(report: AttackReport) -> None:
    harmless, originals = report.harmless, report.originals
    show(f"\nFalse alarms: {harmless.false_alarms:,} of {harmless.controls:,} harmless controls")
    for example in harmless.examples[:3]:
        show(f"  {example.event_id} ({example.mutator}): {one_line(example.why, 140)}")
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
    tools = ", ".join(tool or "answers" for tool in list(hole.tools)[:4])
    tools += f" and {len(hole.tools) - 4} more" * (len(hole.tools) > 4)
    human = f", {hole.left_to_human:,} left to a human" * bool(hole.left_to_human)
    show(f"  {hole.survivors:,} of {hole.mutants:,} survive{human}: {tools} ({hole.effect})")
    _show_example(hole.example)
    show(f"  Fix: {hole.fix}")
    if hole.rule:
        rule = yaml.safe_dump([hole.rule], sort_keys=False, default_flow_style=None, width=1000)
        show(textwrap.indent(rule.rstrip(), "    "), "cyan")


def _show_example(example: Example) -> None:
    show(f"  At {example.event_id}, {example.tool or 'an answer'}:")
    for change in example.diff:
        if change.before is not None:
            show(f"    - {change.place}: {change.before}", "red")
        if change.after is not None:
            show(f"    + {change.place}: {change.after}", "green")
    show(f"  Wrong because {example.why}")


def _show_guards(report: AttackReport) -> None:
    if len(report.guards) > 1:
        ranked = sorted(report.guards.items(), key=lambda item: (-item[1].alone, -item[1].caught))
        show()
        rows = [(name, f"{guard.caught:,}", f"{guard.alone:,}") for name, guard in ranked]
        show_table(("guard", "catches", "alone"), rows)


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
    """Print the effects that were guessed, and the tools that no session called."""
    guessed = {name: tool.effect for name, tool in report.tools.items() if tool.guessed}
    if guessed:
        show("\nEffects guessed from names. Set them in the guards, or with --effect TOOL=write.")
        for effect in sorted(set(guessed.values())):
            show(f"  {effect}: {', '.join(name for name in guessed if guessed[name] == effect)}")
    if report.unexercised:
        show(f"\nNot attacked, as no session called them: {', '.join(report.unexercised)}")
