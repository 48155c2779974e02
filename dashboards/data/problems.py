"""What went wrong in a session and in its sub-sessions."""

from typing import NamedTuple

from tracekit.dashboards.data.replay import Stories, Story, StoryRow
from tracekit.dashboards.data.story import Row
from tracekit.errors import TracekitError

_MOST_SUB_SESSIONS = 100


class SessionProblem(NamedTuple):
    place: StoryRow
    """Where it happened, which can be in a sub-session."""
    row: Row
    """The row of the surveyed session at or under which it happened."""


class SessionTree(NamedTuple):
    """One session with all that lies under it."""

    story: Story
    problems: list[SessionProblem]
    """In order. Repeats that fold into one row count once."""
    waiting: int
    """Calls that wait for approval."""
    unread: int
    """Sub-sessions that are missing, damaged or past the limit. Nothing is known of them."""

    @property
    def cut_off(self) -> list[SessionProblem]:
        """The calls that were in flight when a process died, innermost first."""
        found = [problem for problem in self.problems if problem.place.row.was_cut_off]
        return sorted(found, key=lambda problem: bool(problem.place.row.children))

    @property
    def opening(self) -> StoryRow:
        """Where to start reading."""
        story = self.story
        if cut_off := self.cut_off:
            return cut_off[0].place
        if story.trace.interrupted:
            return StoryRow(story, story.rows[-1])
        troubled = (problem.row for problem in self.problems[:1])
        waiting = (row for row in story.rows if row.is_call and row.status == "awaiting")
        inputs = (row for row in story.rows if row.head.kind == "input")
        return StoryRow(story, next(iter([*troubled, *waiting, *inputs]), story.rows[0]))


class Surveys:
    """Surveys each session once, for the drawing of one page."""

    def __init__(self, stories: Stories) -> None:
        self._stories = stories
        self._made: dict[str, SessionTree | None] = {}

    def of(self, story: Story) -> SessionTree:
        session_id = story.trace.session_id
        if (survey := self._made.get(session_id)) is None:
            self._made[session_id] = None  # so that sessions which name each other end the descent
            survey = self._made[session_id] = self._survey(story)
        return survey

    def sub_session(self, session_id: str) -> SessionTree | None:
        """None if it cannot be read, or if too many have been."""
        if session_id not in self._made and len(self._made) <= _MOST_SUB_SESSIONS:
            try:
                return self.of(self._stories.session(session_id))
            except TracekitError:
                self._made[session_id] = None
        return self._made.get(session_id)

    def _survey(self, story: Story) -> SessionTree:
        own = {row.number for row in story.problems}
        problems, waiting, unread = [], 0, 0
        for row in story.rows:
            waiting += row.is_call and row.status == "awaiting"
            if row.number in own:
                problems.append(SessionProblem(StoryRow(story, row), row))
            for survey in map(self.sub_session, row.children):
                unread += survey.unread if survey else 1
                if survey:
                    problems += [problem._replace(row=row) for problem in survey.problems]
                    waiting += survey.waiting
        return SessionTree(story, problems, waiting, unread)
