"""Two runs of a session in two columns, from their first departure."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby, takewhile

from tracekit.adversarial.report import Change
from tracekit.dashboards.data.beside import Aligned, RowPair
from tracekit.dashboards.data.loops import Stretch
from tracekit.dashboards.data.story import Row
from tracekit.dashboards.view import steps
from tracekit.dashboards.view.nodes import Child, Node, el, event_url
from tracekit.dashboards.view.parts import badge
from tracekit.text import counted

_AROUND = 3
_CONTEXT_CHARS, _MOST_CHARS = 1000, 6000
_TOKEN = re.compile(r"\w+(?:\.\d+)?|\s+|.")


def side_by_side(aligned: Aligned, other: str, ending: Child) -> Node:
    """`other` names the right column, and `ending` says how its run ended."""
    shared, rest = aligned.shared, aligned.rest
    earlier = _left_out(shared[:-_AROUND][::-1], "earlier step", ", the same in both")
    later = map(_step, rest[:_AROUND]), _left_out(rest[_AROUND:], "later step")
    return el(
        ".card.beside",
        el(".pair.names", el("h2", "Recorded"), el("h2", other)),
        earlier,
        map(_same, shared[-_AROUND:]),
        el(".departure", badge("First departure", "bad")),
        _pairs(aligned.pairs),
        el(".pair", el("", later), el(".stack.tight.cell", ending)),
    )


def _step(row: Row) -> Node:
    return steps.step(Stretch([row], [row]))


def _same(row: Row) -> Node:
    return el(".pair", _step(row), el(".same", _step(row)))


def _left_out(rows: Sequence[Row], name: str, note: str = "") -> Node | None:
    if not rows:
        return None
    return el("a.more", counted(len(rows), name), note, href=event_url(rows[0].head.event_id))


def _pairs(pairs: Sequence[RowPair]) -> Iterator[Child]:
    for (differs, is_gone), group in groupby(pairs, lambda p: (bool(p.changes), p.is_gone)):
        alike = list(group)
        if differs:
            yield map(_differing, alike)
            continue
        rows = [pair.row for pair in alike if pair.row]
        shown, middle = _gone if is_gone else _same, rows[_AROUND:-_AROUND]
        note = ", which never happened in the mutant" if is_gone else ", the same in both"
        yield map(shown, rows[:_AROUND]), _left_out(middle, "more step", note)
        yield map(shown, rows[_AROUND + len(middle) :])


def _gone(row: Row) -> Node:
    return el(".differs", el(".pair", _step(row), el(".cell", el("mark", "Never happened"))))


def _differing(pair: RowPair) -> Node:
    head = None
    if pair.row is not None:
        head = el(".pair", _step(pair.row), el(".cell.muted", "In its place:"))
    cells = ((el(".stack.tight.cell", side) for side in _sides(each)) for each in pair.changes)
    return el(".differs", head, (el(".pair", both) for both in cells))


def _sides(change: Change) -> tuple[Child, Child]:
    """The two values of a change, with the words that differ marked."""
    texts = change.before or "", change.after or ""
    alike = sum(takewhile(bool, map(str.__eq__, *texts)))
    start = max(alike - _CONTEXT_CHARS, 0)
    cut = ("…" * bool(start) + text[start:] for text in texts)
    old, new = (_TOKEN.findall(t[:_MOST_CHARS] + "…" * (len(t) > _MOST_CHARS)) for t in cut)
    before: list[Child] = []
    after: list[Child] = []
    for action, a, b, c, d in SequenceMatcher(None, old, new).get_opcodes():
        for side, text in ((before, "".join(old[a:b])), (after, "".join(new[c:d]))):
            side.append(text if action == "equal" or not text else el("mark", text))
    place = el("span.muted.small.text", change.place) if change.place else None
    left, right = (
        (place, el("pre.code", side) if any(side) else el("span.muted", "Nothing"))
        for side in (before, after)
    )
    return left, right
