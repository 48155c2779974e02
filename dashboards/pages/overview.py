"""Overview: is anything wrong, and where to look first."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import streamlit as st

from tracekit.dashboards.data import sessions
from tracekit.dashboards.data.overview import Bucket, Suspect, over_time, suspects
from tracekit.dashboards.options import DashboardOptions
from tracekit.dashboards.pages.choosing import show_getting_started
from tracekit.dashboards.view.canvas import draw
from tracekit.dashboards.view.charts import Bar, bars
from tracekit.dashboards.view.formats import compact, dollars, moment
from tracekit.dashboards.view.listing import session_link, session_table
from tracekit.dashboards.view.nodes import Child, Node, el, url
from tracekit.dashboards.view.parts import badge, card, empty, figure, heading, table, tabs
from tracekit.dashboards.view.steps import TIMES
from tracekit.harness.approvals import approvals
from tracekit.store import Filter
from tracekit.text import counted, one_line

Words = Callable[[float], str]

_NEWEST = 6
_PERIODS = {"1h": "Hour", "24h": "Day", "7d": "Week", "30d": "Month", None: "All time"}


def show(options: DashboardOptions) -> None:
    store, since = options.store, st.query_params.get("since")
    since = since if since in _PERIODS else None
    buckets = over_time(store, Filter(since=since))
    if not buckets and not sessions.names(store):
        show_getting_started(store)
        return
    periods = tabs({label: url("", since=age) for age, label in _PERIODS.items()}, _PERIODS[since])
    head = heading("Overview", "Sessions count at the time they started, in UTC.", periods)
    if not buckets:
        draw("overview", head, empty("No session started in this period"))
        return
    draw("overview", head, el(".tiles", _figures(buckets, len(approvals(store)), since)))
    draw("suspects", _suspects(suspects(store, Filter(since=since))))
    newest = session_table(sessions.page(store, Filter(since=since)).sessions[:_NEWEST])
    everything = el("a", "All sessions", href=url("sessions", since=since))
    draw("newest", card("Newest sessions", newest, aside=everything, flush=True))


def _figures(buckets: Sequence[Bucket], waiting: int, since: str | None) -> Iterator[Node]:
    def total(field: str) -> Any:
        return sum(getattr(bucket, field) or 0 for bucket in buckets)

    def listed(words: str, **query: str) -> Node:
        return el("a", words, href=url("sessions", since=since, **query))

    def tile(label: str, field: str, words: Words, tone: str, *note: Child) -> Node:
        return figure(
            label, words(total(field)), note, "plain", _chart(buckets, field, words, tone)
        )

    yield tile(
        "Sessions", "sessions", compact, "accent", listed(counted(total("tool_calls"), "call"))
    )
    if any(bucket.cost_usd is not None for bucket in buckets):
        tokens = listed(f"{compact(total('tokens'))} tokens", order="Highest cost")
        unpriced = (
            f" · {counted(total('unpriced'), 'session')} unpriced" if total("unpriced") else None
        )
        yield tile("Cost", "cost_usd", dollars, "info", tokens, unpriced)
    else:
        yield tile("Tokens", "tokens", compact, "info", "No cost is on record")
    yield tile("Denials", "denials", compact, "bad", listed("See sessions", having="Denials"))
    failed = listed("See sessions", having="Failed verdicts")
    yield tile("Failed verdicts", "failed_verdicts", compact, "model", failed)
    asked = el("a", f"{total('approvals'):,} asked for in all", href=url("approvals"))
    chart = _chart(buckets, "approvals", compact, "warn")
    yield figure(
        "Waiting approvals", compact(waiting), asked, "warn" if waiting else "plain", chart
    )


def _chart(buckets: Sequence[Bucket], field: str, words: Words, tone: str) -> Node:
    first, last = buckets[0].start, buckets[-1].start
    days = (last - first).days
    style = "%b %Y" if days > 300 else "%d %b" if days > 1 else "%H:%M:%S"
    values = [getattr(bucket, field) or 0 for bucket in buckets]
    series = [
        Bar(value, f"{words(value)} from {moment(bucket.start)}")
        for value, bucket in zip(values, buckets, strict=True)
    ]
    return bars(series, tone, (f"{first:{style}}", f"{last:{style}}"))


def _suspects(found: Sequence[Suspect]) -> Node:
    if not found:
        words = "No loop, limit, interruption, failure, denial or cost outlier in this period."
        return card("Look at these first", el("p.muted", words))
    rows = (
        [
            session_link(each.name, each.session_id, url("replay", session=each.session_id)),
            el(".row", _reasons(each)),
            badge(each.status),
            compact(each.tool_calls),
            dollars(each.cost_usd),
            el("span.muted", moment(each.started_at)),
        ]
        for each in found
    )
    listing = table(("Session", "Why", "Status", ">Calls", ">Cost", ">Started, UTC"), rows)
    aside = f"{len(found):,} of {found[0].of:,}, gravest first"
    return card("Look at these first", listing, aside=aside, flush=True)


def _reasons(suspect: Suspect) -> Iterator[Child]:
    if suspect.repeats:
        tool = one_line(suspect.looping_tool or "", 40)
        yield badge(f"Loop: {tool} {TIMES} {suspect.repeats:,}", "bad")
    if suspect.times_median:
        yield badge(f"{suspect.times_median:,.0f}{TIMES} the median cost", "warn")
    if suspect.limits_hit:
        yield badge("Hit a limit", "warn")
    if suspect.status in ("interrupted", "failed"):
        yield badge("Its process died" if suspect.status == "interrupted" else "Failed", "bad")
    if suspect.failed_calls:
        yield badge(counted(suspect.failed_calls, "failed call"), "plain")
    if suspect.denials:
        yield badge(counted(suspect.denials, "denial"), "plain")
