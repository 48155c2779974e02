"""Which session a page is about."""

import streamlit as st

from tracekit.dashboards.data import sessions
from tracekit.dashboards.view.canvas import draw, redraw_when
from tracekit.dashboards.view.listing import session_table
from tracekit.dashboards.view.nodes import el, url
from tracekit.dashboards.view.parts import card, empty, getting_started, heading
from tracekit.events.record import split_event_id
from tracekit.store import Filter, Store


def session_param() -> str | None:
    """The session that the address names, by itself or through one of its events."""
    event_id = st.query_params.get("event")
    return split_event_id(event_id)[0] if event_id else st.query_params.get("session") or None


def ask_for_a_session(store: Store, title: str, page: str) -> None:
    newest = sessions.page(store, Filter())
    if not newest.total:
        show_getting_started(store)
        return
    search = el("a", "Search all sessions", href=url("sessions"))
    table = card("Newest sessions", session_table(newest.sessions, page), aside=search, flush=True)
    draw("choose", heading(title, "Choose a session."), table)


def show_getting_started(store: Store) -> None:
    draw("start", empty("No session can be read") if store.damage else getting_started())
    redraw_when(lambda: bool(sessions.names(store)))
