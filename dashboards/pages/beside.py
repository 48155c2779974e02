"""Side by side: a session beside one of its mutants, or beside its replay."""

import streamlit as st

from tracekit.adversarial.faults.diff import MAX_LINES
from tracekit.adversarial.playback.kept import kept_departure
from tracekit.adversarial.reports import wording
from tracekit.dashboards.data.attacks import find_hole, run_id
from tracekit.dashboards.data.beside import beside_mutant, beside_replay
from tracekit.dashboards.data.replay import Stories
from tracekit.dashboards.options import DashboardOptions
from tracekit.dashboards.view.beside import side_by_side
from tracekit.dashboards.view.canvas import draw
from tracekit.dashboards.view.formats import moment
from tracekit.dashboards.view.holes import try_button
from tracekit.dashboards.view.nodes import el, event_url, url
from tracekit.dashboards.view.parts import button, command, empty, heading, notice, ticked
from tracekit.store import Store
from tracekit.text import one_line


def show(options: DashboardOptions) -> None:
    asked = st.query_params
    if "hole" in asked:
        _mutant(options.store, asked.get("run", ""), asked["hole"])
    else:
        _replay(options.store, asked.get("session", ""))


def _mutant(store: Store, run: str, hole_id: str) -> None:
    kept, hole = find_hole(store, run, hole_id)
    mutant = hole.example
    story = Stories(store.load).at(mutant.event_id).story
    ending = [
        el("strong.toned.bad", "This mutant survived:"),
        el("pre.code", mutant.call),
        el("p.muted.text", f"Of the faults of this hole, {wording.survivors_line(hole)}."),
    ]
    if len(mutant.diff) >= MAX_LINES:
        ending.append(el("p.muted", f"A report keeps {MAX_LINES} differences. There may be more."))
    back = button("Back to the attack", url("attack", run=run_id(kept)))
    replay = button("Open in the replay", event_url(mutant.event_id))
    about = el("span.mono", one_line(mutant.session_id, 80)), f" · mutator {mutant.mutator}"
    draw(
        "beside",
        heading("A session beside its mutant", about, back, replay, try_button(kept, hole)),
        notice("bad", ticked(hole.title), f"Wrong because {mutant.why}"),
        side_by_side(beside_mutant(story, mutant), "Mutant", ending),
    )


def _replay(store: Store, session_id: str) -> None:
    kept = kept_departure(store, session_id)
    if kept is None or kept.run.departure is None:
        about = "A session's latest replay is kept for as long as it departs from the recording."
        how = command("tracekit replay SESSION_ID --agent FILE:FUNCTION")
        draw("beside", empty("No replay of this session has departed", about, how))
        return
    departure, stories = kept.run.departure, Stories(store.load)
    # It may have departed in a sub-session.
    at = departure.event_id
    story = stories.at(at).story if at else stories.session(session_id)
    about = f" · {one_line(kept.agent, 80)} · {moment(kept.time)} UTC"
    notes = [f"Note: {note.what}" for note in kept.run.notes]
    notes += [f"Containment stopped: {action}" for action in kept.run.unmarked_effects]
    replay = button(
        "Open in the replay", event_url(at) if at else url("replay", session=session_id)
    )
    shown_id = el("span.mono", one_line(story.trace.session_id, 80))
    draw(
        "beside",
        heading("A session beside its replay", (shown_id, about), replay),
        notice("bad", departure.what, "\n".join(notes)),
        side_by_side(
            beside_replay(story, departure), "Replay", el("p.muted", "The run ends here.")
        ),
    )
