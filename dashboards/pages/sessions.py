"""Sessions: filter, search and page."""

from collections.abc import Sequence

import streamlit as st

from tracekit.dashboards.data import sessions
from tracekit.dashboards.options import DashboardOptions
from tracekit.dashboards.pages.choosing import show_getting_started
from tracekit.dashboards.view.canvas import draw, number_param
from tracekit.dashboards.view.listing import session_table
from tracekit.dashboards.view.nodes import Node, el, url
from tracekit.dashboards.view.parts import Stops, card, empty, heading, stepper
from tracekit.store import Filter
from tracekit.store.filter import STATUSES
from tracekit.text import counted

_AGES = ("1h", "24h", "7d", "30d")
_STOPS = 50


def show(options: DashboardOptions) -> None:
    store = options.store
    names = sessions.names(store)
    if not names:
        show_getting_started(store)
        return
    draw("heading", heading("Sessions"))
    columns = st.columns([3, 1.4, 1.1, 1.2, 1, 1.1])
    hint = 'Words or a "quoted phrase" in any message, argument, result or reason'
    search = columns[0].text_input(
        "Search", placeholder=hint, key="search", bind="query-params", on_change=_to_first_page
    )
    with columns[1]:
        name = _choice("Name", "name", names)
    with columns[2]:
        status = _choice("Status", "status", STATUSES)
    with columns[3]:
        having = _choice("With", "having", list(sessions.HAVING))
    with columns[4]:
        since = _choice("In the last", "since", _AGES)
    with columns[5]:
        order = _choice("Order", "order", list(sessions.ORDERS), "Newest") or "Newest"
    wanted = Filter(name=name, status=status, since=since, where=sessions.HAVING.get(having or ""))
    number = number_param("page", 1)
    page = sessions.page(store, wanted, search=search, order=order, number=number)
    if not page.sessions:
        everything = el("a", "Show all sessions", href=url("sessions"))
        draw("sessions", el(".card", empty("No session matches", everything)))
        return
    table, pager = session_table(page.sessions, search=search), _pager(number, page.total)
    draw("sessions", card(counted(page.total, "session"), table, aside=pager, flush=True))


def _choice(label: str, key: str, options: Sequence[str], unset: str = "Any") -> str | None:
    return st.selectbox(
        label,
        options,
        None,
        key=key,
        placeholder=unset,
        bind="query-params",
        on_change=_to_first_page,
    )


def _to_first_page() -> None:
    st.query_params.pop("page", None)


def _pager(number: int, total: int) -> Node:
    last = (total - 1) // sessions.PAGE_SIZE + 1
    query = {name: value for name, value in st.query_params.items() if name != "page"}
    near = range(max(number - _STOPS, 1), min(number + _STOPS, last) + 1)
    stops = Stops(near, url("sessions", **query, page=number), number, number)
    back = stepper("← Previous", "ArrowLeft", stops, back=True)
    return el(".row", f"Page {number:,} of {last:,}", back, stepper("Next →", "ArrowRight", stops))
