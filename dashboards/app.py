"""The frame around every page: navigation, sign-in and errors."""

from collections.abc import Callable
from copy import copy
from functools import partial

import streamlit as st

from tracekit.dashboards.options import DashboardOptions
from tracekit.dashboards.pages import (
    approvals,
    attack,
    audit,
    beside,
    overview,
    replay,
    sessions,
    what_if,
)
from tracekit.dashboards.view.canvas import begin_visit, draw, redraw_when
from tracekit.dashboards.view.nodes import Node, el
from tracekit.dashboards.view.parts import damage, empty, notice
from tracekit.dashboards.view.theme import ICON, LOGO, PAGE_STYLE
from tracekit.errors import StoreError, TracekitError
from tracekit.store import Store

Show = Callable[[DashboardOptions], None]

_PAGES: list[tuple[str, str, str, Show]] = [
    ("overview", "Overview", "dashboard", overview.show),
    ("sessions", "Sessions", "list", sessions.show),
    ("replay", "Incident replay", "play_circle", replay.show),
    ("what-if", "What if", "science", what_if.show),
    ("approvals", "Approvals", "approval", approvals.show),
    ("attack", "Attack", "bug_report", attack.show),
    ("audit", "Audit", "verified_user", audit.show),
    ("beside", "Side by side", "compare", beside.show),
]
_ONLY_BY_LINK = ("beside",)


def main(options: DashboardOptions) -> None:
    st.set_page_config(page_icon=ICON, layout="wide")
    st.html(PAGE_STYLE)
    st.logo(LOGO)
    pages = [
        st.Page(
            partial(_page, path, show, options),
            title=title,
            url_path=path,
            icon=f":material/{icon}:",
            visibility="hidden" if path in _ONLY_BY_LINK else "visible",
        )
        for path, title, icon, show in _PAGES
    ]
    st.navigation(pages, position="top").run()


def _page(path: str, show: Show, options: DashboardOptions) -> None:
    if options.sign_in and not st.user.get("is_logged_in"):
        draw("sign-in", empty("Sign in", "This dashboard shows its sessions to signed-in people."))
        st.container(horizontal_alignment="center").button("Sign in", on_click=st.login)
        return
    begin_visit(path)
    # Each run reads through a store of its own, so that it reports only the damage that it met.
    store = copy(options.store)
    store.damage = []
    with st.container():
        try:
            show(options._replace(store=store))
        except TracekitError as error:
            draw("error", notice("bad", "This cannot be shown", str(error)))
            if isinstance(error, StoreError):  # such as a database that is being restarted
                redraw_when(lambda: True)
    # A warning comes last and sticks to the screen's edge, so it is seen and moves nothing.
    with st.container(key="damage"):
        if store.damage:
            draw("damage-found", damage(store.damage))
    draw("store", _about_store(store))


def _about_store(store: Store) -> Node:
    try:
        store.require_existing()
    except TracekitError as error:
        return notice("warn", str(error), "If you expected one, check --store and TRACEKIT_STORE.")
    return el("p.muted.small.text", "Store: ", el("span.mono", str(store)))
