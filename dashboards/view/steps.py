"""The rows of a story: as a list, as a timeline and as a chain of causes."""

from collections.abc import Iterator, Sequence
from math import ceil

from tracekit.dashboards.data.loops import Stretch
from tracekit.dashboards.data.replay import Place, Story
from tracekit.dashboards.data.story import Row, said
from tracekit.dashboards.view.formats import duration
from tracekit.dashboards.view.nodes import Child, Node, el, event_url, url
from tracekit.dashboards.view.parts import badge, tone_of
from tracekit.events.describe import describe
from tracekit.events.encoding import as_text
from tracekit.text import counted, one_line

TIMES = "\N{MULTIPLICATION SIGN}"

_AROUND = 60
_SLOTS = 120
_CHAIN_START, _CHAIN_END = 1, 4
_SPOKEN = ("input", "message", "model_response", "output")
_TITLES = {
    "session_start": "Session started",
    "session_end": "Session ended",
    "model_request": "Model call",
    "model_response": "Assistant",
    "output": "Answer",
    "sub_session": "Sub-session",
}
_SPEAKERS = {"User": "info", "Assistant": "model", "Answer": "model", "Model call": "model"}


def title(row: Row) -> str:
    head = row.head
    if row.is_call:
        return one_line(head.name or "(no name)", 80)
    if head.kind == "state_change":
        return "Session resumed" if head.outcome == "running" else "Session paused"
    spoken = head.name if head.kind in ("input", "message") else None
    return _TITLES.get(head.kind) or one_line(spoken or head.kind, 30).capitalize()


def summary(row: Row) -> str:
    """The row in a line, apart from its title and status."""
    head = row.head
    if head.data is None:
        return "(erased)"
    payload = head.payload
    if row.is_call:
        arguments = payload.get("arguments")
        if not isinstance(arguments, dict):
            return one_line(as_text(arguments))
        return one_line(", ".join(f"{key}: {as_text(value)}" for key, value in arguments.items()))
    if head.kind in (*_SPOKEN, "state_change", "session_end"):
        return one_line(said(head) or payload.get("reason") or payload.get("error") or "", 160)
    return one_line(describe(head))


def tone(row: Row) -> str:
    if row.problem or row.status == "awaiting":
        return "bad" if row.problem else "warn"
    return "good" if row.is_call and row.status == "ok" else _SPEAKERS.get(title(row), "plain")


def status_badge(row: Row) -> Node | None:
    """Nothing for what simply went well."""
    if row.problem and row.problem.actor == "shadow":
        return badge("would be denied", "warn")
    return None if row.status == "ok" or row.number == 0 else badge(row.status)


def glyph(row: Row) -> Node:
    letter = "ƒ" if row.is_call else title(row)[0] if row.head.kind in _SPOKEN else "•"
    return el(f".glyph.{tone(row)}", letter, aria_hidden="true")


def step(stretch: Stretch, view: str | None = None, *, current: bool = False) -> Node:
    row = stretch.first
    times = badge(f"{TIMES} {len(stretch.repeats):,}", tone(row)) if stretch.is_loop else None
    others = [_tally(tool, rows) for tool, rows in stretch.other_calls.items()]
    timed = (e for each in stretch.rows for e in each.of_kind("model_response", "tool_result"))
    took_ms = sum(event.duration_ms or 0 for event in timed)
    took = el("span.muted.time", duration(took_ms / 1000)) if took_ms >= 1 else None
    head = el(".row", el("strong.line", title(row)), times, status_badge(row), el(".grow"), took)
    between = el(".line.small.toned.warn", "between them: " + ", ".join(others)) if others else None
    return el(
        "a.step",
        glyph(row),
        el("", head, el(".line.muted.small", summary(row)), between),
        href=event_url(row.head.event_id, view),
        aria_current="step" if current else None,
    )


def _tally(tool: str, rows: Sequence[Row]) -> str:
    problems = sum(1 for row in rows if row.problem)
    return f"{tool} {TIMES} {len(rows):,}" + f" ({problems:,} went wrong)" * bool(problems)


def step_list(lineage: Sequence[Place], view: str | None) -> Iterator[Child]:
    """The rows around the outermost place, with the sub-sessions that lead further in opened."""
    place, inner = lineage[0], lineage[1:]
    stretches, here = place.story.stretches, place.story.position(place.row)
    start, stop = max(here - _AROUND, 0), here + _AROUND
    if start:
        yield _more(f"↑ {start:,} earlier", stretches[start - 1], view)
    for position, stretch in enumerate(stretches[start:stop], start):
        yield step(stretch, view, current=position == here and not inner)
        opened = inner[0].story.trace.session_id if inner and position == here else None
        for child in dict.fromkeys(filter(None, [*stretch.first.children, opened])):
            if child == opened:
                yield el(".nested", step_list(inner, view))
            else:
                yield el(
                    "a.more.nested", "▸ Open the sub-session", href=url("replay", session=child)
                )
    if stop < len(stretches):
        yield _more(f"↓ {len(stretches) - stop:,} later", stretches[stop], view)


def _more(words: str, stretch: Stretch, view: str | None) -> Node:
    return el("a.more", words, href=event_url(stretch.first.head.event_id, view))


def chain(lineage: Sequence[Place], view: str | None = None) -> Node:
    """Each cause under its own cause. The middle of a long chain is folded."""
    causes = [stretch for place in lineage for stretch in place.causes() if stretch.first.number]
    hidden = causes[_CHAIN_START:-_CHAIN_END]
    if len(hidden) < 2:
        return el(".chain", (step(stretch, view) for stretch in causes))
    return el(
        ".chain",
        (step(stretch, view) for stretch in causes[:_CHAIN_START]),
        el(
            "details",
            el("summary", counted(len(hidden), "more cause")),
            (_more("↑ Further back", stretch, view) for stretch in hidden[:-_AROUND][-1:]),
            (step(stretch, view) for stretch in hidden[-_AROUND:]),
        ),
        (step(stretch, view) for stretch in causes[-_CHAIN_END:]),
    )


def timeline(story: Story, current: Row, view: str | None, *controls: Child) -> Node:
    """The whole session in order, in three lanes, over a slider that stops at every row."""
    rows = story.rows
    size = ceil(len(rows) / _SLOTS)
    slots = [rows[start : start + size] for start in range(0, len(rows), size)]
    slider = el(
        "input",
        type="range",
        max=len(rows) - 1,
        value=current.number,
        style=f"width:calc({1 - 1 / len(rows):.1%} + 14px)",
        aria_label="Scrub through the session",
        data_stops=" ".join(str(row.head.seq) for row in rows),
        data_address=event_url(rows[0].head.event_id, view),
    )
    return el(
        ".card.timeline",
        el(".lane-names", (el("span", name) for name in ("Messages", "Tools", "Guards"))),
        el(".lanes", (_slot(slot, current, view) for slot in slots)),
        el(".row", controls),
        el(""),
        el("", slider),
        el(".muted.small.right", f"{current.number + 1:,} of {len(rows):,}"),
    )


def _slot(rows: Sequence[Row], current: Row, view: str | None) -> Node:
    """A lane shows the gravest thing that happened in the slot, and a click leads to it."""
    decisions = (e for row in rows for e in row.of_kind("decision"))
    lanes = (
        {tone(row) for row in rows if not row.is_call},
        {tone(row) for row in rows if row.is_call},
        {tone_of(decision.outcome) for decision in decisions},
    )
    order = ("bad", "warn", "info", "model", "good", "plain")
    marks = (next((f"i.{name}" for name in order if name in lane), "i") for lane in lanes)
    target = next((row for row in rows if row.problem), rows[0])
    return el(
        "a.slot",
        map(el, marks),
        href=event_url(target.head.event_id, view),
        title=f"{target.head.time:%H:%M:%S} {title(target)} {summary(target)}",
        tabindex=-1,
        aria_current="step" if rows[0].number <= current.number <= rows[-1].number else None,
    )
