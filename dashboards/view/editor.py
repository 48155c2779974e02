"""A text box with line numbers, whose edit the browser's tab keeps."""

from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any

import streamlit as st

from tracekit.dashboards.view.canvas import key_of, styles


class GuardsEditor:
    """Each starting text has an edit of its own, which comes back whenever that text does."""

    def __init__(self, label: str, start: str, *, rows: int, file_name: str | None = None) -> None:
        self._start = start.replace("\r\n", "\n")  # as a browser's text box does
        self._key = key_of(label, start)
        self._fixed = {"label": label, "rows": rows, "file_name": file_name}

    @property
    def text(self) -> str:
        """As the browser last sent it, which it does when the person leaves the box."""
        sent = st.session_state.get(self._key, {}).get("text")
        return sent if isinstance(sent, str) else self._start

    def draw(self, *, bad_line: int | None = None, from_line: int | None = None) -> None:
        """`bad_line` is marked and scrolled to. `from_line` is only scrolled to, at first."""
        lines = {"bad_line": bad_line, "from_line": from_line}
        data = {"key": self._key, "start": self._start, "text": self.text, **self._fixed, **lines}
        _component()(key=self._key, data=data, on_text_change=lambda: None)


@cache
def _component() -> Callable[..., Any]:
    js = (files(__package__) / "editor.js").read_text("utf-8")
    return st.components.v2.component("editor", css=styles("parts.css", "editor.css"), js=js)
