"""Marks what was searched for in nodes that are already built."""

import re
from collections.abc import Iterator

from tracekit.dashboards.view.nodes import Child, Node, el

_BEFORE_HIT, _AFTER_HIT = 30, 200
_LABELS = ("h3", "a", "button")
_MOST_IN_A_TEXT = 200


def marked(node: Node, pattern: re.Pattern[str]) -> Node:
    """A copy with each match in a `mark`. The page's own headings and links are left alone."""
    if node.tag in _LABELS:
        return node
    children: list[Node | str] = []
    for child in node.children:
        children += _split(child, pattern) if isinstance(child, str) else [marked(child, pattern)]
    return node._replace(children=children)


def has_mark(node: Node) -> bool:
    return node.tag == "mark" or any(has_mark(c) for c in node.children if isinstance(c, Node))


def excerpt(text: str, pattern: re.Pattern[str]) -> Child:
    """The first match, marked, with the words around it. None if there is no match."""
    if (hit := pattern.search(text)) is None:
        return None
    start = max(hit.start() - _BEFORE_HIT, 0)
    before = "…" * bool(start) + text[start : hit.start()]
    return before, el("mark", hit[0]), text[hit.end() : hit.end() + _AFTER_HIT]


def _split(text: str, pattern: re.Pattern[str]) -> Iterator[Node | str]:
    shown = 0
    for hit, _ in zip(pattern.finditer(text), range(_MOST_IN_A_TEXT), strict=False):
        yield from (text[shown : hit.start()], el("mark", hit[0]))
        shown = hit.end()
    yield text[shown:]
