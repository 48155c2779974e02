"""A whole session as a strip of three lanes, over a slider."""

from collections.abc import Sequence
from math import ceil

from tracekit.dashboards.data.replay import Story
from tracekit.dashboards.data.story import Row
from tracekit.dashboards.view.nodes import Child, Node, el, event_url
from tracekit.dashboards.view.parts import tone_of
from tracekit.dashboards.view.steps import summary, title, tone

_SLOTS = 120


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
