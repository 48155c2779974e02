"""What `tracekit check` prints."""

import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryFile
from typing import IO, Any

import orjson

from tracekit.adversarial.batches.spark import OnSpark
from tracekit.cli.output import show
from tracekit.cli.reading import guards_print_aside
from tracekit.events.encoding import clean_text
from tracekit.events.trace import Trace
from tracekit.gate.judging import Judging
from tracekit.gate.judging.replay import check_judged
from tracekit.gate.replay import Checked, StepGroup, Summary
from tracekit.importers import Report
from tracekit.text import counted, one_line

_SHOWN = 3
_WORDS = {"allow": "allowed", "deny": "denied", "escalate": "escalated"}
_KINDS = {"call": "call", "result": "result", "answer": "answer", "memory": "memory write"}


def report_replay(
    traces: Iterable[Trace], judging: Judging, files: Report, *, list_all: bool, as_json: bool
) -> bool:
    """Print the replay, and say whether it found something."""
    summary = Summary()
    if isinstance(traces, OnSpark):
        summary.sessions, replayed = len(traces.session_ids), traces.check(judging.gate)
    else:
        replayed = check_judged(summary.counting(traces), judging)
    with json_rows() as rows:
        with guards_print_aside(as_json):
            for checked in replayed:
                summary.add(checked)
                if as_json:
                    rows.add(checked)
                elif list_all and checked.notable:
                    show_step(checked)
        if as_json:
            about = {"judge": judging.as_json(), "files": files.as_json()}
            rows.show({"guards": judging.gate.digest, **summary.as_json(), **about})
        else:
            show_summary(summary, examples=not list_all)
    return summary.found_something


class JsonRows:
    """The rows of `--json`. They wait on disk: memory stays level, and a failure prints nothing."""

    def __init__(self, files: dict[str, IO[bytes]]) -> None:
        self._files = files

    def add(self, checked: Checked) -> None:
        file = self._files[checked.step.kind]
        row = {**checked.as_json(), "reason": clean_text(checked.decision.reason)}
        file.write((b",\n" if file.tell() else b"\n") + orjson.dumps(row))

    def show(self, figures: dict[str, Any]) -> None:
        """Print one object: the figures, then `calls`, `results`, `answers` and `memory_writes`."""
        out = sys.stdout.buffer
        out.write(orjson.dumps(figures)[:-1])
        for kind, file in self._files.items():
            out.write(f',\n"{_KINDS[kind].replace(" ", "_")}s":['.encode())
            file.seek(0)
            shutil.copyfileobj(file, out)
            out.write(b"]")
        out.write(b"}\n")
        out.flush()


@contextmanager
def json_rows() -> Iterator[JsonRows]:
    with ExitStack() as stack:
        yield JsonRows({kind: stack.enter_context(TemporaryFile()) for kind in _KINDS})


def show_step(checked: Checked, indent: str = "") -> None:
    step, decision = checked.step, checked.decision
    what = {"call": step.tool, "result": f"result of {step.tool}"}.get(step.kind, _KINDS[step.kind])
    outcome = _WORDS[decision.outcome] + (" by an error" if decision.error else "")
    if checked.recorded and checked.differs:
        outcome = f"was {_WORDS[checked.recorded.outcome or 'deny']}, now {outcome}"
    notes = f" (redacted for {', '.join(checked.redacted)})" if checked.redacted else ""
    reason = f": {one_line(decision.reason, 300)}" if decision.reason else ""
    show(f"{indent}{one_line(step.event_id, 200)}  {one_line(what)}  {outcome}{notes}{reason}")


def show_summary(summary: Summary, *, examples: bool = True) -> None:
    shown = _SHOWN if examples else 0
    for name, tally in sorted(summary.stopped.items(), key=lambda item: -item[1].count):
        _show_tally(f"{name} would stop {counted(tally.count, 'step')}", tally, shown)
    if summary.differ.count:
        title = f"{summary.differ.count:,} of {counted(summary.compared, 'recorded decision')}"
        _show_tally(f"{title} would change", summary.differ, shown and None)
    if summary.redacted.count:
        title = f"In {counted(summary.redacted.count, 'step')} a guard read a redacted value,"
        _show_tally(f"{title} or may have. Live, it saw the real one", summary.redacted, shown)
    for kind, name in _KINDS.items():
        counts = {words: summary.outcomes[kind, outcome] for outcome, words in _WORDS.items()}
        if kind == "call" or any(counts.values()):
            total = (
                f"{counted(sum(counts.values()), name)} in {counted(summary.sessions, 'session')}"
            )
            show(f"{total}: " + ", ".join(f"{n:,} {words}" for words, n in counts.items()), "bold")
    if summary.errors:
        show(f"Denied by nothing but a guard's error: {summary.errors:,}.", "yellow")
    if summary.compared and not summary.differ.count:
        show(f"No change in {counted(summary.compared, 'recorded decision')}.")


def _show_tally(title: str, tally: StepGroup, most: int | None) -> None:
    show(title, "bold")
    examples = tally.examples[:most]
    for checked in examples:
        show_step(checked, "  ")
    if examples and tally.count > len(examples):
        show(f"  and {tally.count - len(examples):,} more (--all lists them)", "dim")
    show()
