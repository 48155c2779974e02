"""One row of a story in full: what was said or called, what the guards said, what came of it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tracekit.dashboards.data.origins import ArgumentOrigin, origins
from tracekit.dashboards.data.replay import StoryRow
from tracekit.dashboards.data.story import Row, said
from tracekit.dashboards.view.formats import compact, dollars, duration, moment
from tracekit.dashboards.view.nodes import Child, Node, el, event_url, url
from tracekit.dashboards.view.parts import badge, facts, folded, section, ticked
from tracekit.dashboards.view.values import MOST_CHARS, code, inline, output, prose
from tracekit.events.describe import describe
from tracekit.events.encoding import as_text
from tracekit.events.history import Call
from tracekit.events.record import Record, split_event_id
from tracekit.events.step import Step
from tracekit.events.verdict import Decision
from tracekit.text import counted, one_line
from tracekit.verifiers import unsupported

_SHORT_VALUE = 120
_MOST_EVENTS = 200


def details(lineage: Sequence[StoryRow]) -> list[Child]:
    """The last place. What went wrong comes first, and the rest in the order of events."""
    row = lineage[-1].row
    results = row.of_kind("tool_attempt", "tool_result")
    calls = row.of_kind("model_response", "judge_call")
    effects = row.of_kind("effect")[:_MOST_EVENTS]
    parts: list[Child] = [
        _content(lineage),
        _guards(row),
        section("Result", map(_result, results)) if results else None,
        section("Effects", map(_effect, effects)) if effects else None,
        section("Model call", map(_model_call, calls)) if calls else None,
        _setup(row),
    ]
    if row.problem and row.problem.kind in ("decision", "approval_answer", "tool_result"):
        parts.insert(0, parts.pop(2 if row.problem in results else 1))
    return parts


def _content(lineage: Sequence[StoryRow]) -> Child:
    place = lineage[-1]
    head = place.row.head
    if head.data is None:
        return el("p.muted", "The content of this event was erased.")
    if place.row.is_call:
        return section("Arguments, and where they came from", arguments(lineage))
    if (answer := place.answer) is not None and answer.text:
        return _answer(answer)
    if text := said(head):
        return prose(text)
    return None if head.kind in ("model_request", "model_response") else values(head.payload)


def _answer(answer: Step) -> Child:
    """With the words marked that the verifier `supported` would name, whatever guards ran."""
    if len(answer.text) > MOST_CHARS:
        return prose(answer.text), el("p.muted", "It is too long to be held against its sources.")
    found = unsupported(answer)
    reasons = [el(".entry.text", why) for why in dict.fromkeys(each.why for each in found)]
    listed = section("Words that nothing supports", el(".entries", reasons[:_MOST_EVENTS]))
    return prose(answer.text, found), listed if found else None


def _guards(row: Row) -> Node | None:
    if events := row.of_kind("verdict", "decision", "approval_request", "approval_answer"):
        return section("Guards", rulings(events))
    unguarded = el("p.muted", "No guard looked at this call.")
    return section("Guards", unguarded) if row.is_call else None


def values(named: Mapping[str, Any]) -> Node:
    return facts({name: _value(value) for name, value in named.items()})


def _value(value: Any) -> Node:
    text = as_text(value)
    return code(value) if len(text) > _SHORT_VALUE or "\n" in text else inline(value)


def arguments(lineage: Sequence[StoryRow]) -> Node:
    """The arguments of the last place, each with its origin."""
    found = origins(lineage)
    if not found:
        return el(".arguments-whole", code(lineage[-1].row.head.arguments))
    rows = (
        (el("span.mono.muted.text", each.path), _value(each.value), _source(each)) for each in found
    )
    return el(".entries.arguments", (el(".entry", row) for row in rows))


def _source(origin: ArgumentOrigin) -> Node:
    source = origin.source
    if source is None:
        hint = "No earlier result, and no message of the user or the system, holds this value."
        return el("span.small.muted", "the agent's own" * origin.is_traceable, title=hint)
    if isinstance(source, Call):
        words = f"result of {source.tool}"
    elif source.role == "agent":
        words = "what an agent wrote"
    else:
        words = f"{source.role} message"
    words += ", in a parent session" * origin.in_parent
    href = url("replay", value=as_text(origin.value)[:_SHORT_VALUE], event=source.event_id)
    return el("a.small.text", f"← {words}", href=href)


def rulings(events: Sequence[Record]) -> Child:
    idle = [event for event in events if event.outcome == "not_applicable"]
    shown = el(".entries", (_ruling(e) for e in events if e.outcome != "not_applicable"))
    if not idle:
        return shown
    return shown, folded(f"{counted(len(idle), 'verifier')} did not apply", map(_ruling, idle))


def _ruling(event: Record) -> Node:
    payload = event.payload
    if event.kind == "approval_answer":
        return ruling(event.outcome, "approval", None, describe(event))
    if event.kind == "approval_request":
        return ruling("asked", "approval", None, f"A person was asked at {moment(event.time)} UTC.")
    mode = {"shadow": " in shadow mode, not enforced", "harness": " of the harness"}
    cites = [
        el("a.small", f"#{split_event_id(cited)[1]}", href=event_url(cited))
        for cited in payload.get("cites", ())[:10]
        if cited.rpartition(":")[2].isdecimal()
    ]
    return ruling(
        event.outcome,
        event.kind + mode.get(event.actor or "", ""),
        event.rule,
        payload.get("reason"),
        payload.get("values"),
        [el("span.muted.small", "rests on"), cites] if cites else None,
    )


def ruling(
    outcome: str | None,
    kind: str,
    rule: str | None,
    reason: str | None,
    read: Mapping[str, Any] | None = None,
    aside: Child = None,
) -> Node:
    head = (
        badge(outcome),
        rule and el("strong.text", rule),
        el("span.muted.small.grow", kind),
        aside,
    )
    return el(".entry", el(".row", head), reason and prose(reason), values(read) if read else None)


def replayed(decision: Decision) -> Node:
    """A decision that is on no record, with its verdicts."""
    verdicts = (
        ruling(verdict.status, "verdict", name, verdict.reason, verdict.values)
        for name, verdict in decision.verdicts
        if verdict.status != "not_applicable" and name != decision.rule
    )
    last = ruling(decision.outcome, "decision", decision.rule, decision.reason, decision.values)
    return el(".entries", last, verdicts)


def _result(event: Record) -> Child:
    payload = event.payload
    retried = event.kind == "tool_attempt"
    notes = [
        f"attempt {payload.get('attempt', 1)}, retried" if retried else "",
        "" if event.duration_ms is None else duration(event.duration_ms / 1000),
    ]
    body = payload.get("error" if retried else "result")
    return (
        el(".row", badge(event.outcome), el("span.muted.small", " · ".join(filter(None, notes)))),
        None if event.data is None else output(body),
        (folded(name, output(payload[name])) for name in ("stdout", "stderr") if payload.get(name)),
    )


def _effect(event: Record) -> Child:
    """A call of a function marked with `@tracekit.effect`, within a tool."""
    head = el(".row", badge(event.outcome), el("strong.text", event.name))
    return head, values({k: v for k, v in event.payload.items() if k in ("arguments", "result")})


def _model_call(event: Record) -> Child:
    cached = f" ({compact(event.cached_tokens)} cached)" if event.cached_tokens else ""
    tokens = f"{compact(event.input_tokens)} tokens in{cached}, {compact(event.output_tokens)} out"
    notes = [
        f"judge of {event.rule}" if event.kind == "judge_call" else "",
        "" if event.input_tokens is None else tokens,
        "" if event.cost_usd is None else dollars(event.cost_usd),
        "" if event.duration_ms is None else duration(event.duration_ms / 1000),
    ]
    name = el("span.mono", one_line(event.name or "unnamed model"))
    error = event.error
    line = el(".row", name, el("span.muted.small", " · ".join(filter(None, notes))))
    return line, code(error) if error else None


def _setup(row: Row) -> Iterator[Child]:
    for event in row.of_kind("guards"):
        files = event.files
        yield section(f"Guards {event.guards}", (folded(k, code(v)) for k, v in files.items()))
    if tools := row.of_kind("tool_definition")[:_MOST_EVENTS]:
        yield section("Tools", (folded(tool.name, code(tool.payload)) for tool in tools))


def raw_events(row: Row) -> Iterator[Child]:
    """Each event as it is stored, under a link of its own."""
    for event in row.events[:_MOST_EVENTS]:
        link = el("a.mono", f"#{event.seq}", href=event_url(event.event_id, "events"))
        when = el("span.muted.small", f"{event.time:%H:%M:%S.%f} UTC")
        head = el(".row", link, el("strong", event.kind), badge(event.outcome), el(".grow"), when)
        hidden = ("session_id", "seq", "time_us", "kind", "data", "outcome")
        envelope = {k: v for k, v in event._asdict().items() if v is not None and k not in hidden}
        yield el(".stack.tight", head, code({**envelope, "payload": event.payload}))
    if (more := len(row.events) - _MOST_EVENTS) > 0:
        yield el("p.muted", ticked(f"`tracekit show` lists the {more:,} others."))
