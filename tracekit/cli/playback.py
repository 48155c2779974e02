"""What `tracekit replay` prints."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass

from tracekit.adversarial.playback import wording
from tracekit.adversarial.playback.agent import Agent
from tracekit.adversarial.playback.kept import keep_departures
from tracekit.adversarial.playback.replay import replay
from tracekit.adversarial.playback.results import Difference, Replayed, ReplayReport
from tracekit.adversarial.playback.single_mutant import run_mutant
from tracekit.adversarial.reports.wording import diff_lines
from tracekit.cli.output import progress, show, show_json, warn
from tracekit.errors import StoreError
from tracekit.events.trace import Trace
from tracekit.store import Store
from tracekit.text import counted

DEPARTURES_SHOWN = 10

_FATES = {
    "allow": "It survived",
    "deny": "It was caught",
    "escalate": "It was left to a person",
    "crash": "It crashed the code, which is no catch",
    "undecided": "It could not be decided",
}


@dataclass
class Replay:
    """Each method says whether it found something."""

    agent: str
    _: KW_ONLY
    store: Store | None
    session_id: str | None
    timeout_s: float
    workers: int | None
    debug: bool
    as_json: bool

    def recordings(self, traces: Iterable[Trace]) -> bool:
        report = replay(
            traces,
            Agent(self.agent, timeout_s=self.timeout_s),
            load=self.store.load if self.store else None,
            only_session=self.session_id,
            workers=self.workers,
            debug=self.debug,
            progress=progress,
        )
        if self.store is not None:
            try:
                keep_departures(self.store, report)
            except StoreError as error:
                warn(f"The runs are not kept for the dashboard. {error}")
        if self.as_json:
            show_json(report.model_dump(mode="json"))
        else:
            _show_report(report)
        return report.departures > 0

    def mutant(self, traces: Iterable[Trace], hole: str, seed: int) -> bool:
        run = run_mutant(
            traces,
            Agent(self.agent, timeout_s=self.timeout_s),
            hole,
            load=self.store.load if self.store else None,
            only_session=self.session_id,
            seed=seed,
            debug=self.debug,
        )
        example, ending = run.example, run.ending
        if self.as_json:
            show_json(run.model_dump(mode="json"))
        else:
            show(f"At {example.event_id}, {example.tool or 'an answer'}:", "bold")
            _show_diff(diff_lines(example))
            show(f"  Wrong because {example.why}")
            effect = (
                ending.unmarked_effect
                and f"only containment did not let it {ending.unmarked_effect}"
            )
            reason = "" if ending.by and ending.by in ending.reason.lower() else ending.reason
            said = ": ".join(filter(None, [_FATES[ending.outcome], effect, ending.by, reason]))
            show(said if said.endswith(".") else f"{said}.", "bold")
            if ending.outcome == "deny":
                show("So was every other mutant of this hole that was tried.")
        return ending.outcome not in ("deny", "escalate")


def _show_report(report: ReplayReport) -> None:
    departed = [run for run in report.sessions if run.departure]
    for run in departed[:DEPARTURES_SHOWN]:
        _show_departure(run)
    if rest := [run.session_id for run in departed[DEPARTURES_SHOWN:]]:
        show(f"{len(rest):,} more departed: {', '.join(rest[:20])}{', ...' * (len(rest) > 20)}\n")
    _show_notes(report)
    total = len(report.sessions)
    show(f"{total - len(departed):,} of {counted(total, 'session')} replayed as recorded.", "bold")
    show(wording.containment_line(report.containment), "dim")


def _show_departure(run: Replayed) -> None:
    assert run.departure is not None
    place = run.departure.event_id or f"{run.session_id}, at its end"
    show(f"{place}  {run.departure.what}", "bold red")
    _show_diff(wording.diff_lines(run.departure))
    for action in run.unmarked_effects:
        show(f"  An unmarked effect was stopped: the code tried to {action}.", "yellow")
    show()


def _show_notes(report: ReplayReport) -> None:
    """Each kind of note once, since a changed prompt changes every session."""
    notes: dict[str, list[Difference]] = {}
    for run in report.sessions:
        stopped = () if run.departure else run.unmarked_effects
        effects = (Difference(what=f"An unmarked effect was stopped: {each}") for each in stopped)
        for note in (*run.notes, *effects):
            notes.setdefault(note.what, []).append(note)
    for what, found in list(notes.items())[:DEPARTURES_SHOWN]:
        show(f"Note, in {counted(len(found), 'session')}: {what}", "yellow")
        _show_diff(wording.diff_lines(found[0])[:8])
        show()


def _show_diff(lines: Iterable[str]) -> None:
    for line in lines:
        show(f"  {line}", {"-": "red", "+": "green"}.get(line[0], ""))
