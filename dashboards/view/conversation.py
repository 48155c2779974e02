"""The conversation as a model saw it."""

from collections.abc import Iterator, Mapping
from typing import Any

from tracekit.dashboards.data.replay import StoryRow
from tracekit.dashboards.view.nodes import Child, Node, el, url
from tracekit.dashboards.view.parts import button, folded
from tracekit.dashboards.view.values import code, output, plain_line, prose
from tracekit.events.chat import asked_calls, message_text
from tracekit.text import counted, one_line

_SHOWN = 30
_LONG_RESULT = 300
_TONES = {"user": "info", "assistant": "model"}


def conversation(place: StoryRow, page: int) -> Iterator[Child]:
    """Page 1 holds the newest messages."""
    request = place.request()
    if request is None:
        messages, about = place.history.messages, "No model call led to this step. Before it came"
    else:
        messages = place.story.trace.model_input(request.event_id)["messages"]
        about = f"{one_line(request.name or 'The model')} was sent"
    stop = max(len(messages) - (page - 1) * _SHOWN, 0)
    start = max(stop - _SHOWN, 0)
    words = f"{about} {counted(len(messages), 'message')}."
    paging = None
    if len(messages) > _SHOWN:
        words += f" These are {start + 1:,} to {stop:,}."
        last = (len(messages) - 1) // _SHOWN + 1
        paging = [
            button(text, url("replay", view="conversation", event=place.event_id, page=to))
            for text, to in (("First", last), ("Earlier", page + 1), ("Later", page - 1))
            if 1 <= to <= last and to != page
        ]
    yield el(".stack.tight", map(_message, messages[start:stop]))
    yield el(".row", el("span.muted.grow", words), paging)


def _message(message: Mapping[str, Any]) -> Node:
    role, text = str(message.get("role")), message_text(message)
    body: Child = prose(text) if text else None
    if role in ("tool", "function"):
        body = output(text)
    if role not in ("user", "assistant") and len(text) > _LONG_RESULT:
        body = folded(plain_line(text, 80), body)
    content = message.get("content")
    parts = content if isinstance(content, list) else []
    unshown = [part for part in parts if isinstance(part, dict) and "text" not in part]
    return el(
        f".bubble.stack.tight.{_TONES.get(role, 'plain')}",
        el(".label", one_line(role, 30)),
        body,
        (folded(one_line(str(part.get("type", "part"))), output(part)) for part in unshown),
        ((el("strong.text", call.tool), code(call.arguments)) for call in asked_calls(message)),
    )
