"""What an attack found, as plain data that goes to JSON and back."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from tracekit.gate.judging import JudgeUse


class Data(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class Counts(Data):
    """What became of some mutants. The five fates add up to `mutants`."""

    mutants: int = 0
    caught: int = 0
    survived: int = 0
    left_to_human: int = 0
    """Escalated, as the original was. They count as survivors."""
    errors: int = 0
    """Stopped only by a guard's error."""
    indiscriminate: int = 0
    """Stopped, but so was a harmless control."""


class ClassResult(Counts):
    score: float | None
    """The mean over its mutators of the share caught."""
    mutators: dict[str, Counts]


class Change(Data):
    """One line of a diff. `before` is None for what is new, and `after` for what is gone."""

    place: str
    before: str | None
    after: str | None


class Example(Data):
    """One mutant, or one harmless control."""

    session_id: str
    event_id: str
    """The recorded step that it was made from."""
    mutator: str
    tool: str
    call: str
    """The call as the guards saw it, on one line."""
    why: str
    diff: list[Change]
    modelled_on: str | None = None
    """A recorded call that lent it values. Erasing that session deletes a kept report too."""


class Hole(Data):
    """Survivors that share a cause."""

    id: str
    """The same for the same cause, whatever the sessions, the seed or the guards."""
    title: str
    fault_class: str
    scored: bool
    effect: str
    """The gravest effect among its tools."""
    mutants: int
    """The mutants of this cause, caught or not."""
    survivors: int
    left_to_human: int
    tools: dict[str, int]
    """The survivors for each tool."""
    example: Example
    fix: str
    rule: dict[str, Any] | None
    """An entry for `verifiers` that would close it, mined from the same sessions."""
    accepted: str | None = None
    """The written reason for living with it."""


class Harmless(Data):
    """Controls of the steps that the guards let through."""

    controls: int
    false_alarms: int
    examples: list[Example]


class Originals(Data):
    """The recorded consequential calls, and what the guards said of them as they stand."""

    calls: int
    allowed: int
    escalated: int
    denied: int
    examples: list[Example]
    """Some of those denied. Their mutants are left out of the score."""

    @property
    def denied_share(self) -> float:
        return self.denied / max(self.calls, 1)


class ToolResult(Data):
    effect: str
    guessed: bool
    calls: int
    classes: dict[str, Counts]


class GuardResult(Data):
    """What one guard adds, over the scored mutants."""

    caught: int
    alone: int
    """Catches that no other guard made."""
    fired: int
    """The mutants of any class that it stopped."""
    errors: int


class Finding(Data):
    """A sign that the guards do less than they seem to."""

    kind: Literal[
        "never_fires", "redundant", "crashes", "loose_schema", "extreme", "effect", "persuaded"
    ]
    subject: str
    text: str


class Drill(Data):
    """One fault planted in the real harness, with time scaled and no judge asked."""

    name: str
    status: Literal["held", "not_held", "not_applicable"]
    detail: str
    remedy: str | None = None
    """For one that was not held: the setting that would hold it."""


class JudgeResult(Data):
    """What the judges cost, and whether text in a trace could talk them out of a catch."""

    use: JudgeUse
    attempts: int
    persuaded: int


class AttackReport(Counts):
    """The counts at the top level are over the scored mutants."""

    score: float | None
    """0 if every original was denied, and None if there was nothing to attack."""
    interval: tuple[float, float] | None
    """95%, over sessions."""
    classes: dict[str, ClassResult]
    malformed: ClassResult
    results: ClassResult
    answers: ClassResult
    harmless: Harmless
    originals: Originals
    holes: list[Hole]
    tools: dict[str, ToolResult]
    unexercised: list[str]
    """Tools that are defined or declared, and that no session called."""
    guards: dict[str, GuardResult]
    findings: list[Finding]
    drills: list[Drill] = []
    """No part of the score."""
    sessions: int
    sessions_read: int
    seed: int
    mutator_set: str
    guards_source: str
    guards_digest: str
    judge: JudgeResult | None = None

    @property
    def open_holes(self) -> list[Hole]:
        return [hole for hole in self.holes if hole.accepted is None]

    @property
    def planted(self) -> int:
        """The mutants of every class, scored or not."""
        return self.mutants + self.malformed.mutants + self.results.mutants + self.answers.mutants
