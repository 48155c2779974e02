"""The card of one request for approval."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from tracekit.dashboards.data.approvals import ShownRequest
from tracekit.dashboards.data.loops import Stretch
from tracekit.dashboards.data.replay import StoryRow
from tracekit.dashboards.data.story import said
from tracekit.dashboards.view import steps
from tracekit.dashboards.view.details import arguments, rulings
from tracekit.dashboards.view.formats import duration, moment
from tracekit.dashboards.view.nodes import Child, Node, el, event_url
from tracekit.dashboards.view.parts import badge, button, folded, notice, section, tone_of
from tracekit.dashboards.view.values import prose
from tracekit.text import counted, one_line

_MESSAGES = 3
_EARLIER_CALLS = 5
_SAME_CALLS = 3


class Approver(NamedTuple):
    name: str
    authenticated: bool


class Refusal(NamedTuple):
    """An answer that the store did not take, and why."""

    name: str
    outcome: str
    cause: str


def request_card(request: ShownRequest, approver: Approver | None, refusal: Refusal | None) -> Node:
    """Without an approver it has no buttons."""
    body: Child = el("p.muted", "Its session can no longer be read.")
    if request.lineage:
        body = el(".stack", _call(request.lineage)), el(".stack", _context(request.lineage))
    waits = request.status == "awaiting"
    # What can appear later stands above the buttons, which are fixed to the card's lower edge.
    footer = (
        _same_calls(request) if waits else None,
        _refusal(request, refusal),
        _outcome(request) if not waits else approver and _form(approver),
    )
    return el(
        "article.card.request",
        el("header", _title(request)),
        el(".body", body),
        el("footer.stack.tight", footer),
        data_steady="",
    )


def _title(request: ShownRequest) -> Iterator[Child]:
    approval, now = request.approval, datetime.now(UTC)
    times = f"asked at {moment(approval.requested)} UTC"
    if request.status == "awaiting":
        times += f" · expires in {duration((approval.expires - now).total_seconds())}"
    yield el("strong.headline.line", approval.tool)
    yield badge(request.status)
    yield el("span.muted.line.grow", times)
    yield button("Open in the replay", event_url(approval.event_id))


def _call(lineage: Sequence[StoryRow]) -> Iterator[Child]:
    place = lineage[-1]
    stopped = [
        e for e in place.row.of_kind("verdict", "decision") if e.outcome in ("failed", "escalate")
    ]
    # A decision repeats the reason and the values of the verdict that settled it.
    by_rule = {event.rule: event for event in reversed(stopped) if event.values_read}
    by_rule = {event.rule: event for event in stopped} | by_rule
    yield section("Arguments, and where they came from", arguments(lineage))
    yield section("Why it waits", rulings(list(by_rule.values())))
    rows = [row for row in place.story.rows if row.is_call and row is not place.row]
    if alike := [row for row in rows if row.head.name == place.row.head.name]:
        listed = (steps.step(Stretch([row], [row])) for row in alike[-_EARLIER_CALLS:])
        title = f"{counted(len(alike), 'other call')} of this tool in this session"
        yield section(title, el(".entries", listed))
    if problems := sum(1 for row in place.story.rows if row.problem):
        yield notice("warn", f"{counted(problems, 'step')} of this session failed or met a denial.")


def _context(lineage: Sequence[StoryRow]) -> Iterator[Child]:
    yield section("Session", map(_session, lineage))
    # What a tool tells its sub-session comes from an agent, whatever role it is given.
    delegating = next((at for at, place in enumerate(lineage) if place.row.is_call), 0)
    earlier = (row for p in lineage[: delegating + 1] for row in p.story.rows[: p.row.number])
    texts = [said(row.head) for row in earlier if row.is_from_user]
    if bubbles := [el(".bubble.info", prose(text)) for text in texts if text]:
        older = bubbles[:-_MESSAGES]
        fold = folded(counted(len(older), "earlier message"), older) if older else None
        yield section("What the user said", fold, bubbles[-_MESSAGES:])
    yield section("What led to it", steps.chain(lineage))


def _session(place: StoryRow) -> Node:
    trace = place.story.trace
    start = trace.records[0].payload
    about = [
        (f" · {key} ", el("bdi", one_line(str(start[key]))))
        for key in ("role", "subject")
        if start.get(key)
    ]
    name = el("a", el("bdi", one_line(trace.name, 60)), href=event_url(place.event_id))
    return el(".text", name, " ", el("span.mono.muted", trace.session_id), about)


def _same_calls(request: ShownRequest) -> Iterator[Node]:
    """Warnings of equal calls that have had their effect, may have, or still can."""
    tool = one_line(request.approval.tool, 60)
    if request.same_calls is None:
        yield notice("plain", f"Has the same {tool} run already?", "Searching the store…")
        return
    ran = [place for place in request.same_calls if place.row.has_run]
    unknown = [place for place in request.same_calls if place.row.effect_unknown]
    pending = [place for place in request.same_calls if place.row.is_pending]
    for places, tone, words in (
        (ran, "bad", "has already run"),
        (unknown, "bad", "may already have run"),
        (pending, "warn", "also waits or is running"),
    ):
        if places:
            links = [_same_call(place, request) for place in places[:_SAME_CALLS]]
            more = " and others" * (len(places) > _SAME_CALLS)
            title = f"The same {tool}, with these arguments, {words}"
            yield notice(tone, title, (steps.with_commas(links), more))


def _same_call(place: StoryRow, request: ShownRequest) -> Child:
    trace = place.story.trace
    where = "this session" if trace.session_id == request.approval.session_id else trace.session_id
    words = f"{moment(place.row.head.time)} UTC in {one_line(where, 60)}"
    return el("a", words, href=event_url(place.event_id))


def _refusal(request: ShownRequest, refusal: Refusal | None) -> Node | None:
    """Nothing if the store holds this very answer, as it does after a double click."""
    answer = request.answer
    if refusal is None or (answer and (answer.actor, answer.outcome) == refusal[:2]):
        return None
    verb = "approval" if refusal.outcome == "approved" else "rejection"
    return notice("bad", f"Your {verb} was not recorded", refusal.cause)


def _outcome(request: ShownRequest) -> Node:
    approval, answer = request.approval, request.answer
    call = steps.call_line(approval.tool, approval.arguments)
    if answer is None or answer.actor is None:
        ending = "expired unanswered" if request.status == "expired" else "no longer waits"
        return notice("plain", ("The request for ", call, f" {ending}"))
    reason = answer.reason
    notes = [f"At {moment(answer.time)} UTC", (": ", el("bdi", reason)) if reason else None, "."]
    if answer.outcome == "approved":
        row, is_open = request.lineage[-1].row, request.lineage[-1].story.is_open
        unused = is_open and row.is_pending and row.status != "running"
        notes.append(" It runs when its agent goes on." if unused else f" The call: {row.status}.")
    who = el("bdi", one_line(answer.actor, 60))
    return notice(tone_of(answer.outcome), (who, f" {answer.outcome} ", call), notes)


def _form(approver: Approver) -> Node:
    fixed = "" if approver.authenticated else None
    name = el("input", name="name", value=approver.name, disabled=fixed)
    reason = el("input", name="reason", placeholder="For the record", autocomplete="off")
    return el(
        "form.answer",
        el("label", "Your name", name),
        el("label", "Reason", reason),
        el("button.button.primary", "Approve", type="button", value="approved"),
        el("button.button", "Reject", type="button", value="rejected"),
    )
