"""The holes of an attack, each with its mutant and its fix."""

from collections.abc import Collection

from tracekit.adversarial.report import Hole
from tracekit.adversarial.reports import wording
from tracekit.adversarial.reports.runs import KeptRun
from tracekit.dashboards.data.attacks import run_id
from tracekit.dashboards.data.hole_rule import Retried
from tracekit.dashboards.view.nodes import Child, Node, el, event_url, url
from tracekit.dashboards.view.parts import badge, button, card, command, notice, section, ticked
from tracekit.text import counted

MOST_HOLES = 200
NOT_STORED = "Its session is not in this store. `tracekit import` the attacked files to open it."


def holes_card(run: KeptRun, stored: Collection[str]) -> Node:
    """Only an example whose session is among `stored` has links."""
    report = run.report
    listed: list[Child] = [
        _hole(run, hole, hole.example.session_id in stored) for hole in report.holes[:MOST_HOLES]
    ]
    if more := len(report.holes) - len(listed):
        listed.append(el(".more", ticked(f"`tracekit attack --all` lists {more:,} more.")))
    accepted = len(report.holes) - len(report.open_holes)
    aside = f"{len(report.open_holes):,} open" + f", {accepted:,} accepted" * bool(accepted)
    none = el(".more", "No mutant survived." if report.planted else "No fault was planted.")
    return card("Holes", listed or none, aside=f"{aside}, gravest first", flush=True)


def try_button(run: KeptRun, hole: Hole) -> Node | None:
    address = url("what-if", run=run_id(run), hole=hole.id)
    return button("Try this rule in What if", address, primary=True) if hole.rule else None


def _hole(run: KeptRun, hole: Hole, is_stored: bool) -> Node:
    apart = "scored apart" if hole.fault_class == "answers" else "not in the score"
    is_scored = hole.scored or (hole.fault_class == "answers" and run.report.scored_by_answers)
    marks = (
        None if is_scored else el("span.muted.time", apart),
        badge("accepted") if hole.accepted else None,
        badge(hole.fault_class, "bad" if is_scored else "plain"),
    )
    survivors = el("span.muted.small.text", wording.survivors_line(hole))
    head = el("summary", el("strong.text.grow", ticked(hole.title)), survivors, marks)
    example, rule = hole.example, wording.rule_text(hole)
    lines = (
        el(".change.plain" if line.startswith("-") else ".change.bad", line)
        for line in wording.diff_lines(example)
    )
    links = (
        button("See it beside its session", url("beside", run=run_id(run), hole=hole.id)),
        button("Open the recorded step", event_url(example.event_id)),
    )
    unlinked = el("span.mono", example.event_id), " · ", ticked(NOT_STORED)
    fault = section(
        "What was recorded, and what slipped through",
        el("pre.code", lines),
        el("p.text", ticked(f"Wrong because {example.why}")),
        el(".row", links) if is_stored else el("p.muted.small.text", unlinked),
    )
    fix = section(
        "Suggested rule" if rule else "Fix",
        command(rule) if rule else None,
        el("p.text", ticked(hole.fix)),
        hole.accepted and el("p.text", f"Accepted: {hole.accepted}"),
        el(
            ".row",
            try_button(run, hole),
            el("span.muted", ticked(f"Reproduce it with `--hole {hole.id}`")),
        ),
    )
    return el("details.hole", head, el(".tiles.wide", fault, fix), data_key=hole.id)


def retried_notice(hole: Hole, retried: Retried) -> Node:
    """Whether edited guards close a hole."""
    counts, denied = retried.counts, retried.calls_denied
    basis = f"Its faults were planted again in {counted(retried.sessions, 'session')}."
    if denied:
        basis += (
            f" These guards deny {counted(denied, 'recorded call')}, whose faults are left out."
        )
    if not counts.mutants:
        return notice("warn", "Untested: no fault of this hole could be planted", basis)
    basis += f" In the attack, {hole.survivors:,} of {hole.mutants:,} survived."
    closed = counts.caught == counts.mutants and not counts.undecided
    tone = "bad" if not closed else "warn" if denied else "good"
    return notice(tone, f"{'Closed' if closed else 'Still open'}: {wording.caught(counts)}", basis)
