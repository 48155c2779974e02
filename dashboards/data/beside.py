"""A recorded session aligned with another run of it: a mutant, or a replay that departed."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tracekit.adversarial.playback.results import Difference
from tracekit.adversarial.report import Change, Example
from tracekit.dashboards.data.replay import Story
from tracekit.dashboards.data.story import Row


class RowPair(NamedTuple):
    """A recorded row, and what the other run has there. With no changes, it has the same."""

    row: Row | None
    """None where only the other run has something."""
    changes: Sequence[Change] = ()
    is_gone: bool = False


class Aligned(NamedTuple):
    shared: Sequence[Row]
    """What both runs did before the first departure."""
    pairs: Sequence[RowPair]
    """From the first departure to the end of the other run."""
    rest: Sequence[Row]
    """What the recording goes on with."""


def beside_mutant(story: Story, mutant: Example) -> Aligned:
    """A mutant ends at the step that the guards were asked about."""
    last = story.row(mutant.event_id)
    pairs = list(_pairs(story, mutant.diff, last))
    departed = (at for at, pair in enumerate(pairs) if pair.changes or pair.is_gone)
    first = next(departed, len(pairs) - 1)
    return Aligned(story.rows[:first], pairs[first:], story.rows[last.number + 1 :])


def _pairs(story: Story, changes: Sequence[Change], last: Row) -> Iterator[RowPair]:
    def number(event_id: str | None) -> int:
        return story.row(event_id).number if event_id else last.number

    placed = [(number(change.event_id), change) for change in changes]
    gone = {
        at
        for first, change in placed
        if change.last_event_id
        for at in range(first, number(change.last_event_id) + 1)
    }
    for row in story.rows[: last.number + 1]:
        here = [change for at, change in placed if at == row.number]
        # Steps that a mutant adds, or puts in the place of others, stand in a pair of their own.
        spans = [c for c in here if c.place == "earlier" and (c.last_event_id or not c.before)]
        if added := [
            change.model_copy(update={"before": None}) for change in spans if change.after
        ]:
            yield RowPair(None, added)
        own = [change for change in here if change not in spans]
        yield RowPair(row, own, is_gone=row.number in gone and row is not last)


def beside_replay(story: Story, departure: Difference) -> Aligned:
    """A replay ends where it departs."""
    sides = {"before": departure.recorded or None, "after": departure.replayed or None}
    changes = [Change(place="", **sides)]
    if departure.event_id is not None:
        row = story.row(departure.event_id)
        return Aligned(
            story.rows[: row.number], [RowPair(row, changes)], story.rows[row.number + 1 :]
        )
    end = len(story.rows) - (story.rows[-1].head.kind == "session_end")
    # With no place and no step to show, the run broke off, and nobody knows how far it had come.
    end = end if departure.recorded or departure.replayed else 0
    return Aligned(story.rows[:end], [RowPair(None, changes)], story.rows[end:])
