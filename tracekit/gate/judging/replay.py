"""`check` for guards that may have a judge."""

from collections.abc import Iterable, Iterator

from tracekit.events.trace import Trace
from tracekit.events.verdict import Verdict
from tracekit.gate.judging.run import Judging
from tracekit.gate.replay import Checked, check, check_step

_UNASKED = Verdict.not_applicable("The judge was not asked, because of the cap.")


def check_judged(traces: Iterable[Trace], judging: Judging) -> Iterator[Checked]:
    """As `check`. A step that the cap leaves out has the rules' outcome, and is `unjudged`."""
    if not judging.judges:
        yield from check(traces, judging.gate)
        return
    unasked = judging.gate.replacing(dict.fromkeys(judging.judges, lambda step: _UNASKED))
    rows = list(check(traces, unasked))
    waiting = [index for index, row in enumerate(rows) if _reaches_a_judge(row)]
    judged = judging.run([rows[index].step for index in waiting], check_step)
    for position, index in enumerate(waiting):
        row = rows[index]
        if position in judged:
            rows[index] = judged[position]._replace(recorded=row.recorded)
        else:
            # Half a gate cannot be compared with the decision that the whole one made.
            rows[index] = row._replace(recorded=None, unjudged=True)
    yield from rows


def _reaches_a_judge(row: Checked) -> bool:
    return any(verdict is _UNASKED for _, verdict in row.decision.verdicts)
