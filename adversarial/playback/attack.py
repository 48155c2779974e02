"""The attack on a running agent: replay cleanly, list the faults, draw some, and run each."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from tracekit.adversarial.playback import untested
from tracekit.adversarial.playback.agent import MUTANTS, Agent
from tracekit.adversarial.playback.checks import find_checks, shapes_reached
from tracekit.adversarial.playback.contained.players import Players
from tracekit.adversarial.playback.defence import Census, RunningAgent
from tracekit.adversarial.playback.families import Load, drawn_families
from tracekit.adversarial.playback.loading import scripts_of
from tracekit.adversarial.playback.models.live import LiveModel
from tracekit.adversarial.playback.observations import Observations, Tried
from tracekit.adversarial.playback.outcome import Jump
from tracekit.adversarial.playback.recordings import Recordings
from tracekit.adversarial.playback.replay import chosen, clean_runs
from tracekit.adversarial.playback.results import Live, PlaybackResult
from tracekit.adversarial.playback.sampling import draw
from tracekit.adversarial.report import AttackReport
from tracekit.adversarial.runner import Progress, attack
from tracekit.adversarial.trials.defence import Subject
from tracekit.errors import TracekitError
from tracekit.events.trace import Trace
from tracekit.gate import gate_from_text, load_gate

SESSIONS = 200
SESSIONS_MINED = 1_000
TARGET_S = 120


class Attacked(NamedTuple):
    report: AttackReport
    tried: list[Tried]


def attack_agent(
    traces: Iterable[Trace],
    agent: Agent,
    *,
    declarations: Any = None,
    load: Load | None = None,
    only_session: str | None = None,
    seed: int = 0,
    sample: int | None = None,
    workers: int | None = None,
    effects: Mapping[str, str] | None = None,
    progress: Progress = lambda items, _, __: items,
    **options: Any,
) -> Attacked:
    """As `attack`, which gets the other options.

    `declarations` are guards of which only the tools' effects and kinds are used. `load` finds
    the sub-sessions that `traces` lacks.
    """
    families, read = drawn_families(traces, max(sample or 0, SESSIONS_MINED), seed, load)
    scripts = chosen(scripts_of(families), only_session)[: sample or SESSIONS]
    mined = [trace for family in families for trace in family]
    with Players(agent.function, workers) as players:
        outcomes = clean_runs(scripts, players, agent.timeout_s, traced=True)
        recordings = Recordings(
            zip(scripts, progress(outcomes, "Replaying", len(scripts)), strict=True)
        )
        _require_a_clean_run(recordings, agent)
        recorded = {jump for run in recordings.clean for jump in run.jumps}
        declared = {tool: e for run in recordings.clean for tool, e in run.effects.items()}
        options["mutators"] = list(options.get("mutators", ()))  # they are read twice
        shared = {**options, "seed": seed, "workers": 1, "effects": {**declared, **(effects or {})}}
        census = Census(recordings, _subject(agent, recorded), _declaring(declarations))
        attack(mined, census, **shared)
        most = _how_many(agent, recordings, players.count)
        drawn = draw(census.faults, most, seed, apart=census.apart)
        model = LiveModel((u for run in recordings.clean for u in run.model_urls), agent.live_calls)
        players.ask_model = model.ask
        seen = Observations()
        with _counting(progress, len(drawn), seen.add) as on_mutant:
            running = RunningAgent(
                census,
                drawn,
                recordings,
                players,
                timeout_s=agent.timeout_s,
                live=agent.live_calls > 0,
                on_mutant=on_mutant,
            )
            report = attack(mined, running, **shared)
        reactions = list(seen.reactions(recordings, players, model, agent.timeout_s))
    live = Live(calls=model.calls, budget=model.budget, reactions=reactions)
    opened = {name for run in recordings.clean for name in run.guards}
    playback = PlaybackResult(
        containment=players.containment,
        faults=len(census.faults),
        tried=len(seen.tried),
        left_out=recordings.left_out,
        stopped_by=seen.stopped_by(),
        unmarked_effects=seen.unmarked_effects(),
        live=live if agent.live_calls else None,
        max_mutants=most,
        guards=sorted(opened),
        checks=find_checks(recorded, seen.jumps),
        conditions=shapes_reached(recorded),
    )
    idle = opened - report.guards.keys()
    news = {
        "playback": playback,
        "sessions": len(recordings.clean),
        "sessions_read": read,
        "untested": [
            *map(untested.guard_of_the_agent, sorted(idle)),
            *(untested.check(c) for c in playback.checks if not c.stopped and not c.survived),
            *map(untested.left_out, recordings.left_out),
            *report.untested,
            *sorted(census.untested, key=lambda each: (each.kind, each.what, each.why)),
        ],
    }
    return Attacked(report.model_copy(update=news), seen.tried)


def _require_a_clean_run(recordings: Recordings, agent: Agent) -> None:
    if recordings.clean:
        return
    first = recordings.left_out[0]
    assert first.departure is not None
    raise TracekitError(
        f"The agent leaves every recording even without a fault. In {first.session_id}: "
        f"{first.departure.what.rstrip('.')}. See `tracekit replay --agent {agent.function}`."
    )


def _subject(agent: Agent, recorded: set[Jump]) -> Subject:
    """Its digest covers each file of the user's in which a recording ran a line."""
    names = sorted({agent.function.rpartition(":")[0], *(file for file, _, _ in recorded)})
    code = b"".join(Path(n).read_bytes() if Path(n).is_file() else n.encode() for n in names)
    return Subject("agent", agent.function, hashlib.sha256(code).hexdigest()[:16])


def _declaring(guards: Any) -> Any:
    """A gate that stops nothing, since only the guards that the code itself opens can count."""
    gate = gate_from_text("version: 1") if guards is None else load_gate(guards)
    return gate.without(*gate.guard_names)


def _how_many(agent: Agent, recordings: Recordings, processes: int) -> int:
    if agent.max_mutants is not None:
        return agent.max_mutants
    # A mutant's run ends at its fault, and the time that this saves goes to the controls.
    run_s = median(run.processor_s for run in recordings.clean)
    most = MUTANTS
    while most > MUTANTS / 16 and most * run_s / processes > TARGET_S:
        most //= 2
    if agent.live_calls and recordings.has_judge:
        return min(most, max(agent.live_calls // 3, 1))  # its controls are judged too
    return most


@contextmanager
def _counting(
    progress: Progress, total: int, listener: Callable[..., None]
) -> Iterator[Callable[..., None]]:
    """The listener, made to move a progress bar too."""
    ticks = iter(progress(range(total), "Running mutants", total))

    def listen(*told: Any) -> None:
        next(ticks, None)
        listener(*told)

    try:
        yield listen
    finally:
        deque(ticks, maxlen=0)
