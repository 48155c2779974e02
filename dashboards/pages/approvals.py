"""Approvals: the calls that wait for a person, with enough context to decide."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import streamlit as st

from tracekit.dashboards.data.approvals import Answered, answered
from tracekit.dashboards.data.replay import Place, Stories
from tracekit.dashboards.setting import Setting
from tracekit.dashboards.view import steps
from tracekit.dashboards.view.canvas import draw, key_of, number_param, redraw_when
from tracekit.dashboards.view.details import arguments, ruling, section
from tracekit.dashboards.view.formats import duration, moment
from tracekit.dashboards.view.nodes import Child, Node, el, event_url, url
from tracekit.dashboards.view.parts import badge, button, card, empty, heading, notice, table
from tracekit.errors import TracekitError
from tracekit.harness.approvals import Approval, approvals
from tracekit.text import counted, one_line

_PAGE_SIZE = 10
_READ_ONLY = "Beyond loopback it takes sign-in to answer. `tracekit approvals` works on the host."


def show(setting: Setting) -> None:
    store = setting.store
    waiting = approvals(store)
    about = "An approval lets one call run once, with exactly these arguments."
    last = max((len(waiting) - 1) // _PAGE_SIZE + 1, 1)
    page = min(number_param("page", 1), last)
    pager = [
        button(words, url("approvals", page=to))
        for words, to in (("← Older", page - 1), ("Newer →", page + 1))
        if 1 <= to <= last
    ]
    draw(
        "heading",
        heading(
            ("Approvals", badge(f"{len(waiting):,} waiting", "warn") if waiting else None),
            about,
            pager,
        ),
        notice("info", "Read-only", _READ_ONLY) if setting.read_only else None,
        st.session_state.pop("answer", None),
        None
        if waiting
        else el(".card", empty("No call waits", "A new request appears by itself.")),
    )
    stories = Stories(store.load)
    for approval in waiting[(page - 1) * _PAGE_SIZE : page * _PAGE_SIZE]:
        # Widgets belong to one request, so a click never lands on another that took its place.
        key = key_of(approval.event_id, approval.requested)
        with st.container(border=True, key=f"card-{key}"):
            place = stories.at(approval.event_id)
            draw(f"title-{key}", _title(approval, place))
            request, causes = st.columns([3, 2], gap="medium")
            with causes:
                draw(
                    f"causes-{key}", section("What led to it", steps.chain(stories.lineage(place)))
                )
            with request:
                draw(f"request-{key}", _request(approval, place))
                if not setting.read_only:
                    _form(approval, key, setting.sign_in)
    if recent := answered(store):
        draw("answered", _answered(recent))
    redraw_when(lambda: approvals(store) != waiting)


def _title(approval: Approval, place: Place) -> Node:
    now = datetime.now(UTC)
    waited = duration(max((now - approval.requested).total_seconds(), 1))
    left = duration((approval.expires - now).total_seconds())
    about = f"in {one_line(approval.session_name, 40)} · waiting {waited} · expires in {left}"
    name = el("strong.headline.text", approval.tool)
    replay = button("Open in the replay", event_url(approval.event_id))
    return el(".row", steps.glyph(place.row), name, el("span.muted.grow", about), replay)


def _request(approval: Approval, place: Place) -> Iterator[Child]:
    decisions = place.row.of_kind("decision")
    read = decisions[-1].payload.get("values") if decisions else None
    why = ruling("escalate", "decision", approval.rule, approval.reason, read)
    problems = sum(1 for row in place.story.rows if row.problem)
    caution = f"{counted(problems, 'step')} of this session failed or met a denial."
    yield section("Why it waits", el(".entries", why))
    yield section("Arguments, and where they came from", arguments(place))
    yield notice("warn", caution) if problems else None


def _form(approval: Approval, key: str, signed_in: bool) -> None:
    with st.form(f"form-{key}", border=False, enter_to_submit=False):
        name, reason, yes, no = st.columns([3, 5, 2, 2], vertical_alignment="bottom")
        known = _signed_in_name() if signed_in else st.session_state.get("approver", "")
        name.text_input("Your name", known, key=f"name-{key}", disabled=signed_in)
        reason.text_input("Reason", key=f"reason-{key}", placeholder="For the record")
        approve, reject = (approval, key, signed_in, True), (approval, key, signed_in, False)
        yes.form_submit_button(
            "Approve", on_click=_answer, args=approve, type="primary", width="stretch"
        )
        no.form_submit_button("Reject", on_click=_answer, args=reject, width="stretch")


def _signed_in_name() -> str:
    return str(st.user.get("email") or st.user.get("sub") or "")


def _answer(approval: Approval, key: str, signed_in: bool, approve: bool) -> None:
    state = st.session_state
    name = _signed_in_name() if signed_in else state[f"name-{key}"]
    give = approval.approve if approve else approval.reject
    try:
        give(name, state[f"reason-{key}"], authenticated=signed_in)
    except TracekitError as error:
        state["answer"] = notice("bad", "Your answer was not recorded", str(error))
        return
    words = f"{name} {'approved' if approve else 'rejected'} {one_line(approval.tool)}"
    follow = button("See what happens next", event_url(approval.event_id))
    state["approver"], state["answer"] = name, notice("good", words, None, follow)


def _answered(recent: Sequence[Answered]) -> Node:
    rows = (
        [
            el("a.cover", one_line(each.tool or "", 60), href=event_url(each.step_id)),
            badge(each.status),
            (one_line(each.approver or "", 60), el("span.muted.small", _vouched(each))),
            el(".line", one_line(each.reason or "", 200)),
            el("span.muted", moment(each.time)),
        ]
        for each in recent
    )
    listing = table(("Tool", "Answer", "By", "Reason", ">Answered, UTC"), rows)
    return card("Recent answers", listing, flush=True)


def _vouched(answer: Answered) -> str:
    if answer.approver is None:
        return ""
    return " · authenticated" if answer.authenticated else " · name as typed"
