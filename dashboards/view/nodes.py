"""A page as a tree of plain values. No markup is ever written or parsed, so text stays text."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Union
from urllib.parse import urlencode

from tracekit.text import printable


class Node(NamedTuple):
    tag: str
    attributes: dict[str, str]
    children: list[Union["Node", str]]


Child = Node | str | None | Iterable["Child"]
"""None and the empty string are left out."""


def el(selector: str, *children: Child, **attributes: str | int | None) -> Node:
    """An element such as `span.badge.bad`. With no tag, as in `.card`, it is a `div`."""
    tag, *classes = selector.split(".")
    given = {"class": " ".join(classes).strip() or None, **attributes}
    named = {k.replace("_", "-"): printable(str(v)) for k, v in given.items() if v is not None}
    return Node(tag or "div", named, list(_flat(children)))


def _flat(children: Iterable[Child]) -> Iterator[Node | str]:
    for child in filter(None, children):
        if isinstance(child, str):
            yield printable(child.replace("\r\n", "\n"))
        elif isinstance(child, Node):
            yield child
        else:
            yield from _flat(child)


def url(page: str, /, **query: str | int | None) -> str:
    """The address of one of the dashboard's own pages."""
    given = {key: value for key, value in query.items() if value not in (None, "")}
    return f"./{page}?{urlencode(given, safe=':')}".removesuffix("?")


def event_url(event_id: str, view: str | None = None) -> str:
    return url("replay", view=view, event=event_id)
