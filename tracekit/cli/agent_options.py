"""The options of `tracekit attack` that are for a running agent."""

from pathlib import Path
from typing import Annotated

import typer

from tracekit.adversarial.playback.agent import MUTANTS, Agent
from tracekit.errors import TracekitError

_PANEL = "With --agent"

MaxMutants = Annotated[
    int | None,
    typer.Option(
        min=1, help="Run this many. Default: about two minutes' worth.", rich_help_panel=_PANEL
    ),
]
Live = Annotated[
    bool,
    typer.Option(
        "--live", help="Go on with the real model from the fault.", rich_help_panel=_PANEL
    ),
]
LiveCalls = Annotated[
    int, typer.Option(min=1, help="The most model calls of --live.", rich_help_panel=_PANEL)
]


def agent_of(
    function: str | None,
    *,
    guards: str | None,
    max_mutants: int | None,
    live_calls: int,
    timeout_s: float,
    spark: str | None,
    baseline: Path | None,
) -> Agent | None:
    """The agent to attack, or None if it is the guards."""
    if function is None and guards is None:
        raise TracekitError("Say what to attack: --guards FILE, or --agent FILE:FUNCTION.")
    if function is None and (live_calls or max_mutants):
        raise TracekitError("--live and --max-mutants need --agent FILE:FUNCTION.")
    if function is None:
        return None
    if spark:
        raise TracekitError("--agent does not run on Spark.")
    if baseline and not live_calls:  # the sample must not depend on the speed of the machine
        max_mutants = max_mutants or MUTANTS
    return Agent(function, max_mutants=max_mutants, live_calls=live_calls, timeout_s=timeout_s)
