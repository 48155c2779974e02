"""Sessions as a table."""

import re
from collections.abc import Iterable

from tracekit.dashboards.data.search import search_patterns
from tracekit.dashboards.data.sessions import SessionRow
from tracekit.dashboards.view.formats import NOTHING, compact, dollars, duration, moment
from tracekit.dashboards.view.marks import excerpt
from tracekit.dashboards.view.nodes import Child, Node, el, url
from tracekit.dashboards.view.parts import badge, table
from tracekit.text import one_line


def session_link(name: str, session_id: str, href: str) -> Node:
    link = el(".line", el("a.cover", one_line(name or "(no name)", 60), href=href))
    return el(".id", link, el(".line.mono.muted", one_line(session_id, 80)))


def session_table(sessions: Iterable[SessionRow], page: str = "replay", search: str = "") -> Node:
    numbers = (">Calls", ">Denials", ">Tokens", ">Cost", ">Duration", ">Started, UTC")
    columns = ("Session", "Status", "Match" if search else "Input", *numbers)
    return table(columns, (_row(session, page, search) for session in sessions))


def _row(session: SessionRow, page: str, search: str) -> list[Child]:
    href = url(page, session=session.session_id)
    if session.hit is not None:
        href = url(page, mark=search, event=f"{session.session_id}:{session.hit}")
    within = (badge("sub-session"), " ") if session.parent_session_id else None
    return [
        session_link(session.name, session.session_id, href),
        badge(session.status),
        el(".line", within, el("bdi", _excerpt(session.text, search))),
        compact(session.tool_calls),
        badge(f"{session.denials:,}", "bad") if session.denials else el("span.muted", NOTHING),
        compact(session.tokens),
        dollars(session.cost_usd),
        duration(session.duration_ms / 1000 or None),
        el("span.muted", moment(session.started_at)),
    ]


def _excerpt(text: str, search: str) -> Child:
    patterns = search_patterns(search)
    return (excerpt(text, re.compile(patterns[0])) if patterns else None) or one_line(text, 200)
