"""What if: other guards or other arguments, on what was recorded."""

import re
from collections.abc import Mapping

import streamlit as st

from tracekit.adversarial.report import Hole
from tracekit.adversarial.reports.runs import KeptRun
from tracekit.dashboards.data import hole_rule, sessions, what_if
from tracekit.dashboards.data.attacks import find_hole, run_id, stored_names
from tracekit.dashboards.data.guards import Guards, guards_of, recorded_versions
from tracekit.dashboards.data.replay import Story
from tracekit.dashboards.data.story import Row
from tracekit.dashboards.options import DashboardOptions
from tracekit.dashboards.pages.choosing import ask_for_a_session, session_param
from tracekit.dashboards.view import steps
from tracekit.dashboards.view.canvas import draw, key_of, visit
from tracekit.dashboards.view.details import replayed
from tracekit.dashboards.view.editor import GuardsEditor
from tracekit.dashboards.view.formats import pretty
from tracekit.dashboards.view.holes import NOT_STORED, retried_notice
from tracekit.dashboards.view.impact import impact_card, rerun_card, shift
from tracekit.dashboards.view.nodes import Node, el, event_url, url
from tracekit.dashboards.view.parts import button, card, heading, notice, ticked
from tracekit.errors import GuardsError
from tracekit.events.trace import Trace
from tracekit.gate import Gate, load_gate
from tracekit.store import Store
from tracekit.text import one_line

_BLANK = Guards("guards.yaml", "version: 1\nlimits: {steps: 50, repeats: 3}\n")
_PROMISE = "No tool runs. Your edit stays in this tab, and no file is changed."
_MOST_CALLS = 300
_FIRST_SLICE_S, _SLICE_S, _PAUSE_S = 0.2, 0.7, 0.25


def show(options: DashboardOptions) -> None:
    if "hole" in st.query_params:
        run = st.query_params.get("run", "")
        _show_hole(options, *find_hole(options.store, run, st.query_params["hole"]))
    elif (session_id := session_param()) is not None:
        _show_session(options, session_id)
    else:
        ask_for_a_session(options.store, "What if", "what-if")


def _show_session(options: DashboardOptions, session_id: str) -> None:
    story = Story(options.store.load(session_id))
    trace, event_id = story.trace, st.query_params.get("event")
    about = el("span.mono", one_line(session_id, 80)), f" · {_PROMISE}"
    back = event_url(event_id) if event_id else url("replay", session=session_id)
    draw("heading", heading("What if", about, button("Back to the replay", back)))
    editing, results = st.columns([5, 6], gap="medium")
    with editing:
        start = _choose_start(options, {"This session's guards": guards_of(trace)})
        guards, gate = _edit_guards(start)
        edited = _edit_call(story, story.row(event_id) if event_id else None)
    if gate is None:
        return
    with results:
        own = what_if.Impact()
        own.add(trace, gate)
        draw("this-session", impact_card("This session", own, "with the recorded arguments"))
        if edited is not None:
            draw("call", _edited_call(trace, gate, *edited))
        _replay_many("Other sessions", options.store, guards, gate, but=session_id)


def _show_hole(options: DashboardOptions, run: KeptRun, hole: Hole) -> None:
    """Whether the hole's rule closes it, and which recorded steps the rule would stop."""
    store, back = options.store, button("Back to the attack", url("attack", run=run_id(run)))
    draw("heading", heading("What if", (ticked(hole.title), f" · {_PROMISE}"), back))
    editing, results = st.columns([5, 6], gap="medium")
    with editing:
        start = _choose_start(options, hole_rule.starts_for(run.report, hole))
        rule = hole.rule.get("name") if hole.rule else None
        guards, gate = _edit_guards(start, _line_of(rule, start))
    if gate is None:
        return
    name = stored_names(store, [hole.example.session_id]).get(hole.example.session_id)
    with results:
        verdict = st.container()
        _replay_many("Recorded sessions", store, guards, gate, usual_name=name, rule=rule)
    with verdict:
        if name is None:
            draw("retried", notice("warn", "The hole cannot be attacked again here", NOT_STORED))
            return
        job = guards, run.time, hole.id
        if visit().get("retried", (None,))[0] != job:
            with st.spinner("Planting the hole's faults again"):
                retried = hole_rule.retry(run.report, hole, sessions.newest(store, name=name), gate)
            visit()["retried"] = job, retried
        draw("retried", retried_notice(hole, visit()["retried"][1]))


def _line_of(rule: str | None, guards: Guards) -> int | None:
    at = guards.text.rfind(f"name: {rule}") if rule else -1
    return None if at < 0 else guards.text.count("\n", 0, at) + 1


def _choose_start(options: DashboardOptions, first: Mapping[str, Guards | None]) -> Guards:
    given = Guards.of(load_gate(options.guards).files) if options.guards else None
    starts = {**first, "The guards given to --guards": given}
    recorded = {version.label: version for version in recorded_versions(options.store)}
    labels = [*(label for label, guards in starts.items() if guards), *recorded, "Simple limits"]
    chosen = st.selectbox("Start from", labels, key="start", bind="query-params")
    start = starts.get(chosen)
    if version := recorded.get(chosen):
        start = guards_of(options.store.load(version.session_id), version.digest)
    return start or _BLANK


def _edit_guards(start: Guards, from_line: int | None = None) -> tuple[Guards, Gate | None]:
    """The edited guards, with their gate unless they have a mistake, which is shown."""
    editor = GuardsEditor("Guards", start.text, rows=19, file_name=start.file_name)
    guards, gate, mistake = start._replace(text=editor.text), None, ""
    try:
        gate = guards.gate()
    except GuardsError as error:
        mistake = str(error)
    line = re.match(rf"{re.escape(guards.name)}:(\d+)", mistake)
    editor.draw(bad_line=int(line[1]) if line else None, from_line=from_line)
    # Leaving the editor is what sends its text. The button also takes in newer sessions.
    st.button("Replay", type="primary", on_click=visit().pop, args=("rerun", None))
    with st.container():
        if mistake:
            draw("mistake", notice("bad", "These guards cannot be replayed", mistake))
    return guards, gate


def _edit_call(story: Story, selected: Row | None) -> tuple[Row, str] | None:
    selected = selected or next(iter(story.problems), story.rows[0])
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
    editor = GuardsEditor("Arguments", pretty(row.head.arguments), rows=6)
    editor.draw()
    return row, editor.text


def _edited_call(trace: Trace, gate: Gate, row: Row, text: str) -> Node:
    checked = what_if.with_arguments(trace, row.head.event_id, text, gate)
    before = checked.recorded.outcome if checked.recorded else None
    name = f"Call #{row.head.seq}, {steps.title(row)}, with these arguments"
    return card(name, replayed(checked.decision), aside=shift(before, checked.decision.outcome))


def _replay_many(
    title: str,
    store: Store,
    guards: Guards,
    gate: Gate,
    *,
    but: str | None = None,
    usual_name: str | None = None,
    rule: str | None = None,
) -> None:
    """Every chosen session, a slice at a time. The work waits while the person is elsewhere."""
    names = sessions.names(store)
    at = names.index(usual_name) if usual_name in names else None
    name = st.selectbox(
        f"{title} named", names, at, placeholder="Any", key="name", bind="query-params"
    )
    job = guards, name, but
    begun_for, rerun = visit().get("rerun", (None, None))
    if begun_for != job:
        rerun = what_if.Rerun(sessions.newest(store, name=name, but=but), gate)
        visit()["rerun"] = job, rerun
        rerun.advance(_FIRST_SLICE_S)
    for problem in rerun.damage:
        store.report(problem)
    with st.container(key="working"):
        _show_progress(title, rerun, rule)


def _show_progress(title: str, rerun: what_if.Rerun, rule: str | None) -> None:
    whole_page = True

    @st.fragment(run_every=None if rerun.is_done else _PAUSE_S)
    def work() -> None:
        if not whole_page:
            rerun.advance(_SLICE_S)
            if rerun.is_done:
                st.rerun()  # which ends the timer, and warns of any damage that was met
        draw("other-sessions", rerun_card(title, rerun, rule))

    work()
    whole_page = False
