"""Incident replay: step through a session, and see why each thing happened."""

import re
from collections.abc import Iterator, Sequence

import streamlit as st

from tracekit.adversarial.playback.kept import kept_departure
from tracekit.dashboards.data.guards import limits_at
from tracekit.dashboards.data.problems import SessionTree, Surveys
from tracekit.dashboards.data.replay import Stories, StoryRow
from tracekit.dashboards.data.search import search_patterns, searched_text, value_pattern
from tracekit.dashboards.data.story import Row
from tracekit.dashboards.options import DashboardOptions
from tracekit.dashboards.pages.choosing import ask_for_a_session, session_param
from tracekit.dashboards.view import steps
from tracekit.dashboards.view.banner import banner
from tracekit.dashboards.view.canvas import draw, number_param, redraw_when, visit
from tracekit.dashboards.view.charts import meter
from tracekit.dashboards.view.conversation import conversation
from tracekit.dashboards.view.details import details, raw_events
from tracekit.dashboards.view.formats import compact, dollars, duration, moment
from tracekit.dashboards.view.marks import excerpt, has_mark, marked
from tracekit.dashboards.view.nodes import Child, Node, el, event_url, url
from tracekit.dashboards.view.parts import Stops, badge, button, heading, section, stepper, tabs
from tracekit.dashboards.view.timeline import timeline
from tracekit.events.record import split_event_id
from tracekit.text import counted, one_line

_VIEWS = {None: "Details", "conversation": "Conversation", "events": "Events"}


def show(options: DashboardOptions) -> None:
    session_id = session_param()
    if session_id is None:
        ask_for_a_session(options.store, "Incident replay", "replay")
        return
    stories = Stories(options.store.load)
    surveys = Surveys(stories)
    place = _place(stories, surveys, session_id)
    story, lineage = place.story, stories.lineage(place)
    survey = surveys.of(story)
    view = st.query_params.get("view") if st.query_params.get("view") in _VIEWS else None
    panes = _steps(lineage, surveys, view), _selected(lineage, view), _why(lineage, view)
    strip = timeline(story, place.row, view, _controls(place, survey, view))
    departed = kept_departure(options.store, session_id) is not None
    draw(
        "replay", _heading(lineage, departed), banner(survey, place.row), strip, el(".panes", panes)
    )
    if stories.any_open:
        redraw_when(stories.have_changed)


def _place(stories: Stories, surveys: Surveys, session_id: str) -> StoryRow:
    """The place that the address names. A session's opening stays put while the session grows."""
    story = stories.session(session_id)
    if event_id := st.query_params.get("event"):
        visit().clear()
        return stories.at(event_id)
    if st.query_params.get("follow"):
        return StoryRow(story, story.rows[-1])
    return stories.at(visit().setdefault(session_id, surveys.of(story).opening.event_id))


def _heading(lineage: Sequence[StoryRow], has_departed_replay: bool) -> Node:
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
    beside = button("Beside its replay", url("beside", session=trace.session_id))
    return heading(
        (one_line(trace.name, 60), marks),
        (el("span.mono", one_line(trace.session_id, 80)), f" · {moment(start.time)} UTC", parents),
        el(".totals", (el("", el(".label", k), el("strong", v)) for k, v in totals.items())),
        el(".gap"),
        beside if has_departed_replay else None,
        button("What if…", url("what-if", event=lineage[-1].event_id)),
        button("Evidence", url("audit", session=trace.session_id)),
    )


def _controls(place: StoryRow, survey: SessionTree, view: str | None) -> Iterator[Node]:
    story, event_id = place.story, st.query_params.get("event")
    asked = split_event_id(event_id)[1] if event_id else place.row.head.seq
    firsts = [stretch.first.head.seq for stretch in story.stretches]
    stops = Stops(firsts, event_url(place.event_id, view), asked, firsts[story.position(place.row)])
    problems = [problem.row.head.seq for problem in survey.problems]
    yield stepper("← Back", "ArrowLeft", stops, back=True)
    yield stepper("Next →", "ArrowRight", stops)
    yield stepper("Next problem", "p", stops._replace(numbers=problems, here=place.row.head.seq))
    if story.is_open and st.query_params.get("follow") and not event_id:
        yield button("Following", event_url(place.event_id, view), primary=True)
    elif story.is_open:
        yield button("Follow", url("replay", view=view, session=story.trace.session_id, follow=1))


def _first(rows: Sequence[Row], view: str | None) -> str | None:
    return event_url(rows[0].head.event_id, view) if rows else None


def _steps(lineage: Sequence[StoryRow], surveys: Surveys, view: str | None) -> Node:
    story = lineage[0].story
    count = el("span.muted", counted(len(story.trace.records), "event"))
    rows = el(
        ".pane",
        steps.step_list(lineage, surveys, view),
        data_key=story.trace.session_id,
        data_grows="" if story.is_open else None,
    )
    return el("section.card", el("header", el("h2", "Steps"), count), rows, aria_label="Steps")


def _selected(lineage: Sequence[StoryRow], view: str | None) -> Node:
    place, page = lineage[-1], number_param("page", 1)
    row, search, value = place.row, st.query_params.get("mark"), st.query_params.get("value")
    body: Child
    if view == "conversation":
        body = conversation(place, page)
    elif view == "events":
        body = raw_events(row)
    else:
        body = _with_marks(el("", details(lineage)), row, search or "", value or "")
    name = steps.glyph(row), el("h2.line", steps.title(row)), steps.status_badge(row)
    links = {label: event_url(place.event_id, key) for key, label in _VIEWS.items()}
    link = event_url(place.event_id, view)
    copy = el("a.small", "Copy link", href=link, data_copy="", data_key=link)
    head = el("header", el(".row.grow", name), copy, tabs(links, _VIEWS[view]))
    from_end = "" if view == "conversation" else None
    shows = f"{place.event_id} {view} {page} {search} {value}"
    pane = el(".pane.stack", body, data_key=shows, data_from_end=from_end)
    return el("section.card", head, _within_loop(place, view), pane, aria_label="Selected step")


def _with_marks(shown: Node, row: Row, search: str, value: str) -> Child:
    """The parts of `shown`, with the words of a search or the value of an origin marked."""
    patterns = [value_pattern(value)] if value.strip() else search_patterns(search)
    if not patterns:
        return shown.children
    pattern = re.compile("|".join(patterns))
    # A call is an origin through its result, though its arguments may hold the value too.
    only = "Result" if value and row.is_call else None
    parts = [
        marked(part, pattern) if only in (None, part.attributes.get("data-key")) else part
        for part in shown.children
        if isinstance(part, Node)
    ]
    if any(map(has_mark, parts)):
        return parts
    texts = (searched_text(event.payload) for event in row.events)
    hit = next(filter(None, (excerpt(text, pattern) for text in texts)), None)
    return hit and section("Match, in what is not shown below", el(".text.excerpt", hit)), parts


def _within_loop(place: StoryRow, view: str | None) -> Child:
    """Where a row stands in its loop. Earlier and Later also stop between folded repeats."""
    story, number = place.story, place.row.number
    folded = story.stretch(place.row)
    loop = story.loop(folded.first)
    if loop is None:
        return None
    done = sum(row.number <= number for row in loop.repeats)
    word = "Repeat" if loop.repeats[done - 1] is place.row else "After repeat"
    rows = sorted((*loop.repeats, *folded.rows), key=lambda row: row.number)
    earlier = [row for row in rows if row.number < number]
    later = [row for row in rows if row.number > number]
    others = (
        button(f"{one_line(tool, 24)} {steps.TIMES} {len(calls):,}", _first(ahead or calls, view))
        for tool, calls in list(folded.other_calls.items())[:3]
        for ahead in [[row for row in calls if row.number > number]]
    )
    return el(
        ".row.loop",
        el("strong.grow", f"{word} {done:,} of {len(loop.repeats):,}"),
        others,
        button("Earlier", _first(earlier[-1:], view)),
        button("Later", _first(later, view)),
        button("Last", _first(later[-1:], view)),
    )


def _why(lineage: Sequence[StoryRow], view: str | None) -> Node:
    chain = steps.chain(lineage, view)
    causes = chain if chain.children else el("p.muted", "Nothing came before this.")
    pane = el(".pane.stack", causes, data_key=lineage[-1].event_id)
    head = el("header", el("h2", "Why it happened"), el("span.muted", "cause to effect"))
    spent = el("footer", section("Spent before this step", el(".budget", _budget(lineage[-1]))))
    return el("section.card", head, pane, spent, aria_label="Causes")


def _budget(place: StoryRow) -> Iterator[Node]:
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
