"""Hands a session to the user's agent."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from tracekit.cli.output import show, show_json

AgentCommand = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="-- COMMAND",
        help="The agent to run. Its session of the same name takes up this one.",
    ),
]


def run_agent(command: list[str] | None, store: Path, session_id: str, *, as_json: bool) -> None:
    """With `as_json`, what the agent prints goes to standard error."""
    if as_json:
        show_json({"session_id": session_id})
    elif not command:
        show(f"{session_id} is ready. Open it with tracekit.session(..., id={session_id!r}).")
    if not command:
        return
    handed = {"TRACEKIT_SESSION": session_id, "TRACEKIT_STORE": str(store)}
    out = sys.stderr if as_json else None
    raise typer.Exit(subprocess.run(command, env={**os.environ, **handed}, stdout=out).returncode)
