from typing import Annotated

import typer

from tracekit.cli import options


def command(
    guards: options.OptionalGuards = None,
    print_settings: Annotated[
        bool, typer.Option("--settings", help="Print what to paste into .claude/settings.json.")
    ] = False,
    role: options.Role = None,
    timeout_s: Annotated[
        float,
        typer.Option(
            "--timeout-s", min=0.001, max=3600, help="Seconds after which the hook denies."
        ),
    ] = 50,
    store: options.StorePath = None,
) -> None:
    """Gate and record Claude Code's tool calls, as its hook.

    Reads one event from standard input. If the hook itself fails, the call is denied.
    """
    import sys
    from functools import partial

    from tracekit.integrations.claude_code.events import handle
    from tracekit.integrations.claude_code.process import run

    if print_settings or sys.stdin.isatty():
        from tracekit.cli.output import show_json
        from tracekit.integrations.claude_code.settings import settings

        show_json(settings(guards, store, role, timeout_s))
    else:
        raise typer.Exit(run(partial(handle, guards=guards, store=store, role=role), timeout_s))
