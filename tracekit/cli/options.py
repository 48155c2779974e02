"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

_FILTERS = "Which sessions"
_GUARDS = "A guards file, path/to/file.py:function, or exec:COMMAND."
_AGENT = "The function that runs your agent. It is given a recording."

StorePath = Annotated[
    Path | None,
    typer.Option("--store", help="The store. Default: TRACEKIT_STORE, else .tracekit."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON and nothing else.")]
Guards = Annotated[str, typer.Option("--guards", help=_GUARDS)]
TraceFiles = Annotated[
    list[Path] | None,
    typer.Argument(metavar="FILE", help="Trace files to read in place of the store."),
]
Name = Annotated[
    str | None, typer.Option("--name", help="Sessions of this name.", rich_help_panel=_FILTERS)
]
Since = Annotated[
    str | None,
    typer.Option(
        "--since",
        help="Started at or after this: an ISO date or time, or an age such as 7d.",
        rich_help_panel=_FILTERS,
    ),
]
Until = Annotated[
    str | None, typer.Option("--until", help="Started before this.", rich_help_panel=_FILTERS)
]
Status = Annotated[
    str | None, typer.Option("--status", help="Sessions in this status.", rich_help_panel=_FILTERS)
]
Where = Annotated[
    str | None,
    typer.Option("--where", help="A SQL condition on the sessions view.", rich_help_panel=_FILTERS),
]
SessionId = Annotated[str, typer.Argument(help="As `tracekit sessions` lists it.")]
Full = Annotated[bool, typer.Option("--full", help="Cut no text and fold no loop.")]
By = Annotated[
    str | None, typer.Option("--by", help="Your name, recorded as typed. Default: your login.")
]
Reason = Annotated[str, typer.Option("--reason", help="Why, for the record.")]
OptionalGuards = Annotated[
    str | None,
    typer.Option(
        "--guards",
        help=f"{_GUARDS} Without it, nothing is gated.",
    ),
]
Role = Annotated[str | None, typer.Option("--role", help="The agent's role, as rules name it.")]
Spark = Annotated[
    str | None,
    typer.Option(
        "--spark",
        metavar="MASTER",
        help="Run on Spark: local[*], spark://HOST:7077, or active for Spark's own settings.",
    ),
]
Agent = Annotated[str, typer.Option("--agent", metavar="FILE:FUNCTION", help=_AGENT)]
OptionalAgent = Annotated[str | None, typer.Option("--agent", metavar="FILE:FUNCTION", help=_AGENT)]
Timeout = Annotated[
    float,
    typer.Option("--timeout-s", min=0.1, help="End a run of the agent after so many seconds."),
]
Workers = Annotated[
    int | None, typer.Option(min=1, help="Processes to use. Default: one for each core.")
]
AttackedGuards = Annotated[
    str | None,
    typer.Option("--guards", help=f"{_GUARDS} With --agent, only its effects and kinds are used."),
]
