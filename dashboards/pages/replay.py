"""Incident replay: step through a session, and see why each thing happened."""

from collections.abc import Iterator, Sequence

import streamlit as st

from tracekit.dashboards.data.guards import limits_at
from tracekit.dashboards.data.replay import Place, Stories, Story
from tracekit.dashboards.data.story import Row
from tracekit.dashboards.pages.choosing import ask_for_a_session, session_param
from tracekit.dashboards.setting import Setting
from tracekit.dashboards.view import steps
from tracekit.dashboards.view.canvas import draw, number_param, redraw_when
from tracekit.dashboards.view.charts import meter
from tracekit.dashboards.view.conversation import conversation
from tracekit.dashboards.view.details import details, raw_events, section
from tracekit.dashboards.view.formats import compact, dollars, duration, moment
from tracekit.dashboards.view.nodes import Child, Node, el, event_url, url
from tracekit.dashboards.view.parts import badge, button, heading, notice, tabs
from tracekit.events.describe import describe
from tracekit.events.encoding import as_text
from tracekit.text import counted, one_line

_VIEWS = {None: "Details", "conversation": "Conversation", "events": "Events"}
_VERBS = {
    "error": "failed",
    "failed": "in failure",
    "timeout": "timed out",
    "unknown": "has an unknown result",
    "expired": "was not approved in time",
    "interrupted": "when its process died",
    **{status: f"was {status}" for status in ("denied", "rejected", "withheld")},
}
_OVER = ("completed", "failed", "cancelled")


def show(setting: Setting) -> None:
    session_id = session_param()
    if session_id is None:
        ask_for_a_session(setting.store, "Incident replay", "replay")
        return
    stories = Stories(setting.store.load)
    story, event_id = stories.session(session_id), st.query_params.get("event")
    place = stories.at(event_id) if event_id else Place(story, story.opening)
    lineage = stories.lineage(place)
    view = st.query_params.get("view") if st.query_params.get("view") in _VIEWS else None
    panes = _steps(lineage, view), _selected(place, view), _why(lineage, view)
    timeline = steps.timeline(story, place.row, view, _controls(place, view))
    draw("replay", _heading(lineage), _verdict(story), timeline, el(".panes", panes))
    if story.trace.status not in _OVER:
        redraw_when(lambda: setting.store.load(session_id) != story.trace)


def _heading(lineage: Sequence[Place]) -> Node:
    story = lineage[-1].story
    trace, start = story.trace, story.trace.records[0]
    replies = [record for record in trace.records if record.kind == "model_response"]
    costs = [reply.cost_usd for reply in replies if reply.cost_usd is not None]
    tokens = sum((reply.input_tokens or 0) + (reply.output_tokens or 0) for reply in replies)
    totals = {
        "Calls": compact(sum(row.is_call for row in story.rows)),
        "Tokens": compact(tokens or None),
        "Cost": dollars(sum(costs) if costs else None),
        "Duration": duration((trace.records[-1].time_us - start.time_us) / 1e6 or None),
    }
    parents = (
        (" · within ", el("a", one_line(p.story.trace.name, 40), href=event_url(p.event_id)))
        for p in lineage[-2:-1]
    )
    guarded = any(record.kind == "guards" for record in trace.records)
    marks = badge(trace.status), badge(start.actor or ("guarded" if guarded else "no guards"))
    return heading(
        (one_line(trace.name, 60), marks),
        (el("span.mono", one_line(trace.session_id, 80)), f" · {moment(start.time)} UTC", parents),
        el(".totals", (el("", el(".label", k), el("strong", v)) for k, v in totals.items())),
        el(".gap"),
        button("What if…", url("what-if", event=lineage[-1].event_id)),
        button("Evidence", url("audit", session=trace.session_id)),
    )


def _verdict(story: Story) -> Node:
    """What a reader should know before anything else."""
    waiting = any(row.is_call and row.status == "awaiting" for row in story.rows)
    answer = button("A call waits for approval", url("approvals")) if waiting else None
    died = "Its process died before the session ended." if story.trace.interrupted else ""
    if not story.problems:
        words = died or "No call of this session failed, was denied or went into a loop."
        return notice("warn" if died or waiting else "plain", words, None, answer)
    row = story.problems[0]
    stretch = story.stretch(row)
    what = f"{steps.title(row)} {_verb(row)}"
    if stretch.is_loop:
        what += f" {len(stretch.repeats):,} times with the same arguments"
        for tool, rows in stretch.other_calls.items():
            what += f", and {tool} was called {counted(len(rows), 'time')} in between"
    cause = steps.summary(row)
    if row.problem:
        result = row.problem.payload.get("result")
        cause = one_line(describe(row.problem) if result is None else as_text(result), 200)
    jump = button("Jump to first problem", event_url(row.head.event_id), primary=True)
    return notice("bad", one_line(what, 200), f"{cause} {died}", answer, jump)


def _verb(row: Row) -> str:
    if row.problem is None:
        return "was called"
    if row.problem.actor == "shadow":
        return "would have been denied"
    if row.is_call and row.problem.kind == "sub_session":
        return "led to a sub-session that did not complete"
    return _VERBS.get(row.status or "", "was stopped")


def _controls(place: Place, view: str | None) -> Iterator[Node]:
    story, here = place.story, place.story.position(place.row)
    earlier = [stretch.first for stretch in story.stretches[max(here - 1, 0) : here]]
    later = [stretch.first for stretch in story.stretches[here + 1 : here + 2]]
    problems = [row for row in story.problems if story.position(row) > here]
    yield button("← Back", _first(earlier, view), key="ArrowLeft")
    yield button("Next →", _first(later, view), key="ArrowRight")
    yield button("Next problem", _first(problems, view), key="p")


def _first(rows: Sequence[Row], view: str | None) -> str | None:
    return event_url(rows[0].head.event_id, view) if rows else None


def _steps(lineage: Sequence[Place], view: str | None) -> Node:
    story = lineage[0].story
    count = el("span.muted", counted(len(story.trace.records), "event"))
    rows = el(".pane", steps.step_list(lineage, view), data_pane="steps")
    return el("section.card", el("header", el("h2", "Steps"), count), rows, aria_label="Steps")


def _selected(place: Place, view: str | None) -> Node:
    row = place.row
    page = number_param("page", 1)
    body: Child
    if view == "conversation":
        body = conversation(place, page)
    else:
        body = raw_events(row) if view == "events" else details(place)
    name = steps.glyph(row), el("h2.line", steps.title(row)), steps.status_badge(row)
    links = {label: event_url(place.event_id, key) for key, label in _VIEWS.items()}
    copy = el("a.small", "Copy link", href=event_url(place.event_id, view), data_copy="")
    head = el("header", el(".row.grow", name), copy, tabs(links, _VIEWS[view]))
    from_end = "" if view == "conversation" else None
    shows = f"{place.event_id} {view} {page}"
    pane = el(".pane.stack", body, data_pane=shows, data_from_end=from_end)
    return el("section.card", head, _within_loop(place, view), pane, aria_label="Selected step")


def _within_loop(place: Place, view: str | None) -> Child:
    stretch, number = place.story.stretch(place.row), place.row.number
    if not stretch.is_loop:
        return None
    done = sum(row.number <= number for row in stretch.repeats)
    word = "Repeat" if stretch.repeats[done - 1] is place.row else "After repeat"
    at = number - stretch.first.number
    others = (
        button(f"{one_line(tool, 24)} {steps.TIMES} {len(rows):,}", _first(ahead or rows, view))
        for tool, rows in list(stretch.other_calls.items())[:3]
        for ahead in [[row for row in rows if row.number > number]]
    )
    return el(
        ".row.loop",
        el("strong.grow", f"{word} {done:,} of {len(stretch.repeats):,}"),
        others,
        button("Earlier", _first(stretch.rows[max(at - 1, 0) : at], view)),
        button("Later", _first(stretch.rows[at + 1 :], view)),
        button("Last", _first(stretch.rows[at + 1 :][-1:], view)),
    )


def _why(lineage: Sequence[Place], view: str | None) -> Node:
    chain = steps.chain(lineage, view)
    causes = chain if chain.children else el("p.muted", "Nothing came before this.")
    pane = el(".pane.stack", causes)
    head = el("header", el("h2", "Why it happened"), el("span.muted", "cause to effect"))
    spent = el("footer", section("Spent before this step", el(".budget", _budget(lineage[-1]))))
    return el("section.card", head, pane, spent, aria_label="Causes")


def _budget(place: Place) -> Iterator[Node]:
    spent, limits = place.spent, limits_at(place.story.trace, place.row.head)
    for name, key, used, words in (
        ("Calls", "steps", place.history.count() + spent.related_steps, compact),
        ("Tokens", "tokens", spent.tokens, compact),
        ("Cost", "cost_usd", spent.cost_usd, dollars),
        ("Time", "timeout_s", spent.elapsed_s, duration),
    ):
        limit = limits.get(key)
        shown = words(used if used or key == "steps" else None)
        of = None if limit is None else el("span.muted", f" of {words(limit)}")
        gauge = meter(used / limit, "bad" if used >= limit else "accent") if limit else None
        yield el(".small", el(".muted", name), el("strong", shown), of, gauge)
