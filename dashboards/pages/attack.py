"""Attack: the score across kept runs, and what the guards let through."""

from collections.abc import Iterator, Sequence

import streamlit as st

from tracekit.adversarial.faults.mutant import SCORED
from tracekit.adversarial.report import AttackReport, Counts, Hole
from tracekit.adversarial.reports import wording
from tracekit.adversarial.reports.runs import Run, kept_runs
from tracekit.dashboards.options import DashboardOptions
from tracekit.dashboards.view.canvas import draw
from tracekit.dashboards.view.charts import Bar, bars, meter
from tracekit.dashboards.view.formats import NOTHING, moment
from tracekit.dashboards.view.nodes import Child, Node, el, event_url, url
from tracekit.dashboards.view.parts import (
    badge,
    card,
    command,
    empty,
    figure,
    heading,
    section,
    table,
)
from tracekit.text import counted, one_line

_RUNS = 60
_HOLES = 200


def show(options: DashboardOptions) -> None:
    runs = kept_runs(options.store)
    if not runs:
        about = "An attack plants faults in recorded sessions, and counts those the guards stop."
        start = command("tracekit attack --guards guards.yaml")
        draw("attack", empty("No attack has been kept in this store", about, start))
        return
    run = next((each for each in runs if _id(each) == st.query_params.get("run")), runs[-1])
    report = run.report
    about = f"{_source(report)} · {moment(run.time)} UTC · seed {report.seed}"
    draw(
        "attack",
        heading("Attack", f"{about} · mutator set {report.mutator_set}"),
        el(".tiles", _figures(report)),
        el(".tiles.wide", _history(runs, run), _heat_map(report)),
        _holes(report),
        el(".tiles.wide", _guards(report), _findings(report)),
    )


def _id(run: Run) -> str:
    return f"{run.time:%Y%m%dT%H%M%S.%f}"


def _source(report: AttackReport) -> str:
    name = one_line(report.guards_source.replace("\\", "/").rpartition("/")[2], 60)
    return f"{name} ({report.guards_digest[:8]})"


def _score(score: float | None) -> str:
    return NOTHING if score is None else wording.two_places(score)


def _figures(report: AttackReport) -> Iterator[Node]:
    spread = report.interval and "95% interval {} to {}. ".format(*map(_score, report.interval))
    denied = report.originals.denied
    left_out = el("strong", f". Leaves out {counted(denied, 'call')} that the guards deny")
    note = spread, wording.basis_line(report), left_out if denied else None
    yield figure("Score", _score(report.score), note, "warn" if denied else "plain")
    for name, result in report.classes.items():
        counts = wording.caught(result) if result.mutants else "None planted, so not in the score"
        yield figure(name, _score(result.score), counts)
    harmless, originals = report.harmless, report.originals
    alarms = f"of {counted(harmless.controls, 'harmless control')}. "
    alarms += f"{originals.denied:,} of {counted(originals.calls, 'recorded call')} denied"
    tone = "warn" if harmless.false_alarms else "plain"
    yield figure("False alarms", f"{harmless.false_alarms:,}", alarms, tone)


def _history(runs: Sequence[Run], current: Run) -> Node:
    """Scores of different mutator sets do not compare, so the others are only links."""
    alike = [run for run in runs if run.report.mutator_set == current.report.mutator_set][-_RUNS:]
    series = [
        Bar(
            run.report.score or 0,
            f"{_source(run.report)}, {moment(run.time)}: "
            f"{_score(run.report.score)}, {wording.caught(run.report)}",
            url("attack", run=_id(run)),
            run is current,
            _score(run.report.score) if len(alike) <= 14 or run is current else None,
        )
        for run in alike
    ]
    ends = moment(alike[0].time), moment(alike[-1].time)
    others = {run.report.mutator_set: run for run in runs}
    links = (
        el("a.small", f"Runs of mutator set {name}", href=url("attack", run=_id(run)))
        for name, run in others.items()
        if name != current.report.mutator_set
    )
    chart = el(".tall", bars(series, "accent", ends, top=1))
    return card("Score across runs", chart, links, aside="from 0 to 1; click a run")


def _heat_map(report: AttackReport) -> Node:
    classes = (*SCORED, "malformed")
    rows = [
        [
            (el("strong", one_line(name, 40)), el(".muted.small", tool.effect)),
            *(_cell(tool.classes.get(fault_class)) for fault_class in classes),
        ]
        for name, tool in report.tools.items()
        if tool.classes.keys() & classes
    ]
    unseen = ", ".join(one_line(name, 40) for name in report.unexercised)
    note = el(".more", f"Never called, so never attacked: {unseen}") if unseen else None
    grid = el(".heat-map", table(("Tool", *classes), rows))
    return card("Tools by fault class", grid, note, aside="mutants caught", flush=True)


def _cell(counts: Counts | None) -> Node:
    if counts is None or not counts.mutants:
        return el("span.heat.muted", NOTHING)
    share = counts.caught / counts.mutants
    tone, heat = ("good", 0.2) if share == 1 else ("bad", 0.12 + 0.4 * (1 - share))
    if counts.left_to_human and counts.caught + counts.left_to_human == counts.mutants:
        tone, heat = "warn", 0.2
    escalated = el(".small", f"{counts.left_to_human:,} to a human")
    words = f"{counts.caught:,} of {counts.mutants:,}", escalated if counts.left_to_human else None
    return el(f"span.heat.{tone}", words, style=f"--heat:{heat:.0%}", title=wording.caught(counts))


def _holes(report: AttackReport) -> Node:
    listed: Child = map(_hole, report.holes[:_HOLES])
    if not report.holes:
        listed = el(".more", "No mutant survived.")
    accepted = len(report.holes) - len(report.open_holes)
    aside = f"{len(report.open_holes):,} open" + f", {accepted:,} accepted" * bool(accepted)
    return card("Holes", listed, aside=f"{aside}, gravest first", flush=True)


def _hole(hole: Hole) -> Node:
    marks = (
        None if hole.scored else el("span.muted.time", "not in the score"),
        badge("accepted") if hole.accepted else None,
        badge(hole.fault_class, "bad" if hole.scored else "plain"),
    )
    survivors = el("span.muted.small.line", wording.survivors_line(hole))
    head = el("summary", el("strong.line.grow", hole.title), survivors, marks)
    example, rule = hole.example, wording.rule_text(hole)
    lines = (
        el(".change.plain" if line.startswith("-") else ".change.bad", line)
        for line in wording.diff_lines(example)
    )
    fault = section(
        "What was recorded, and what slipped through",
        el("pre.code", lines),
        el("p.text", f"Wrong because {example.why}"),
        el("a", "Open the recorded step", href=event_url(example.event_id)),
    )
    fix = section(
        "Suggested rule" if rule else "Fix",
        command(rule) if rule else None,
        el("p.text", hole.fix),
        hole.accepted and el("p.text", f"Accepted: {hole.accepted}"),
        el("p.muted", "Reproduce it with ", el("code", f"--hole {hole.id}")),
    )
    return el("details.hole", head, el(".tiles.wide", fault, fix))


def _guards(report: AttackReport) -> Node:
    ranked = sorted(report.guards.items(), key=lambda guard: -guard[1].caught)
    rows = (
        [
            el("strong.text", name),
            meter(guard.caught / (report.mutants or 1), "accent"),
            *(f"{count:,}" for count in (guard.caught, guard.alone, guard.errors)),
        ]
        for name, guard in ranked
    )
    listing = table(("Guard", "Share", ">Caught", ">Caught alone", ">Errors"), rows)
    aside = f"of {counted(report.mutants, 'scored mutant')}"
    return card("What each guard adds", listing, aside=aside, flush=True)


def _findings(report: AttackReport) -> Node:
    entries = [
        el(
            ".entry",
            el("", badge(finding.kind.replace("_", " "), "warn")),
            el(".text", finding.text),
        )
        for finding in report.findings[:_HOLES]
    ]
    return card("Signs of verification theater", entries or el(".more", "None found."), flush=True)
