"""Decides which session a trace belongs to."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from tracekit.events.chat import asked_calls, message_text
from tracekit.events.encoding import clean_text
from tracekit.importers.fields import digest
from tracekit.importers.source import Json
from tracekit.importers.spans.span import Span


class Routes(Protocol):
    def get(self, key: str, /) -> str | None: ...

    def __setitem__(self, key: str, session_id: str, /) -> None: ...


def session_for(spans: Sequence[Span], routes: Routes) -> str:
    """The session of some spans of one trace, which `routes` then remembers.

    It is the conversation that they name, or else the one whose last reply their prompt continues,
    or else a new one under the trace's id. A client that is traced with no span around the agent
    gives each model call a trace of its own, and only the prompts tie those together.
    """
    trace_id = spans[0].trace_id
    models = sorted((s for s in spans if s.kind == "model"), key=lambda span: span.start_us)
    named = next((span.conversation for span in spans if span.conversation), None)
    session_id = routes.get(trace_id) or named or _continued(models, routes) or trace_id
    routes[trace_id] = session_id = clean_text(session_id)
    for span in models:
        if span.messages and span.reply:
            routes[_dialogue([*span.messages, span.reply])] = session_id
    return session_id


def _continued(models: Sequence[Span], routes: Routes) -> str | None:
    messages = list(models[0].messages) if models else []
    while messages and messages[-1]["role"] != "assistant":
        messages.pop()
    session_id = routes.get(key := _dialogue(messages)) if messages else None
    if session_id:
        routes[key] = ""  # a second trace that goes on from the same reply is another session
    return session_id


def _dialogue(messages: Iterable[Json]) -> str:
    spoken = (m for m in messages if m["role"] in ("user", "assistant"))
    return digest([[message_text(m), [call[:2] for call in asked_calls(m)]] for m in spoken])
