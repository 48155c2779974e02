"""Builds an imported session from all of its spans. A model inside a tool is a sub-agent."""

from collections.abc import Sequence

from tracekit.events.record import Record
from tracekit.events.trace import Trace
from tracekit.importers.source import Json, Source
from tracekit.importers.spans.recorder import SpanRecorder
from tracekit.importers.spans.span import Span
from tracekit.importers.spans.tree import SpanTree, record_calls


def session_name(spans: Sequence[Span]) -> str:
    """The agent that the spans name, else their service, else the first of them."""
    ordered = sorted(spans, key=lambda span: span.start_us)
    services = (s.service for s in ordered if not (s.service or "").startswith("unknown_service"))
    roots = (span.name for span in ordered if span.parent is None)
    names = (*(span.agent for span in ordered), *services, *roots, ordered[0].name)
    return next(filter(None, names), "agent")


def imported_family(
    session_id: str, spans: Sequence[Span], source: Source, metadata: Json | None = None
) -> list[Trace]:
    """The session and then its sub-sessions."""
    tree = SpanTree(spans)
    hosts = [tree.enclosing_tool(span) for span in spans if span.kind == "model"]
    family = _Family(
        session_id,
        tree,
        {host.id for host in hosts if host},
        {**(metadata or {}), **source.provenance},
    )
    record_calls(tree, family.recorder_for)
    return family.end()


class _Family:
    def __init__(self, session_id: str, tree: SpanTree, hosts: set[str], metadata: Json) -> None:
        self._tree, self._hosts, self._metadata = tree, hosts, metadata
        self._spans = list(tree.spans.values())
        start_us = min(span.start_us for span in self._spans)
        self._root = self._start(session_id, session_name(self._spans), start_us, None)
        self._children: dict[str, tuple[SpanRecorder, Span, SpanRecorder, Record]] = {}

    def recorder_for(self, span: Span) -> tuple[SpanRecorder, Record | None]:
        host = self._tree.enclosing_tool(span)
        if host is None:
            return self._root, None
        if host.id not in self._children:
            outer, cause = self.recorder_for(host)
            call = outer.tool_call(host, cause)
            if host.id not in self._hosts:
                return outer, call
            child_id, name = f"{self._root.session_id}/{host.id}", span.agent or host.name
            outer.time_us = span.start_us
            began = outer.add(
                "sub_session", {}, call.seq, name=name, link=child_id, outcome="running"
            )
            child = self._start(child_id, name, span.start_us, began.event_id)
            self._children[host.id] = child, host, outer, began
        return self._children[host.id][0], None

    def end(self) -> list[Trace]:
        for child, host, outer, began in reversed(self._children.values()):
            child.close(host)
            outer.time_us = child.time_us
            envelope = {"name": began.name, "link": began.link, "outcome": child.status}
            outer.add("sub_session", {}, began.seq, **envelope)
        outermost = (s for s in self._spans if next(self._tree.ancestors(s), None) is None)
        self._root.close(max(outermost, key=_end_us, default=self._spans[0]))
        recorders = [self._root, *(entry[0] for entry in self._children.values())]
        return [Trace(recorder.records) for recorder in recorders]

    def _start(self, session_id: str, name: str, time_us: int, link: str | None) -> SpanRecorder:
        recorder = SpanRecorder(session_id)
        recorder.time_us = time_us
        if link is not None:
            recorder.author_of = lambda message: "agent"
        recorder.start(name, {"metadata": self._metadata}, origin="imported", link=link)
        return recorder


def _end_us(span: Span) -> int:
    return span.end_us or span.start_us
