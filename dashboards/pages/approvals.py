"""Approvals: the calls that wait for a person, with enough context to decide.

A card keeps its place and height for the whole visit, answered or not, and new ones come last. So
a click can only reach the request that the person was pointing at.
"""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from tracekit.dashboards.data.approvals import Answered, answered, equal_calls, requests
from tracekit.dashboards.data.replay import Stories
from tracekit.dashboards.options import DashboardOptions
from tracekit.dashboards.view.canvas import Fields, draw, key_of, number_param, redraw_when, visit
from tracekit.dashboards.view.formats import moment
from tracekit.dashboards.view.nodes import Child, Node, el, event_url, url
from tracekit.dashboards.view.parts import badge, button, card, empty, heading, notice, table, tabs
from tracekit.dashboards.view.request import Approver, Refusal, request_card
from tracekit.errors import TracekitError
from tracekit.harness.approvals import Approval, approvals
from tracekit.text import one_line

_AT_A_TIME = 10
_ABOUT = "An approval lets one call run once, with exactly these arguments."
_READ_ONLY = "Beyond loopback it takes sign-in to answer. `tracekit approvals` works on the host."


def show(options: DashboardOptions) -> None:
    store = options.store
    waiting = approvals(store)
    if st.query_params.get("view") == "answered":
        visit().clear()
        draw("heading", _heading(len(waiting), "Recent answers"), _answered(answered(store)))
        return
    most = number_param("most", _AT_A_TIME)
    shown = _shown(waiting, most)
    draw(
        "heading",
        _heading(len(waiting), "Queue"),
        notice("info", "Read-only", _READ_ONLY) if options.read_only else None,
        None if shown else el(".card", empty("No call waits", "A new request appears by itself.")),
    )
    stories, known = Stories(store.load), visit().get("equal calls", {})
    for request in requests(store, stories, shown, waiting, known):
        key = key_of(request.approval.event_id, request.approval.requested)
        answer = None if options.read_only else partial(_answer, options, request.approval, key)
        approver = None if options.read_only else _approver(options)
        draw(key, request_card(request, approver, visit().get(key)), on_action=answer)
    if hidden := sum(approval not in shown for approval in waiting):
        more = url("approvals", most=most + _AT_A_TIME)
        draw(
            "more", el(".row", button("Show more", more), el("span.muted", f"{hidden:,} more wait"))
        )
    # The cards stand before a large store is scanned, and say so until it has been.
    equal = equal_calls(store, [approval for approval in shown if approval in waiting])
    if not equal.items() <= known.items():
        visit()["equal calls"] = equal
        st.rerun()
    redraw_when(lambda: approvals(store) != waiting or stories.have_changed())


def _heading(waiting: int, tab: str) -> Node:
    count = badge(f"{waiting:,} waiting", "warn") if waiting else None
    views = {"Queue": url("approvals"), "Recent answers": url("approvals", view="answered")}
    return el("", heading(("Approvals", count), _ABOUT, tabs(views, tab)), data_steady="")


def _shown(waiting: Sequence[Approval], most: int) -> list[Approval]:
    """All that this visit has shown, and then the oldest others until `most` of them wait."""
    shown: list[Approval] = visit().setdefault("shown", [])
    room = most - sum(approval in waiting for approval in shown)
    shown += [approval for approval in waiting if approval not in shown][: max(room, 0)]
    return shown


def _approver(options: DashboardOptions) -> Approver:
    if options.sign_in:
        return Approver(str(st.user.get("email") or st.user.get("sub") or ""), authenticated=True)
    return Approver(st.session_state.get("approver", ""), authenticated=False)


def _answer(options: DashboardOptions, approval: Approval, key: str, fields: Fields) -> None:
    give = {"approved": approval.approve, "rejected": approval.reject}.get(fields.get("action", ""))
    if give is None:
        return
    name = _approver(options).name if options.sign_in else fields.get("name", "").strip()
    try:
        give(name, fields.get("reason", ""), authenticated=options.sign_in)
    except TracekitError as error:
        visit()[key] = Refusal(name, fields["action"], str(error))
    else:
        visit().pop(key, None)
        st.session_state["approver"] = name


def _answered(recent: Sequence[Answered]) -> Child:
    if not recent:
        return el(".card", empty("No request has been answered"))
    rows = (
        [
            el("a.cover", one_line(each.tool or "", 60), href=event_url(each.step_id)),
            badge(each.status),
            (el("bdi", one_line(each.approver or "", 60)), el("span.muted.small", _vouched(each))),
            el(".line", one_line(each.reason or "", 200)),
            el("span.muted", moment(each.time)),
        ]
        for each in recent
    )
    listing = table(("Tool", "Answer", "By", "Reason", ">Answered, UTC"), rows)
    return card("Newest first", listing, flush=True)


def _vouched(answer: Answered) -> str:
    if answer.approver is None:
        return ""
    return " · authenticated" if answer.authenticated else " · name as typed"
