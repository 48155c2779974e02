"""A recorded text or value, laid out for reading."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import orjson
from rich.style import Style
from rich.text import Text

from tracekit.dashboards.view.nodes import Child, Node, el
from tracekit.dashboards.view.parts import ticked
from tracekit.events.encoding import as_text, parse_result
from tracekit.text import one_line

MOST_CHARS = 100_000

_MOST_COLOURED = 2000
"""Pieces of one value that get an element each. The rest is plain text."""
_LONGEST_IMAGE = 4_000_000
# Formats that can hold no script, by how their first bytes read in base64.
_IMAGE_TYPES = {"iVBORw0KGgo": "png", "/9j/": "jpeg", "R0lGOD": "gif", "UklGR": "webp"}
_IMAGE = re.compile(
    rf"(?:data:image/\w+;base64,)?(({'|'.join(_IMAGE_TYPES)})[\w+/]{{30,}}+=*)", re.A
)
_TERMINAL_TONES = {1: "bad", 2: "good", 3: "warn", 4: "info", 5: "model", 6: "info"}

_Piece = tuple[str, str]
"""A selector, which is empty for plain text and `img` for an image, and the text or address."""


def prose(text: str, doubts: Iterable[tuple[int, int, str]] = ()) -> Node:
    """Each of `doubts`, in order, is a span to mark and the reason why."""
    parts: list[Child] = []
    shown = 0
    for start, end, why in doubts:
        if shown <= start and end <= MOST_CHARS:
            parts += [text[shown:start], el("span.unsupported", text[start:end], title=why)]
            shown = end
    return el(".text.prose", parts, text[shown:MOST_CHARS], _cut(len(text) - MOST_CHARS))


def code(value: Any) -> Node:
    """Any value exactly as it is, in a box that scrolls. JSON is indented and coloured."""
    return _box(iter([("", value)]) if isinstance(value, str) else _json(value, "", readable=False))


def output(value: Any) -> Node:
    """As `code`, for what a tool gave: line breaks, colour codes and images are shown as such."""
    value = parse_result(value)
    return _box(_text(value, "") if isinstance(value, str) else _json(value, "", readable=True))


def inline(value: Any) -> Node:
    """A short value within a line. Right-to-left text in it does not reorder its neighbours."""
    if isinstance(value, str):
        return el("span.mono.text", '"', el("bdi", value), '"')
    return el("span.mono.text", _nodes(list(_json(value, None, readable=False))))


def plain_line(value: Any, width: int) -> str:
    """The start of what a tool gave, on one line and without colour codes."""
    text = as_text(parse_result(value))[: width * 8]
    return one_line("".join(piece for _, piece in _terminal(text, "")), width)


def _json(value: Any, indent: str | None, *, readable: bool) -> Iterator[_Piece]:
    """With None for `indent`, on one line."""
    if readable and isinstance(value, str):
        value = parse_result(value)
    if isinstance(value, dict | list) and value:
        inner = None if indent is None else f"{indent}  "
        is_object = isinstance(value, dict)
        items = value.items() if isinstance(value, dict) else enumerate(value)
        yield "", "{" if is_object else "["
        for at, (key, item) in enumerate(items):
            yield "", "," * bool(at) + (" " * bool(at) if inner is None else f"\n{inner}")
            if is_object:
                yield from (("bdi.key", orjson.dumps(key).decode()), ("", ": "))
            yield from _json(item, inner, readable=readable)
        yield "", ("" if indent is None else f"\n{indent}") + ("}" if is_object else "]")
    elif not isinstance(value, str):
        yield "span.number", as_text(value)
    elif readable:
        yield "", '"'
        yield from _text(value.replace("\n", f"\n{indent}  "), "bdi.string")
        yield "", '"'
    else:
        yield "bdi.string", orjson.dumps(value).decode()


def _text(text: str, selector: str) -> Iterator[_Piece]:
    if len(text) <= _LONGEST_IMAGE and (image := _IMAGE.fullmatch(text)):
        yield "img", f"data:image/{_IMAGE_TYPES[image[2]]};base64,{image[1]}"
    elif "\x1b[" in text:
        yield from _terminal(text[:MOST_CHARS], selector)
        yield selector, text[MOST_CHARS:]
    else:
        yield selector, text


def _terminal(text: str, selector: str) -> Iterator[_Piece]:
    """Only colours are kept, so a code that would hide or overwrite text does not."""
    decoded, shown = Text.from_ansi(re.sub(r"\r\n?", "\n", text)), 0
    for start, end, style in decoded.spans:
        number = style.color.number if isinstance(style, Style) and style.color else None
        if number is not None and number < 16 and (tone := _TERMINAL_TONES.get(number % 8)):
            yield selector, decoded.plain[shown:start]
            yield f"span.toned.{tone}", decoded.plain[start:end]
            shown = end
    yield selector, decoded.plain[shown:]


def _box(pieces: Iterator[_Piece]) -> Node:
    shown, room = [], MOST_CHARS
    for selector, text in pieces:
        if room > 0:
            shown.append((selector, text if selector == "img" else text[:room]))
        room -= min(len(text), MOST_CHARS // 10) if selector == "img" else len(text)
    return el("pre.code", _nodes(shown), _cut(-room))


def _nodes(pieces: list[_Piece]) -> Iterator[Child]:
    for selector, text in pieces[:_MOST_COLOURED]:
        if selector == "img":
            yield el("img", src=text, alt="A recorded image")
        else:
            yield el(selector, text) if selector and text else text
    yield "".join("(image)" if s == "img" else text for s, text in pieces[_MOST_COLOURED:])


def _cut(more: int) -> Node | None:
    words = f"{more:,} more characters are not shown. `tracekit show --full` prints them."
    return el("em.cut", ticked(words)) if more > 0 else None
