"""The pieces that pages are made of."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from tracekit.dashboards.view.formats import pretty
from tracekit.dashboards.view.nodes import Child, Node, el

MOST_CHARS = 100_000
_COLOURED_CHARS = 10_000
_JSON_TOKEN = re.compile(r'("(?:[^"\\]|\\.)*":?|-?\d[\d.eE+-]*|true|false|null)')

_TONES = {
    "good": "ok allow passed approved completed caught",
    "warn": "escalate awaiting interrupted unknown cancelled",
    "bad": "deny denied failed error timeout rejected expired withheld",
    "info": "running created",
}
_TONE_OF = {word: tone for tone, words in _TONES.items() for word in words.split()}


def tone_of(status: str | None) -> str:
    return _TONE_OF.get(status or "", "plain")


def badge(text: str | None, tone: str | None = None) -> Node | None:
    return el(f"span.badge.{tone or tone_of(text)}", text) if text else None


def heading(title: Child, subtitle: Child = None, *aside: Child) -> Node:
    return el("header.heading", el("", el("h1", title), el("p.muted", subtitle)), el(".row", aside))


def card(title: Child, *body: Child, aside: Child = None, flush: bool = False) -> Node:
    """A titled box. A `flush` one has no padding, for a table or a list."""
    head = el("header", el("h2", title), el("span.muted", aside))
    return el("section.card", head, el(".flush" if flush else ".body.stack", body))


def notice(tone: str, title: Child, text: Child = None, *actions: Child) -> Node:
    words = el(".grow", el("strong", title), el("p.text", text))
    return el(f".notice.{tone}", words, actions, role="status")


def empty(title: str, *body: Child) -> Node:
    return el(
        ".empty", el("h2", title), (el("p.muted", b) if isinstance(b, str) else b for b in body)
    )


def command(text: str) -> Node:
    return el("pre.code", text)


def button(text: str, href: str | None, *, key: str | None = None, primary: bool = False) -> Node:
    """A link that looks like a button, and is greyed out if it leads nowhere."""
    if href is None:
        return el("span.button.off", text)
    return el("a.button.primary" if primary else "a.button", text, href=href, aria_keyshortcuts=key)


def tabs(links: Mapping[str, str], current: str) -> Node:
    return el(
        "nav.tabs",
        (
            el("a", t, href=to, aria_current="true" if t == current else None)
            for t, to in links.items()
        ),
    )


def figure(label: str, value: str, note: Child = None, tone: str = "plain", *more: Child) -> Node:
    value_node = el(f".value.{tone}", value)
    return el(".card.figure", el(".label", label), value_node, el(".muted.small", note), more)


def table(columns: Sequence[str], rows: Iterable[Sequence[Child]]) -> Node:
    """A column whose name starts with `>` is set to the right, as numbers are."""
    sides = [".right" if name.startswith(">") else "" for name in columns]
    head = (el(f"th{side}", name.lstrip(">")) for name, side in zip(columns, sides, strict=True))
    body = (el("tr", (el(f"td{s}", c) for c, s in zip(r, sides, strict=True))) for r in rows)
    return el(".sideways", el("table", el("thead", el("tr", head)), el("tbody", body)))


def facts(pairs: Mapping[str, Child]) -> Node:
    """Names with their values. Those with none are left out."""
    return el("dl.facts", ((el("dt", k), el("dd", v)) for k, v in pairs.items() if v))


def folded(summary: Child, *body: Child) -> Node:
    return el("details", el("summary", summary), el(".stack", body))


def prose(text: str) -> Node:
    return el(".text.prose", text[:MOST_CHARS], _cut(text))


def code(value: Any) -> Node:
    """Any value, in a box that scrolls. JSON is indented and coloured."""
    text = pretty(value)
    plain = isinstance(value, str) or len(text) > _COLOURED_CHARS
    return el("pre.code", text[:MOST_CHARS] if plain else _coloured(text), _cut(text))


def _cut(text: str) -> Node | None:
    more = len(text) - MOST_CHARS
    words = f"{more:,} more characters are not shown. `tracekit show --full` prints them."
    return el("em.cut", words) if more > 0 else None


def _coloured(json: str) -> Iterator[Child]:
    for index, piece in enumerate(_JSON_TOKEN.split(json)):
        kind = "key" if piece.endswith(":") else "string" if piece.startswith('"') else "number"
        yield el(f"span.{kind}", piece) if index % 2 else piece


def getting_started() -> Node:
    recording = (
        "import tracekit\n\n@tracekit.tool\ndef refund(order_id: str, amount: float): ...\n\n"
        'with tracekit.session("support"):\n    refund("W1", 20.0)'
    )
    ways = (
        card(
            "See an example",
            "A refund agent runs away, and guards stop it.",
            command("tracekit demo"),
        ),
        card(
            "Import what you have",
            "OpenAI chat, OpenTelemetry, Claude Code, Codex, Langfuse and more.",
            command("tracekit import FILE..."),
        ),
        card("Record your agent", command(recording)),
    )
    return empty(
        "No sessions yet",
        "Run one of these with the same store as the dashboard. They appear here as they happen.",
        el(".tiles.wide", ways),
    )
