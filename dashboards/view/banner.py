"""The banner of a replay: what a reader should know before anything else."""

from collections.abc import Iterator

from tracekit.dashboards.data.problems import SessionProblem, SessionTree
from tracekit.dashboards.data.replay import StoryRow
from tracekit.dashboards.data.story import Row
from tracekit.dashboards.view import steps
from tracekit.dashboards.view.nodes import Child, Node, el, event_url, url
from tracekit.dashboards.view.parts import button, notice
from tracekit.dashboards.view.values import plain_line
from tracekit.events.describe import describe
from tracekit.text import counted, one_line

_VERBS = {
    "error": "failed",
    "failed": "in failure",
    "timeout": "timed out",
    "expired": "was not approved in time",
    "interrupted": "after its process died",
    **{status: f"was {status}" for status in ("denied", "rejected", "withheld")},
}
_UNKNOWN = "Its effect is unknown: it may or may not have happened."
_ALSO = 3


def banner(survey: SessionTree, selected: Row) -> Node:
    """It is about the selected step if that went wrong, and else about the gravest problem."""
    story = survey.story
    answer = button("A call waits for approval", url("approvals")) if survey.waiting else None
    shown = _chosen(survey, selected)
    others = _others(survey, shown)
    if shown is not None:
        place = shown.place
        first = place.row is survey.problems[0].place.row
        words = "Go to the call" if place.row.was_cut_off else "Jump to first problem"
        words = words if first or place.row.was_cut_off else "Go to this problem"
        jump = button(words, event_url(place.event_id), primary=True)
        cause = _cause(place.row)
        return notice("bad", _headline(place, survey), (cause, others), answer, jump)
    if story.trace.interrupted:
        return notice("warn", "Its process died, with no call in flight", others, answer)
    whose = "this session or its sub-sessions" if story.has_sub_sessions else "this session"
    words = f"No call of {whose} failed, was denied or went into a loop."
    if survey.unread:
        words = "No problem was found in what could be read."
    return notice("warn" if survey.waiting or survey.unread else "plain", words, others, answer)


def _chosen(survey: SessionTree, selected: Row) -> SessionProblem | None:
    story = survey.story
    here = [problem for problem in survey.cut_off if problem.row is selected]
    if selected.problem or story.loop(selected):
        here.append(SessionProblem(StoryRow(story, selected), selected))
    here += [problem for problem in survey.problems if problem.row is selected]
    # An error that the agent lived through is not why its process died.
    earlier = [] if story.trace.interrupted else survey.problems
    return next(iter([*here, *survey.cut_off, *earlier]), None)


def _others(survey: SessionTree, shown: SessionProblem | None) -> Iterator[Child]:
    """A line for each other call in flight and each other loop, and then the counts."""
    told = shown and _first_of_loop(shown.place)
    loops = [problem for problem in survey.problems if problem.place.story.loop(problem.place.row)]
    firsts = (StoryRow(p.place.story, _first_of_loop(p.place)) for p in (*survey.cut_off, *loops))
    grave = {place.event_id: place for place in firsts if place.row is not told}
    for place in list(grave.values())[:_ALSO]:
        link = el("a", _headline(place, survey), href=event_url(place.event_id))
        yield el("span.also", "Also: ", link)
    notes = []
    if shown and survey.story.trace.interrupted and not survey.cut_off:
        notes.append("Later its process died, with no call in flight.")
    if len(survey.problems) > bool(shown):
        notes.append(f"{counted(len(survey.problems), 'problem')} in all.")
    if survey.unread:
        notes.append(f"{counted(survey.unread, 'sub-session')} could not be read here.")
    yield el("span.also.muted", " ".join(notes)) if notes else None


def _first_of_loop(place: StoryRow) -> Row:
    loop = place.story.loop(place.row)
    return loop.first if loop and not place.row.was_cut_off else place.row


def _headline(place: StoryRow, survey: SessionTree) -> Child:
    row, loop = place.row, place.story.loop(place.row)
    within: Child = None
    if place.story is not survey.story:
        within = "In the sub-session ", el("bdi", one_line(place.story.trace.name, 40)), ", "
    if row.was_cut_off:
        call = steps.call_line(row.head.name or "", row.head.arguments, 160)
        ending = "when its process died" if place.story.has_died else "and never gave a result"
        return within, call, f" was in flight {ending}"
    words = f" {_verb(row)}"
    if loop:
        alike = all(each.status == row.status for each in loop.repeats)
        times = f"{len(loop.repeats):,} times with the same arguments"
        words = (
            f"{words} {times}" if alike or not row.problem else f"{words}, and was called {times}"
        )
        for tool, rows in list(loop.other_calls.items())[:2]:
            words += (
                f", and {one_line(tool, 40)} was called {counted(len(rows), 'time')} in between"
            )
    return within, el("bdi", steps.title(row)), words


def _verb(row: Row) -> str:
    if row.problem is None:
        return "was called"
    if row.problem.actor == "shadow":
        return "would have been denied"
    if row.problem.kind == "sub_session":
        return "led to a sub-session that did not complete" if row.is_call else "did not complete"
    return (
        "ended in doubt" if row.status == "unknown" else _VERBS.get(row.status or "", "was stopped")
    )


def _cause(row: Row) -> Child:
    if row.was_cut_off:
        return _UNKNOWN
    if row.problem is None:
        return steps.summary_line(row)
    result = row.problem.result
    cause = plain_line(describe(row.problem) if result is None else result, 200)
    return el("bdi", cause), f" {_UNKNOWN}" if row.effect_unknown else None
