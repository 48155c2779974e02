"""Hands nodes to the browser."""

from collections.abc import Callable
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any

import orjson
import streamlit as st

from tracekit.dashboards.view.nodes import Child, el

_REFRESH_S = 2


def draw(key: str, *children: Child) -> None:
    """Show some nodes. `key` names this place on the page, and holds no trace text."""
    _canvas()(key=key, data={"tree": orjson.dumps(el(".stack", children), default=list).decode()})


def key_of(*names: object) -> str:
    """A key for a widget that belongs to something in a trace. Keys end up in class names."""
    return sha256(repr(names).encode()).hexdigest()[:32]


def redraw_when(changed: Callable[[], bool]) -> None:
    """Look every few seconds, and draw the page again only if there is news."""
    drawing = True

    @st.fragment(run_every=_REFRESH_S)
    def look() -> None:
        if not drawing and changed():
            st.rerun()

    look()
    drawing = False


def number_param(name: str, default: int) -> int:
    """A positive number from the address, where people can type anything."""
    text = st.query_params.get(name, "")
    return max(int(text), 1) if text.isdecimal() and len(text) < 10 else default


@cache
def _canvas() -> Callable[..., Any]:
    here = files(__package__)
    css = "".join((here / name).read_text("utf-8") for name in ("parts.css", "replay.css"))
    return st.components.v2.component("canvas", css=css, js=(here / "canvas.js").read_text("utf-8"))
