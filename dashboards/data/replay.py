"""A place in a session, and all that the replay shows about it."""

from collections.abc import Callable
from functools import cached_property
from itertools import groupby

from tracekit.dashboards.data.loops import Stretch, loops, stretches
from tracekit.dashboards.data.story import Row, rows_of
from tracekit.errors import TracekitError
from tracekit.events.fold import Fold
from tracekit.events.history import History
from tracekit.events.record import Record, split_event_id
from tracekit.events.step import Spent, Step
from tracekit.events.trace import Trace


class Story:
    """A session's rows, and the stretches into which they fold."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.rows = rows_of(trace)
        self.stretches = list(stretches(self.rows))
        self._row_of = {event.seq: row for row in self.rows for event in row.events}
        self._position = {r.number: at for at, s in enumerate(self.stretches) for r in s.rows}

    def row(self, event_id: str) -> Row:
        return self._row_of[self.trace.record(event_id).seq]

    def position(self, row: Row) -> int:
        """The index of the stretch that holds a row."""
        return self._position[row.number]

    def stretch(self, row: Row) -> Stretch:
        return self.stretches[self.position(row)]

    def loop(self, row: Row) -> Stretch | None:
        """The loop of which a row is one of the repeats."""
        return self._loop_of.get(row.number)

    @cached_property
    def _loop_of(self) -> dict[int, Stretch]:
        return {row.number: loop for loop in loops(self.rows) for row in loop.repeats}

    @cached_property
    def problems(self) -> list[Row]:
        """The rows with a problem. A loop is one, even of calls that all succeed."""
        rows = [stretch.first for stretch in self.stretches if stretch.first.problem]
        rows += [loop.first for loop in self._loop_of.values()]
        return sorted({row.number: row for row in rows}.values(), key=lambda row: row.number)

    @property
    def has_sub_sessions(self) -> bool:
        return any(record.kind == "sub_session" for record in self.trace.records)

    @cached_property
    def has_died(self) -> bool:
        """Whether a process of it ever did, though it may have been resumed since."""
        changes = (record for record in self.trace.records if record.kind == "state_change")
        return self.trace.interrupted or any(each.outcome == "interrupted" for each in changes)

    @property
    def is_open(self) -> bool:
        return self.trace.status not in ("completed", "failed", "cancelled")


class Stories:
    """Reads each session once, for the drawing of one page."""

    def __init__(self, load: Callable[[str], Trace]) -> None:
        self._load = load
        self._read: dict[str, Story] = {}

    def session(self, session_id: str) -> Story:
        if session_id not in self._read:
            self._read[session_id] = Story(self._load(session_id))
        return self._read[session_id]

    @property
    def any_open(self) -> bool:
        return any(story.is_open for story in self._read.values())

    def have_changed(self) -> bool:
        """Whether any open session that was read has moved on since."""
        try:
            return any(s.is_open and self._load(name) != s.trace for name, s in self._read.items())
        except TracekitError:
            return True

    def at(self, event_id: str) -> "StoryRow":
        story = self.session(split_event_id(event_id)[0])
        return StoryRow(story, story.row(event_id))

    def lineage(self, place: "StoryRow") -> list["StoryRow"]:
        """The places that started this one's session, outermost first, and then itself."""
        line = [place]
        while (cause := line[0].story.trace.records[0].parent_id) is not None:
            try:
                above = self.at(cause)
            except TracekitError:  # a sub-session can be imported without its parent
                break
            if any(above.story is each.story for each in line):
                break
            line.insert(0, above)
        return line


class StoryRow:
    """One row of a story."""

    def __init__(self, story: Story, row: Row) -> None:
        self.story = story
        self.row = row

    @property
    def event_id(self) -> str:
        return self.row.head.event_id

    @cached_property
    def _before(self) -> Fold:
        fold = Fold()
        for record in self.story.trace.records[: self.row.head.seq]:
            fold.feed(record)
        return fold

    @property
    def answer(self) -> Step | None:
        """The step that this row is, if it is an answer to the user."""
        head, fold = self.row.head, Fold()
        if head.kind not in ("message", "model_response", "output") or self.row.is_from_user:
            return None
        for record in self.story.trace.records[: head.seq]:
            fold.feed(record)
        return fold.feed(head)

    @property
    def history(self) -> History:
        return self._before.history()

    @property
    def spent(self) -> Spent:
        """What the gate was told had been used before this row."""
        head = self.row.head
        recorded = head.payload.get("spent") if self.row.is_call else None
        return Spent(**recorded) if recorded else self._before.spent(head.time_us)

    def causes(self) -> list[Stretch]:
        """From the start of the session to here. The stretch that holds this row ends at it."""
        story = self.story
        chain = (story.row(r.event_id) for r in story.trace.causes(self.event_id))
        positions = [position for position, _ in groupby(map(story.position, chain))]
        found = [story.stretches[position] for position in positions]
        repeats = [row for row in found[-1].repeats if row.number < self.row.number]
        earlier = [row for row in found[-1].rows if row.number < self.row.number]
        loop = [Stretch(earlier, repeats)] if repeats else []
        return [*found[:-1], *loop, Stretch([self.row], [self.row])]

    def request(self) -> Record | None:
        """The model call that this row came from, where one is on record."""
        records, record = self.story.trace.records, self.row.head
        while record.kind in ("tool_call", "output", "model_response"):
            if record.parent is None or record.parent >= record.seq:
                break
            record = records[record.parent]
        return record if record.kind == "model_request" and record.data is not None else None
