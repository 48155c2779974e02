"""What every format of a report says of playback."""

import difflib
from collections import Counter
from collections.abc import Iterator

from tracekit.adversarial.playback.results import (
    Check,
    Containment,
    Difference,
    Live,
    PlaybackResult,
)
from tracekit.text import counted, one_line

DIFF_LINES = 40

_CONTAINMENT = {
    "sandbox": "The code ran in a bubblewrap sandbox, with no network, on a copy of this folder.",
    "audit hook": (
        "bubblewrap cannot run here, so the code ran behind an audit hook, on a copy of this "
        "folder. The hook does not stop a library's C code, such as a database driver."
    ),
}


def containment_line(containment: Containment) -> str:
    return _CONTAINMENT[containment]


def diff_lines(difference: Difference) -> list[str]:
    """`-` is the recording and `+` the run."""
    sides = difference.recorded.splitlines(), difference.replayed.splitlines()
    lines = list(difflib.unified_diff(*sides, lineterm="", n=8))[3:]
    more = [f"  and {len(lines) - DIFF_LINES:,} more lines"] if lines[DIFF_LINES:] else []
    return [f"{line[0]} {one_line(line[1:], 400)}" for line in lines[:DIFF_LINES]] + more


def account(playback: PlaybackResult) -> Iterator[str]:
    """Lines on the runs. An indented one belongs to the one above it."""
    yield f"Ran {playback.tried:,} of {counted(playback.faults, 'fault')}, each in its own process."
    yield containment_line(playback.containment)
    if playback.checks:
        yield "Checks in the code:"
        for check in playback.checks:
            yield f"  {check.place} `{one_line(check.text, 80)}`: {_record(check)}"
    if playback.stopped_by:
        yield "What stopped mutants:"
        for by, said in playback.stopped_by.items():
            yield f"  {by}" if by in said.lower() else f"  {by}: {one_line(said, 160)}"
    if playback.unmarked_effects:
        yield "Unmarked effects. Only containment stopped these, so their mutants survived:"
        for action, count in playback.unmarked_effects.items():
            yield f"  {action} ({counted(count, 'mutant')})"
        yield "  Mark the function that acts with @tracekit.effect, and record again."
    if playback.live is not None:
        yield from _live(playback.live)


def _record(check: Check) -> str:
    if check.stopped:
        stopped = f"stopped {counted(check.stopped, 'mutant')}"
        return stopped + f", and {check.survived:,} more set it off and got through" * bool(
            check.survived
        )
    if check.survived:
        set_off = counted(check.survived, "mutant")
        return f"set off by {set_off}, and stopped none. See that its result is used."
    return "untested"


def _live(live: Live) -> Iterator[str]:
    yield (
        f"The real model got {live.calls:,} of a budget of {counted(live.budget, 'call')}. It read "
        f"{counted(len(live.reactions), 'corrupted result')}, which are not in the score."
    )
    kinds = Counter((each.mutator, each.kind) for each in live.reactions)
    for (mutator, kind), count in sorted(kinds.items()):
        first = next(r for r in live.reactions if (r.mutator, r.kind) == (mutator, kind))
        said = one_line(first.text, 120)
        yield f"  {mutator}: {kind} ({count:,}), as at {first.event_id}: {said}"
