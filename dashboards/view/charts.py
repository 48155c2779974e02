"""Bars, drawn as nodes like all else."""

from collections.abc import Sequence
from typing import NamedTuple

from tracekit.dashboards.view.nodes import Node, el


class Bar(NamedTuple):
    value: float
    hint: str
    href: str | None = None
    current: bool = False
    label: str | None = None


def bars(series: Sequence[Bar], tone: str, ends: tuple[str, str], top: float | None = None) -> Node:
    """Columns from zero to `top`, else to the highest, with a label under either end."""
    top = top or max((bar.value for bar in series), default=0) or 1
    columns = (
        el(
            "a.column" if bar.href else ".column",
            bar.label,
            el("i", style=f"height:{max(bar.value / top, 0.04):.1%}") if bar.value > 0 else None,
            title=bar.hint,
            href=bar.href,
            aria_label=bar.hint,
            aria_current="true" if bar.current else None,
        )
        for bar in series
    )
    return el(
        ".chart", el(f".bars.{tone}", columns), el(".ends", (el("span", end) for end in ends))
    )


def meter(share: float, tone: str) -> Node:
    return el(f".meter.{tone}", el("i", style=f"width:{min(max(share, 0), 1):.1%}"))
