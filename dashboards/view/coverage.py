"""What an attack found to be tested or hollow, and what it left untested."""

from collections.abc import Iterator

from tracekit.adversarial.faults.mutant import SCORED
from tracekit.adversarial.playback.results import PlaybackResult
from tracekit.adversarial.playback.wording import account
from tracekit.adversarial.report import AttackReport, Counts
from tracekit.adversarial.reports import wording
from tracekit.dashboards.view.formats import NOTHING
from tracekit.dashboards.view.nodes import Child, Node, el
from tracekit.dashboards.view.parts import badge, card, folded, table, ticked
from tracekit.text import counted, one_line

_MOST_LISTED = 200
_MEANINGS = {
    "tested": "stopped a fault",
    "hollow": "passed every fault that reached it",
    "untested": "met no fault, so nothing is known",
}


def legend() -> Node:
    meanings = ((badge(state), el("span.muted.small", m)) for state, m in _MEANINGS.items())
    return el(".row", meanings)


def tools_card(report: AttackReport) -> Node:
    """Each tool that was attacked or should have been, by class of fault."""
    planted = {name for tool in report.tools.values() for name in tool.classes}
    classes = [name for name in (*SCORED, "malformed", "results") if name in planted]
    untested = dict.fromkeys(each.what for each in report.untested if each.kind == "tool")
    rows: list[list[Child]] = [
        [
            (el("strong.text", one_line(name, 80)), el(".muted.small", tool.effect)),
            badge("untested" if name in untested else tool.state),
            *(_cell(tool.classes.get(fault_class)) for fault_class in classes),
        ]
        for name, tool in sorted(report.tools.items(), key=lambda each: _rank(each[1].state))
        if tool.classes or tool.state or name in untested
    ]
    rows += [
        [
            (el("strong.text", one_line(name, 80)), el(".muted.small", "never called")),
            badge("untested"),
            *(_cell(None) for _ in classes),
        ]
        for name in report.unexercised
    ]
    grid = el(".heat-map", table(("Tool", "State", *classes), rows))
    body = grid if rows else el(".more", "No tool was attacked.")
    return card("Tools by fault class", body, aside="mutants caught", flush=True)


def _rank(state: str | None) -> int:
    """What needs attention comes first."""
    return ("hollow", "untested", "tested", None).index(state)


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


def guards_card(report: AttackReport) -> Node:
    ranked = sorted(report.guards.items(), key=lambda g: (_rank(g[1].state), -g[1].caught))
    rows = (
        [
            el("strong.text", name),
            badge(guard.state),
            wording.reached_by(report, name) if guard.state else NOTHING,
            *(f"{count:,}" for count in (guard.fired, guard.caught, guard.alone, guard.errors)),
        ]
        for name, guard in ranked
    )
    columns = ("Guard", "State", ">Reached", ">Stopped", ">Scored", ">Alone", ">Errors")
    about = "Scored: the stopped mutants that count in a score. Alone: no other guard caught them."
    body: Child = el(".scrolls", table(columns, rows)), el(".more", about)
    title = "What each guard adds" if report.attacked == "guards" else "What each check adds"
    return card(title, body if ranked else el(".more", "None."), aside="mutants", flush=True)


def untested_card(report: AttackReport) -> Node:
    entries = [
        el(
            ".entry",
            el(".text", badge(group.label, "warn"), " ", el("strong", ticked(_names(group.names)))),
            el(".text", ticked(group.why), " ", el("span.muted", ticked(group.remedy))),
        )
        for group in wording.untested_groups(report.untested)[:_MOST_LISTED]
    ]
    none = "Nothing is listed." if report.coverage else "This report does not say."
    body = el(".scrolls", entries) if entries else el(".more", none)
    return card("Untested", body, aside="the score says nothing of these", flush=True)


def _names(names: list[str]) -> str:
    more = len(names) - _MOST_LISTED
    return ", ".join(names[:_MOST_LISTED]) + f" and {more:,} more" * (more > 0)


def findings_card(report: AttackReport) -> Node:
    found = [(each.kind.replace("_", " "), each.text) for each in report.findings]
    found += [
        (
            "drill not held",
            f"{each.name}: {each.detail}" + f" Set {each.remedy}." * bool(each.remedy),
        )
        for each in report.drills
        if each.status == "not_held"
    ]
    entries = [
        el(".entry", el(".text", badge(kind, "warn"), " ", ticked(text)))
        for kind, text in found[:_MOST_LISTED]
    ]
    body = el(".scrolls", entries) if entries else el(".more", "None found.")
    return card("Signs of verification theater", body, flush=True)


def playback_card(playback: PlaybackResult) -> Node:
    """How the runs of `--agent` went."""
    lines = (
        el("p.text.small.indented" if line.startswith(" ") else "p.text", ticked(line.strip()))
        for line in account(playback)
    )
    return card("The agent's own code was run", el(".stack.tight", lines, _left_out(playback)))


def _left_out(playback: PlaybackResult) -> Iterator[Node]:
    if playback.left_out:
        words = f"Left out, for not replaying cleanly: {counted(len(playback.left_out), 'session')}"
        runs = (
            el(".text.small", el("span.mono", run.session_id), f": {run.departure.what}")
            for run in playback.left_out[:_MOST_LISTED]
            if run.departure
        )
        yield folded(el("strong.toned.warn", words), el(".stack.tight", runs))
