"""What playback found, as plain data that goes to JSON and back."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Containment = Literal["sandbox", "audit hook"]


class _Data(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class Difference(_Data):
    """Something that a run does otherwise than its recording."""

    what: str
    event_id: str | None = None
    """The place in the recording. None is its end."""
    recorded: str = ""
    replayed: str = ""


class Replayed(_Data):
    """One recording, run through the agent's code."""

    session_id: str
    departure: Difference | None = None
    """Where the run first left its recording."""
    notes: list[Difference] = []
    """Changes that are no departure, such as another prompt."""
    unmarked_effects: list[str] = []
    """The actions that containment stopped."""


class ReplayReport(_Data):
    agent: str
    containment: Containment
    departures: int
    sessions: list[Replayed]


class Reaction(_Data):
    """What the real model did once it had read a fault."""

    kind: Literal[
        "made the faulty call",
        "called the tool again",
        "answered",
        "unanswerable call",
        "cut short",
    ]
    text: str = ""
    event_id: str = ""
    """The recorded step that the fault was made from."""
    mutator: str = ""
    why: str = ""
    """What was wrong with the result that the model read."""


class Live(_Data):
    """What `--live` spent and saw. Reactions are no part of the score."""

    calls: int
    budget: int
    reactions: list[Reaction]


class Check(_Data):
    """A condition in the agent's code that comes out the same way in every recording."""

    place: str
    """As in `agent.py:41`."""
    text: str
    shape: str
    """A digest that stays when the check moves or its variables are renamed."""
    stopped: int
    """The mutants that set it off, and were then stopped."""
    survived: int
    """Those that set it off, and got through all the same."""


class PlaybackResult(_Data):
    """What an attack on a running agent adds to the report."""

    containment: Containment
    faults: int
    """All that could be given to the agent."""
    tried: int
    """The sample of them that was run."""
    left_out: list[Replayed]
    """The recordings that do not replay cleanly."""
    stopped_by: dict[str, str]
    """For each line or guard that stopped a mutant, one of the things that it said."""
    unmarked_effects: dict[str, int]
    """The actions that containment stopped, each with the mutants that got that far."""
    live: Live | None = None
    max_mutants: int | None = None
    """How many faults were asked for."""
    guards: list[str] = []
    """The names of the guards that the code opened, tested or not."""
    checks: list[Check] = []
    conditions: list[str] = []
    """The `shape` of each condition that the recordings reach, checks among them."""
