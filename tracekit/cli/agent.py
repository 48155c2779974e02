"""Hands a session to the user's agent."""

import os
import subprocess
from pathlib import Path
from typing import Annotated

import typer

from tracekit.cli.output import show

AgentCommand = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="-- COMMAND",
        help="The agent to run. Its session of the same name takes up this one.",
    ),
]


def run_agent(command: list[str] | None, store: Path, session_id: str) -> None:
    if not command:
        show(f"{session_id} is ready. Open it with tracekit.session(..., id={session_id!r}).")
        return
    handed = {"TRACEKIT_SESSION": session_id, "TRACEKIT_STORE": str(store)}
    raise typer.Exit(subprocess.run(command, env={**os.environ, **handed}).returncode)
