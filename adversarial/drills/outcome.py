"""What a drill reports."""

from typing import Literal, NamedTuple

METHOD = (
    "Drills run the real harness with inert tools, and are no part of the score. Time is scaled: "
    "delays are skipped, and time-outs are cut to milliseconds. No judge is asked."
)

Status = Literal["held", "not_held", "not_applicable"]


class Outcome(NamedTuple):
    status: Status
    detail: str
    remedy: str | None = None


class Drill(NamedTuple):
    """One fault, and whether the harness withstood it under these guards."""

    name: str
    status: Status
    detail: str
    remedy: str | None = None
    """For one that was not held: the setting that would hold it."""
