"""Hands nodes to the browser."""

from collections.abc import Callable, Mapping
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any

import orjson
import streamlit as st

from tracekit.dashboards.view.nodes import Child, el
from tracekit.errors import TracekitError

Fields = Mapping[str, str]

_REFRESH_S = 2


def draw(key: str, *children: Child, on_action: Callable[[Fields], None] | None = None) -> None:
    """Show some nodes. `key` names this place on the page, and holds no trace text.

    When a button of a form is pressed, `on_action` gets the form's fields before the next drawing,
    with the button's value as `action`.
    """

    def act() -> None:
        fields = st.session_state[key].get("action")
        if on_action and isinstance(fields, dict):
            on_action({name: str(value) for name, value in fields.items()})

    tree = orjson.dumps(el(".stack", children), default=list).decode()
    _canvas()(key=key, data={"tree": tree}, on_action_change=act)


def begin_visit(page: str) -> None:
    """Forget what `visit` holds, unless the person is still on the same page."""
    if st.session_state.get("page-visited") != page:
        st.session_state.update({"page-visited": page, "visit": {}})


def visit() -> dict[Any, Any]:
    """What a page remembers between its drawings, until the person leaves or reloads it."""
    remembered: dict[Any, Any] = st.session_state["visit"]
    return remembered


def key_of(*names: object) -> str:
    """A key for a widget that belongs to something in a trace. Keys end up in class names."""
    return sha256(repr(names).encode()).hexdigest()[:32]


def redraw_when(changed: Callable[[], bool]) -> None:
    """Look every few seconds, and draw the page again only if there is news."""
    drawing = True

    @st.fragment(run_every=_REFRESH_S)
    def look() -> None:
        try:
            has_news = not drawing and changed()
        except TracekitError:
            has_news = True  # the whole page says what is wrong
        if has_news:
            st.rerun()

    look()
    drawing = False


def number_param(name: str, default: int) -> int:
    """A positive number from the address, where people can type anything."""
    text = st.query_params.get(name, "")
    return max(int(text), 1) if text.isdecimal() and len(text) < 10 else default


def styles(*names: str) -> str:
    return "".join((files(__package__) / name).read_text("utf-8") for name in names)


@cache
def _canvas() -> Callable[..., Any]:
    js = (files(__package__) / "canvas.js").read_text("utf-8")
    css = styles("parts.css", "replay.css", "beside.css")
    return st.components.v2.component("canvas", css=css, js=js)
