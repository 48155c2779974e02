"""The options of the commands that can ask a judge, and what they set up."""

from typing import TYPE_CHECKING, Annotated

import typer

from tracekit.cli.output import warn

if TYPE_CHECKING:
    from tracekit.gate import Gate
    from tracekit.gate.judging import Judging
    from tracekit.store import Store

_PANEL = "If the guards have a judge"

Cap = Annotated[
    int,
    typer.Option(
        "--judge-cap",
        min=0,
        help="The most model calls. Past it an even sample is judged, and 0 only estimates.",
        rich_help_panel=_PANEL,
    ),
]
Concurrency = Annotated[
    int,
    typer.Option(
        "--judge-concurrency", min=1, max=256, help="Steps judged at once.", rich_help_panel=_PANEL
    ),
]


def judging_for(gate: "Gate", store: "Store", cap: int, concurrency: int) -> "Judging":
    """Judging that is cached in the store, priced, and announced on standard error."""
    from tracekit.gate.judging import Judging, judges_of

    if not judges_of(gate):
        return Judging(gate)

    from tracekit.harness.prices import priced
    from tracekit.verifiers.judge.cache import Cache

    return Judging(
        gate,
        Cache(store.side_path("judge-cache"), store.redact),
        cap=cap,
        concurrency=concurrency,
        price=lambda usage, model: priced(usage, model, gate.config.prices).cost_usd,
        announce=warn,
    )
