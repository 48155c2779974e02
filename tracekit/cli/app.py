"""Finds the commands, and turns errors into exit statuses."""

import atexit
import gc
import importlib
import importlib.metadata
import io
import pkgutil
import sys
import traceback
import warnings
from typing import Annotated

import typer

from tracekit.cli import commands
from tracekit.errors import TracekitError
from tracekit.text import printable

_MODULES = {m.name.rstrip("_"): m.name for m in pkgutil.iter_modules(commands.__path__)}
_TASKS = {
    "Start": ("demo", "init"),
    "Record": ("import", "serve", "hook", "mcp", "acp"),
    "Test guards": ("check", "attack", "replay", "suggest", "drift", "export"),
    "Investigate": ("sessions", "show", "why", "tail", "sql", "dashboard"),
    "Steer sessions": ("cancel", "resume", "retry", "approvals"),
    "Keep the store": ("compact", "move", "audit"),
}
_TASK_OF = {name: task for task, names in _TASKS.items() for name in names}


def build(only: str | None = None) -> typer.Typer:
    """The program. Given a command's name, it imports no other command."""
    app = typer.Typer(
        name="tracekit", no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )
    app.callback()(_options)
    for name in [only] if only in _MODULES else {**_TASK_OF, **_MODULES}:
        command = importlib.import_module(f"{commands.__name__}.{_MODULES[name]}").command
        if isinstance(command, typer.Typer):
            app.add_typer(
                command, name=name, no_args_is_help=True, rich_help_panel=_TASK_OF.get(name)
            )
        else:
            app.command(name, rich_help_panel=_TASK_OF.get(name))(command)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        print(importlib.metadata.version("agent-tracekit"))
        raise typer.Exit


def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Record what an AI agent does, guard its actions, and attack those guards.

    Exit status: 0 fine, 1 something was found or a threshold missed, 2 bad usage or input.
    """


def main() -> None:
    # Imports make many objects and no garbage, and at the exit there is no need to look for any.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.formatwarning = lambda message, *_, **__: f"warning: {printable(str(message))}\n"
    try:
        build(sys.argv[1] if len(sys.argv) > 1 else None)(prog_name="tracekit")
    except (TracekitError, OSError) as error:
        _fail(f"error: {error}")
    except Exception:
        # Status 1 means a finding, so a fault of our own must not end with Python's default.
        _fail(traceback.format_exc())


def _fail(text: str) -> None:
    from tracekit.cli.output import warn  # here, so that a hook starts without rich

    warn(text)
    sys.exit(2)
