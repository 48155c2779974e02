"""The pieces that pages are made of."""

import re
from collections.abc import Iterable, Mapping, Sequence
from string import digits
from typing import NamedTuple

from tracekit.dashboards.view.nodes import Child, Node, el, url

_MOST_DAMAGE = 3

_TONES = {
    "good": "ok allow passed approved completed caught tested",
    "warn": "escalate awaiting interrupted unknown cancelled untested",
    "bad": "deny denied failed error timeout rejected expired withheld hollow",
    "info": "running created",
}
_TONE_OF = {word: tone for tone, words in _TONES.items() for word in words.split()}


def tone_of(status: str | None) -> str:
    return _TONE_OF.get(status or "", "plain")


def ticked(message: str) -> Child:
    """One of tracekit's own messages, with what it puts in backticks set as code."""
    parts = re.split(r"`([^`\n]+)`", message)
    return [el("code", part) if at % 2 else part for at, part in enumerate(parts)]


def badge(text: str | None, tone: str | None = None) -> Node | None:
    return el(f"span.badge.{tone or tone_of(text)}", text) if text else None


def heading(title: Child, subtitle: Child = None, *aside: Child) -> Node:
    return el("header.heading", el("", el("h1", title), el("p.muted", subtitle)), el(".row", aside))


def card(title: Child, *body: Child, aside: Child = None, flush: bool = False) -> Node:
    """A titled box. A `flush` one has no padding, for a table or a list."""
    head = el("header", el("h2", title), el("span.muted", aside))
    return el("section.card", head, el(".flush" if flush else ".body.stack", body))


def section(title: str, *body: Child) -> Node:
    return el(".stack.tight", el("h3", title), body, data_key=title)


def notice(tone: str, title: Child, text: Child = None, *actions: Child) -> Node:
    """A `text` that is a plain string is taken for one of tracekit's own messages."""
    about = el("p.text", ticked(text) if isinstance(text, str) else text)
    words = el(".grow", el("strong", title), about)
    return el(f".notice.{tone}", words, actions, role="status")


def damage(problems: Sequence[str]) -> Node:
    """What a store's reader had to leave out."""
    more = f"\nAnd {len(problems) - _MOST_DAMAGE:,} more." if len(problems) > _MOST_DAMAGE else ""
    title = "The store is damaged. What is sound is shown."
    verify = button("Verify the store", url("audit"))
    return notice("bad", title, "\n".join(problems[:_MOST_DAMAGE]) + more, verify)


def empty(title: str, *body: Child) -> Node:
    return el(
        ".empty", el("h2", title), (el("p.muted", b) if isinstance(b, str) else b for b in body)
    )


def command(text: str) -> Node:
    return el("pre.code", text)


def button(text: str, href: str | None, *, primary: bool = False) -> Node:
    """A link that looks like a button, and is greyed out if it leads nowhere."""
    if href is None:
        return el("span.button.off", text)
    return el("a.button.primary" if primary else "a.button", text, href=href)


class Stops(NamedTuple):
    """Numbered places that keys step through. `address` ends in the number of any one of them."""

    numbers: Sequence[int]
    address: str
    asked: int
    """The number in the page's address."""
    here: int
    """The number from which the next stop is counted."""


def stepper(text: str, key: str, stops: Stops, *, back: bool = False) -> Node:
    """A button to the next or the previous stop, with a key that also counts between drawings."""
    earlier = [number for number in stops.numbers if number < stops.here]
    later = [number for number in stops.numbers if number > stops.here]
    href = next(
        (f"{stops.address.rstrip(digits)}{n}" for n in (earlier[-1:] if back else later)), None
    )
    return el(
        "a.button" if href else "span.button.off",
        text,
        href=href,
        aria_keyshortcuts=key,
        data_stops=" ".join(map(str, stops.numbers)),
        data_address=stops.address,
        data_at=f"{stops.asked} {stops.here}",
        data_direction="back" if back else "on",
    )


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
