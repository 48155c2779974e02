"""The rows of a story: as a list and as a chain of causes."""

from collections.abc import Iterator, Sequence
from typing import Any

from tracekit.dashboards.data.loops import Stretch
from tracekit.dashboards.data.problems import Surveys
from tracekit.dashboards.data.replay import StoryRow
from tracekit.dashboards.data.story import Row, said
from tracekit.dashboards.view.formats import duration
from tracekit.dashboards.view.nodes import Child, Node, el, event_url, url
from tracekit.dashboards.view.parts import badge
from tracekit.dashboards.view.values import inline
from tracekit.events.describe import describe
from tracekit.events.encoding import as_text
from tracekit.text import counted, one_line

TIMES = "\N{MULTIPLICATION SIGN}"

_AROUND = 60
_NEWEST = 200
_SUMMARISED = 8
_CHAIN_START, _CHAIN_END = 1, 4
_SPOKEN = ("input", "message", "model_response", "output")
_TITLES = {
    "session_start": "Session started",
    "session_end": "Session ended",
    "model_request": "Model call",
    "model_response": "Assistant",
    "output": "Answer",
    "sub_session": "Sub-session",
}
_SPEAKERS = {"User": "info", "Assistant": "model", "Answer": "model", "Model call": "model"}


def title(row: Row) -> str:
    head = row.head
    if row.is_call:
        return one_line(head.name or "(no name)", 80)
    if head.kind == "state_change":
        return "Session resumed" if head.outcome == "running" else "Session paused"
    return _TITLES.get(head.kind) or one_line(row.speaker or head.kind, 30).capitalize()


def summary(row: Row) -> str:
    """The row in a line, apart from its title and status."""
    head = row.head
    if head.data is None:
        return "(erased)"
    payload = head.payload
    if row.is_call:
        arguments = payload.get("arguments")
        if not isinstance(arguments, dict):
            return one_line(as_text(arguments))
        return one_line(", ".join(f"{key}: {as_text(value)}" for key, value in arguments.items()))
    if head.kind == "sub_session":
        return one_line(head.name or "")
    if head.kind in (*_SPOKEN, "state_change", "session_end"):
        return one_line(said(head) or payload.get("reason") or payload.get("error") or "", 160)
    return one_line(describe(head))


def summary_line(row: Row) -> Child:
    """As `summary`, with each argument apart so that right-to-left text keeps their order."""
    arguments = row.head.arguments if row.is_call else None
    if not isinstance(arguments, dict):
        return summary(row)
    pairs = list(arguments.items())[:_SUMMARISED]
    shown = [(el("bdi", one_line(k)), ": ", el("bdi", one_line(as_text(v)))) for k, v in pairs]
    return with_commas([*shown, *["…"] * (len(arguments) > _SUMMARISED)])


def call_line(tool: str, arguments: Any, width: int = 400) -> Child:
    """A call with its arguments, as in `refund(order_id: "W1", amount: 250)`."""

    def shown(value: Any) -> Node:
        text = as_text(value)
        return inline(value) if len(text) <= width else el("bdi.mono", one_line(text, width))

    named = arguments if isinstance(arguments, dict) else {"arguments": arguments}
    pairs = [(el("bdi", key), ": ", shown(value)) for key, value in named.items()]
    return el("bdi", one_line(tool, 80)), "(", with_commas(pairs), ")"


def with_commas(items: Sequence[Child]) -> Child:
    return [(", " * bool(at), item) for at, item in enumerate(items)]


def tone(row: Row) -> str:
    if row.problem or row.status == "awaiting":
        return "bad" if row.problem else "warn"
    return "good" if row.is_call and row.status == "ok" else _SPEAKERS.get(title(row), "plain")


def status_badge(row: Row) -> Node | None:
    """Nothing for what simply went well."""
    if row.problem and row.problem.actor == "shadow":
        return badge("would be denied", "warn")
    if row.effect_unknown:
        return badge(f"{row.status}, effect unknown".removeprefix("unknown, "), "bad")
    # Only a sub-session's own events say for sure how it stands.
    untold = row.number == 0 or row.head.kind == "sub_session"
    return None if row.status == "ok" or untold else badge(row.status)


def glyph(row: Row) -> Node:
    letter = "ƒ" if row.is_call else title(row)[0] if row.head.kind in _SPOKEN else "•"
    return el(f".glyph.{tone(row)}", letter, aria_hidden="true")


def step(stretch: Stretch, view: str | None = None, *, current: bool = False) -> Node:
    row = stretch.first
    times = badge(f"{TIMES} {len(stretch.repeats):,}", tone(row)) if stretch.is_loop else None
    others = [_tally(tool, rows) for tool, rows in stretch.other_calls.items()]
    timed = (e for each in stretch.rows for e in each.of_kind("model_response", "tool_result"))
    took_ms = sum(event.duration_ms or 0 for event in timed)
    took = el("span.muted.time", duration(took_ms / 1000)) if took_ms >= 1 else None
    head = el(".row", el("strong.line", title(row)), times, status_badge(row), el(".grow"), took)
    between = el(".line.small.toned.warn", "between them: " + ", ".join(others)) if others else None
    return el(
        "a.step",
        glyph(row),
        el("", head, el(".line.muted.small", summary_line(row)), between),
        href=event_url(row.head.event_id, view),
        aria_current="step" if current else None,
        data_key=row.head.event_id,
    )


def _tally(tool: str, rows: Sequence[Row]) -> str:
    problems = sum(1 for row in rows if row.problem)
    return f"{tool} {TIMES} {len(rows):,}" + f" ({problems:,} went wrong)" * bool(problems)


def step_list(lineage: Sequence[StoryRow], surveys: Surveys, view: str | None) -> Iterator[Child]:
    """The rows around the outermost place, with the sub-sessions that lead further in opened.

    An open session's newest rows are always listed too.
    """
    place, inner = lineage[0], lineage[1:]
    story = place.story
    stretches, here = story.stretches, story.position(place.row)
    near = range(max(here - _AROUND, 0), min(here + _AROUND, len(stretches)))
    newest = range(max(len(stretches) - _NEWEST, near.stop), len(stretches))
    if near.start:
        yield _more(f"↑ {near.start:,} earlier", stretches[near.start - 1], view)
    for position in near:
        yield step(stretches[position], view, current=position == here and not inner)
        opened = inner if position == here else []
        yield _sub_sessions(stretches[position].first, opened, surveys, view)
    if skipped := (newest.start if story.is_open else len(stretches)) - near.stop:
        yield _more(f"↓ {skipped:,} later", stretches[near.stop], view)
    for position in newest if story.is_open else ():
        yield step(stretches[position], view)
        yield _sub_sessions(stretches[position].first, [], surveys, view)


def _sub_sessions(
    row: Row, inner: Sequence[StoryRow], surveys: Surveys, view: str | None
) -> Iterator[Node]:
    opened = inner[0].story.trace.session_id if inner else None
    for child in dict.fromkeys(filter(None, [*row.children, opened])):
        if child == opened:
            yield el(".nested", step_list(inner, surveys, view), data_key=child)
            continue
        marks: Child = badge("not read")
        if survey := surveys.sub_session(child):
            problems = survey.problems and badge(counted(len(survey.problems), "problem"), "bad")
            marks = badge(survey.story.trace.status), problems or None
        href = url("replay", session=child)
        yield el("a.more.nested.row", "▸ Open the sub-session", marks, href=href, data_key=child)


def _more(words: str, stretch: Stretch, view: str | None) -> Node:
    return el("a.more", words, href=event_url(stretch.first.head.event_id, view))


def chain(lineage: Sequence[StoryRow], view: str | None = None) -> Node:
    """Each cause under its own cause. The middle of a long chain is folded."""
    causes = [stretch for place in lineage for stretch in place.causes() if stretch.first.number]
    hidden = causes[_CHAIN_START:-_CHAIN_END]
    if len(hidden) < 2:
        return el(".chain", (step(stretch, view) for stretch in causes))
    return el(
        ".chain",
        (step(stretch, view) for stretch in causes[:_CHAIN_START]),
        el(
            "details",
            el("summary", counted(len(hidden), "more cause")),
            (_more("↑ Further back", stretch, view) for stretch in hidden[:-_AROUND][-1:]),
            (step(stretch, view) for stretch in hidden[-_AROUND:]),
        ),
        (step(stretch, view) for stretch in causes[-_CHAIN_END:]),
    )
