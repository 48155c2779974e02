"""What an attack found, as plain data that goes to JSON and back."""

from collections import Counter
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, model_validator

from tracekit.adversarial.playback.results import PlaybackResult
from tracekit.gate.judging import JudgeUse

State = Literal["tested", "hollow", "untested"]
"""It stopped a fault; or faults reached it and it passed them all; or no fault reached it."""


Severity = Literal["critical", "high", "medium", "low"]


class Data(BaseModel):
    model_config = ConfigDict(frozen=True)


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
    undecided: int = 0
    """Faults that could not be made or tried. They are not in `mutants`, and lower the score."""


class Scores(Data):
    """Each is 0 if every recorded step of its kind is denied, and else None without a mutant."""

    calls: float | None = None
    answers: float | None = None


class Untested(Data):
    """Something that no fault reached, which is therefore neither sound nor hollow."""

    kind: Literal["guard", "rule", "tool", "argument", "result", "answer", "fault", "session"]
    what: str
    """Its name. That of an argument begins with its tool, as in `send_email.body`."""
    why: str
    remedy: str


class Coverage(Data):
    """How many guards, tools, arguments or answers there are, and how many a fault reached."""

    reached: int
    total: int


class ClassResult(Counts):
    score: float | None
    """The mean over its mutators of the share caught."""
    mutators: dict[str, Counts]


class Change(Data):
    """One line of a diff. `before` is None for what is new, and `after` for what is gone."""

    place: str
    before: str | None
    after: str | None
    event_id: str | None = None
    """The earlier step that it changes, or before which it adds. None is the attacked step."""
    last_event_id: str | None = None
    """Where it replaces or removes earlier steps, the last of them."""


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


class Cause(Data):
    """One reason why mutants survived: a relation that nothing checks, a harm, or a mutator."""

    id: str
    title: str
    mutants: int
    tools: dict[str, int]
    """The survivors for each tool."""
    planted: dict[str, int]
    """The mutants for each tool."""
    mutators: dict[str, int]
    """The survivors for each mutator."""
    harm: str | None = None
    """The name of what its mutants would do, such as `shell:publishes`."""
    spellings: dict[str, int] = {}
    """The survivors for each way in which the harm was written."""
    in_first_release: list[str] = []
    """The tools in which release 0.1.0 planted it too. Its baselines are compared on these."""


class Hole(Data):
    """Survivors that share a cause, or that one rule would stop."""

    id: str
    """That of its first cause, which is the same whatever the sessions, the seed or the guards."""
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
    severity: Severity = "medium"
    causes: list[Cause] = []
    """Its own first, then the others that its rule closes. The counts above are their sums."""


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
    reads: int = 0
    """The recorded reads that were attacked. They are not among `calls`."""
    reads_denied: int = 0
    answers: int = 0
    """The recorded answers that were attacked."""
    answers_denied: int = 0

    @property
    def denied_share(self) -> float:
        """Of the calls and the reads together."""
        return (self.denied + self.reads_denied) / max(self.calls + self.reads, 1)


class ToolResult(Data):
    effect: str
    guessed: bool
    calls: int
    classes: dict[str, Counts]
    state: State | None = None
    """Over its scored mutants. None for a tool that only reads, and in a report of 0.1.0."""


class GuardResult(Data):
    """What one guard adds."""

    caught: int
    """The scored mutants, of calls and of answers, that it would have caught on its own."""
    alone: int
    """Catches that no other guard made."""
    fired: int
    """The mutants of any class that it stopped."""
    errors: int
    reached: int = 0
    """The mutants that it was asked about, in which something that it reads was changed."""
    state: State | None = None
    """None for a line of an agent that only crashed, and in a report of 0.1.0."""
    catches: dict[str, int] = {}
    """`caught`, by mutator."""
    digest: str = ""
    """Of its entry in the guards file, less its name. Empty for a guard that has no entry."""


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
    """The counts at the top level are over the mutants that make up `score`."""

    score: float | None
    """That of the calls, or else that of the answers. None if there was nothing to attack."""
    interval: tuple[float, float] | None
    """95%, over sessions."""
    scores: Scores
    coverage: dict[str, Coverage] = {}
    """For `guards`, `tools`, `arguments` and `answers`, where there are any."""
    untested: list[Untested] = []
    classes: dict[str, ClassResult]
    malformed: ClassResult
    results: ClassResult
    answers: ClassResult
    answers_interval: tuple[float, float] | None = None
    answers_guarded: bool = False
    """Whether any guard looks at answers."""
    harmless: Harmless
    originals: Originals
    holes: list[Hole]
    closed: list[str] = []
    """The ids of the holes whose faults were planted, and all stopped."""
    tools: dict[str, ToolResult]
    unexercised: list[str]
    """Tools that are defined or declared, and that no session called."""
    guards: dict[str, GuardResult]
    findings: list[Finding]
    drills: list[Drill] = []
    """No part of the score."""
    sessions: int
    sessions_read: int
    sessions_digest: str = ""
    """The same for two runs that attacked the same sessions."""
    sessions_source: str = ""
    """From the command: the names of the trace files, or `store` and its filters."""
    seed: int
    mutator_set: str
    attacked: Literal["guards", "agent"] = "guards"
    guards_source: str
    """The guards, or the agent, as they were named."""
    guards_digest: str
    guards_files: dict[str, str] = {}
    """The text of the guards file, and after it those that it extends, by name."""
    judge: JudgeResult | None = None
    playback: PlaybackResult | None = None
    """Of an attack on a running agent."""

    @model_validator(mode="before")
    @classmethod
    def _with_scores(cls, given: Any) -> Any:
        """Release 0.1.0 kept reports that scored calls alone."""
        if isinstance(given, dict) and "scores" not in given:
            return {**given, "scores": {"calls": given.get("score")}}
        return given

    @property
    def scored_by_answers(self) -> bool:
        """Whether `score` is that of the answers, as no call could be attacked."""
        return self.scores.calls is None and self.scores.answers is not None

    @property
    def open_holes(self) -> list[Hole]:
        return [hole for hole in self.holes if hole.accepted is None]

    @property
    def caught_by_mutator(self) -> dict[str, int]:
        """Over calls and answers."""
        caught: Counter[str] = Counter()
        for result in (*self.classes.values(), self.answers):
            caught.update({name: counts.caught for name, counts in result.mutators.items()})
        return dict(+caught)

    @property
    def planted(self) -> int:
        """The mutants of every class, scored or not."""
        classes = [*self.classes.values(), self.malformed, self.results, self.answers]
        return sum(each.mutants for each in classes)
