"""What a child process reports of one run. It has run untrusted input, so this is validated."""

from typing import Literal

from pydantic import BaseModel

from tracekit.adversarial.playback.models.request import Request
from tracekit.adversarial.playback.results import Difference, Reaction

Jump = tuple[str, int, int]
"""A file of the user's, a line that ran, and the next line of that function."""
RETURNED, RAISED = -1, -2
"""In place of the next line."""


class FaultEnding(BaseModel):
    """What became of a planted fault."""

    outcome: Literal["allow", "deny", "escalate", "crash", "undecided"]
    by: str = ""
    """What stopped it: a guard's name, a file and line, or a few words."""
    reason: str = ""
    unmarked_effect: str | None = None
    """The action that containment stopped, if that is how the fault got through."""


class RunReport(BaseModel):
    departure: Difference | None = None
    decorates_answer: bool = False
    """Whether the only departure is words added to an answer that was not recorded as sent."""
    notes: list[Difference] = []
    ending: FaultEnding | None = None
    reaction: Reaction | None = None
    requests: dict[str, Request] = {}
    """For each reply that was played, the request as the code made it."""
    returned: str | None = None
    """The words of the function's return value."""
    stopped_actions: list[str] = []
    raised_at: list[str] = []
    """The lines at which exceptions were raised and handled on the way to the ending."""
    passed_on: str = ""
    """What the code handed to the model or the caller after the result that was watched."""
    broke_off: str = ""
    """Why the run reported nothing, if it hung or died."""
    model_urls: set[str] = set()
    effects: dict[str, str] = {}
    """The tools' effects, as the guards that the code opened declare them."""
    guards: set[str] = set()
    """The names of those guards."""
    jumps: set[Jump] = set()
    """Of a mutant's run, only those after its fault."""
    processor_s: float = 0
