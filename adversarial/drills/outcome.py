"""What a drill comes to."""

from typing import Literal, NamedTuple


class DrillResult(NamedTuple):
    status: Literal["held", "not_held", "not_applicable"]
    detail: str
    remedy: str | None = None
