"""Runs one mutant of a hole, to watch it get through or to see that it no longer does."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from pydantic import BaseModel

from tracekit.adversarial.faults.diff import example
from tracekit.adversarial.playback.agent import Agent
from tracekit.adversarial.playback.attack import attack_agent
from tracekit.adversarial.playback.contained.messages import Job
from tracekit.adversarial.playback.contained.players import Players
from tracekit.adversarial.playback.families import Load
from tracekit.adversarial.playback.outcome import FaultEnding
from tracekit.adversarial.playback.watching import Watching
from tracekit.adversarial.report import Example
from tracekit.errors import TracekitError
from tracekit.events.trace import Trace

MUTANTS_SEARCHED = 100
"""How many of the hole's mutants are tried to find one that survives."""


class MutantRun(BaseModel):
    hole: str
    example: Example
    ending: FaultEnding


def run_mutant(
    traces: Iterable[Trace],
    agent: Agent,
    hole: str,
    *,
    load: Load | None = None,
    only_session: str | None = None,
    seed: int = 0,
    debug: bool = False,
) -> MutantRun:
    """A mutant that is not caught, if there is one. `debug` runs it again with the terminal."""
    _, tried = attack_agent(
        traces,
        replace(agent, max_mutants=MUTANTS_SEARCHED),
        load=load,
        only_session=only_session,
        seed=seed,
        hole=hole,
    )
    if not tried:
        raise TracekitError(f"No fault in these sessions belongs to a hole {hole}.")
    step, fault, watch, ending = min(
        tried, key=lambda each: (each.ending.outcome != "allow", each.ending.outcome == "deny")
    )
    if debug:
        with Players(agent.function, 1, debug=True) as players:
            [outcome] = players.play([Job(partial(Watching, watch), None)])
        ending = outcome.ending or ending
    mutant = fault.mutant
    shown = example(step, mutant.step, fault.mutator.name, mutant.why, mutant.model)
    return MutantRun(hole=hole, example=shown, ending=ending)
