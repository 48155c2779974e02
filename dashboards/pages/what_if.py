"""What if: other guards or other arguments, on what was recorded."""

import streamlit as st

from tracekit.dashboards.data import sessions, what_if
from tracekit.dashboards.data.guards import Guards, guards_of, recorded_versions
from tracekit.dashboards.data.replay import Story
from tracekit.dashboards.data.story import Row
from tracekit.dashboards.pages.choosing import ask_for_a_session, session_param
from tracekit.dashboards.setting import Setting
from tracekit.dashboards.view import steps
from tracekit.dashboards.view.canvas import draw, key_of
from tracekit.dashboards.view.details import replayed
from tracekit.dashboards.view.formats import pretty
from tracekit.dashboards.view.nodes import Node, el, event_url, url
from tracekit.dashboards.view.parts import badge, button, card, heading, notice, table
from tracekit.errors import GuardsError
from tracekit.events.trace import Trace
from tracekit.gate import Gate, load_gate
from tracekit.store import Store
from tracekit.text import counted, one_line

_BLANK = Guards("guards.yaml", "version: 1\nlimits: {steps: 50, repeats: 3}\n")
_MOST_CALLS = 300
_MOST_CHANGES = 30


def show(setting: Setting) -> None:
    session_id = session_param()
    if session_id is None:
        ask_for_a_session(setting.store, "What if", "what-if")
        return
    story = Story(setting.store.load(session_id))
    trace, event_id = story.trace, st.query_params.get("event")
    about = el("span.mono", one_line(session_id, 80)), " · No tool runs, and nothing is saved."
    back = event_url(event_id) if event_id else url("replay", session=session_id)
    draw("heading", heading("What if", about, button("Back to the replay", back)))
    editor, results = st.columns([5, 6], gap="medium")
    with editor:
        guards = _edit_guards(setting, trace)
        edited = _edit_call(story, story.row(event_id) if event_id else story.opening)
        st.button("Replay", type="primary")  # leaving a field is what sends its text
    with results:
        try:
            gate = guards.gate()
            own = what_if.impact([trace], gate)
            draw("this-session", _impact("This session", own, "with the recorded arguments"))
            draw("other-sessions", _other_sessions(setting.store, trace, gate))
            if edited is not None:
                draw("call", _edited_call(trace, gate, *edited))
        except GuardsError as error:
            draw("mistake", notice("bad", "These guards cannot be replayed", str(error)))


def _edit_guards(setting: Setting, trace: Trace) -> Guards:
    own = guards_of(trace)
    given = Guards.of(load_gate(setting.guards).files) if setting.guards else None
    starts = {"This session's guards": own, "The guards given to --guards": given}
    recorded = {v.label: v for v in recorded_versions(setting.store)}
    options = [*(label for label, guards in starts.items() if guards), *recorded, "Simple limits"]
    chosen = st.selectbox("Start from", options, key=key_of(trace.session_id))
    start = starts.get(chosen)
    if version := recorded.get(chosen):
        start = guards_of(setting.store.load(version.session_id), version.digest)
    start = start or _BLANK
    return start._replace(text=st.text_area("Guards", start.text, height=390))


def _edit_call(story: Story, selected: Row) -> tuple[Row, str] | None:
    firsts = (stretch.first for stretch in story.stretches)
    rows = {row.number: row for row in (selected, *firsts) if row.is_call and row.head.data}
    if not rows:
        return None
    numbers = sorted(list(rows)[:_MOST_CALLS])
    labels = {
        n: f"#{rows[n].head.seq} {steps.title(rows[n])} {steps.summary(rows[n])}" for n in numbers
    }
    at = numbers.index(selected.number) if selected.number in rows else 0
    key = key_of(selected.head.event_id, "call")
    row = rows[st.selectbox("Call", numbers, at, labels.__getitem__, key=key)]
    return row, st.text_area("Arguments", pretty(row.head.payload.get("arguments")), height=120)


def _edited_call(trace: Trace, gate: Gate, row: Row, text: str) -> Node:
    checked = what_if.with_arguments(trace, row.head.event_id, text, gate)
    before = checked.recorded.outcome if checked.recorded else None
    name = f"Call #{row.head.seq}, {steps.title(row)}, with these arguments"
    return card(name, replayed(checked.decision), aside=_shift(before, checked.decision.outcome))


def _other_sessions(store: Store, trace: Trace, gate: Gate) -> Node:
    part, total = sessions.newest(store, like=trace)
    title = "Other sessions that call these tools"
    if not total:
        return card(title, el("p.muted", "There are none."))
    found = what_if.impact(sessions.for_a_while(part), gate)
    scope = f"all {total:,}"
    if found.sessions < total:
        scope = f"the newest {found.sessions:,} of {total:,}; `tracekit check` replays all"
    return _impact(title, found, scope)


def _shift(before: str | None, after: str) -> Node:
    return el(".row.together", badge(before or "no guard"), el("span.muted", "→"), badge(after))


def _impact(title: str, found: what_if.Impact, aside: str) -> Node:
    counts = [
        f"{found.changed(kind):,} of {counted(found.steps[kind], kind)}"
        for kind in ("call", "result", "answer")
        if kind == "call" or found.changed(kind)
    ]
    headline = el(".headline", el("strong", " and ".join(counts)), " would change")
    doubts = (
        found.errors and f"A guard's error denies {counted(found.errors, 'step')}.",
        found.redacted and f"In {counted(found.redacted, 'step')} a guard read a redacted value.",
    )
    changes = sorted(found.changes.items(), key=lambda change: -change[1].count)
    rows = (
        [
            el(
                "a.cover",
                one_line(change.tool or change.kind, 40),
                href=event_url(first.step.event_id),
            ),
            _shift(change.before, change.after),
            (
                el("strong.text", change.rule),
                el(".muted.small.text", one_line(first.decision.reason, 200)),
            ),
            f"{tally.count:,}",
        ]
        for change, tally in changes[:_MOST_CHANGES]
        for first in tally.examples[:1]
    )
    return card(
        title,
        el(".body", headline, (el("p.toned.warn", doubt) for doubt in doubts if doubt)),
        table(("Tool", "Outcome", "Rule, with its first reason", ">Steps"), rows)
        if changes
        else None,
        aside=aside,
        flush=True,
    )
