"""Runs the agent against its recordings, with no fault."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from tracekit.adversarial.playback.agent import Agent
from tracekit.adversarial.playback.contained.messages import Job
from tracekit.adversarial.playback.contained.players import Players
from tracekit.adversarial.playback.families import Load, drawn_families
from tracekit.adversarial.playback.loading import scripts_of
from tracekit.adversarial.playback.outcome import RunReport
from tracekit.adversarial.playback.replaying import Replaying
from tracekit.adversarial.playback.results import Difference, Replayed, ReplayReport
from tracekit.adversarial.playback.script import Script
from tracekit.adversarial.runner import Progress
from tracekit.errors import TracekitError
from tracekit.events.trace import Trace


def replay(
    traces: Iterable[Trace],
    agent: Agent,
    *,
    load: Load | None = None,
    only_session: str | None = None,
    workers: int | None = None,
    debug: bool = False,
    progress: Progress = lambda items, _, __: items,
) -> ReplayReport:
    """Where each run first leaves its recording. `load` finds sub-sessions that `traces` lacks."""
    scripts = chosen(scripts_of(drawn_families(traces, None, 0, load)[0]), only_session)
    with Players(agent.function, 1 if debug else workers, debug=debug) as players:
        outcomes = clean_runs(scripts, players, None if debug else agent.timeout_s)
        shown = outcomes if debug else progress(outcomes, "Replaying", len(scripts))
        runs = [replayed(*run) for run in zip(scripts, shown, strict=True)]
    return ReplayReport(
        agent=agent.function,
        containment=players.containment,
        departures=sum(run.departure is not None for run in runs),
        sessions=runs,
    )


def chosen(scripts: list[Script], only_session: str | None) -> list[Script]:
    found = [script for script in scripts if only_session in (None, script.session_id)]
    if not found and only_session:
        raise TracekitError(f'There is no session or file "{only_session}".')
    if not found:
        raise TracekitError("There is no recording to run the agent against.")
    return found


def clean_runs(
    scripts: Sequence[Script], players: Players, timeout_s: float | None, *, traced: bool = False
) -> Iterator[RunReport]:
    """`traced` notes which lines run, which would be in a debugger's way."""
    return players.play(Job(partial(Replaying, each, traced=traced), timeout_s) for each in scripts)


def replayed(script: Script, outcome: RunReport) -> Replayed:
    departure = Difference(what=outcome.broke_off) if outcome.broke_off else outcome.departure
    return Replayed(
        session_id=script.session_id,
        departure=departure,
        notes=outcome.notes,
        unmarked_effects=outcome.stopped_actions,
    )
