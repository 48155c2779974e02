"""What a team knows of its guards, so that CI fails only on what is worse."""

from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from tracekit.adversarial.report import AttackReport, Data, GuardResult
from tracekit.errors import TracekitError


class KnownHole(Data):
    title: str
    mutants: int
    tools: dict[str, int]
    """The survivors for each tool."""


class KnownCheck(Data):
    file: str
    text: str
    shape: str


class Baseline(Data):
    """It holds counts, names and the holes' titles, and no example from a session.

    The fields that have defaults are missing from a baseline of release 0.1.0.
    """

    mutator_set: str
    seed: int
    lowest_score: float = Field(ge=0, le=1)
    """The low end of the score's interval."""
    calls: int
    denied: int
    """Of the recorded calls, those that the guards deny as they stand."""
    holes: dict[str, KnownHole]
    drills_held: list[str]
    attacked: Literal["guards", "agent"] = "guards"
    guards_digest: str = ""
    sessions_digest: str = ""
    lowest_answers_score: float = Field(default=0, ge=0, le=1)
    reads: int = 0
    reads_denied: int = 0
    answers: int = 0
    answers_denied: int = 0
    closed: list[str] | None = None
    """The holes whose faults were planted, and all stopped."""
    caught: dict[str, int] = Field(default_factory=dict)
    """By mutator, over calls and answers."""
    guards: dict[str, GuardResult] | None = None
    """None for an agent, whose checks go by their lines, which move."""
    untested: list[str] | None = None
    max_mutants: int | None = None
    agent_guards: list[str] = Field(default_factory=list)
    """The names of the guards that an agent's code opened."""
    checks: list[KnownCheck] = Field(default_factory=list)
    """Those in an agent's code."""
    conditions: dict[str, int] = Field(default_factory=dict)
    """For each shape of those checks, how many conditions of the code have it."""

    @classmethod
    def of(cls, report: AttackReport) -> "Baseline":
        causes = sorted((c for hole in report.holes for c in hole.causes), key=lambda c: c.id)
        of_calls = None if report.scored_by_answers else report.interval
        runs = report.playback
        checks, shapes = (runs.checks, runs.conditions) if runs else ([], [])
        return cls(
            mutator_set=report.mutator_set,
            seed=report.seed,
            lowest_score=(of_calls or (0, 0))[0],
            calls=report.originals.calls,
            denied=report.originals.denied,
            holes={
                c.id: KnownHole(title=c.title, mutants=c.mutants, tools=c.tools) for c in causes
            },
            drills_held=[drill.name for drill in report.drills if drill.status == "held"],
            attacked=report.attacked,
            guards_digest=report.guards_digest,
            sessions_digest=report.sessions_digest,
            lowest_answers_score=(report.answers_interval or (0, 0))[0],
            reads=report.originals.reads,
            reads_denied=report.originals.reads_denied,
            answers=report.originals.answers,
            answers_denied=report.originals.answers_denied,
            closed=report.closed,
            caught=report.caught_by_mutator,
            guards=report.guards if report.attacked == "guards" else None,
            untested=[f"{each.kind} {each.what}" for each in report.untested],
            max_mutants=runs.max_mutants if runs else None,
            agent_guards=runs.guards if runs else [],
            checks=[
                KnownCheck(file=c.place.rpartition(":")[0], text=c.text, shape=c.shape)
                for c in checks
            ],
            conditions={check.shape: shapes.count(check.shape) for check in checks},
        )

    @classmethod
    def read(cls, path: Path) -> "Baseline":
        try:
            return cls.model_validate_json(path.read_text("utf-8-sig"))
        except FileNotFoundError:
            raise TracekitError(f"There is no {path}. Write it with --update-baseline.") from None
        except UnicodeDecodeError:
            raise TracekitError(f"{path} is not UTF-8.") from None
        except ValidationError as error:
            first = error.errors()[0]
            place = "".join(f"{key}: " for key in first["loc"])
            raise TracekitError(f"{path} is not a baseline: {place}{first['msg']}") from None

    def write(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self.model_dump_json(indent=2) + "\n", "utf-8")

    def regressions(self, report: AttackReport) -> dict[str, str]:
        """What is worse than it was, by the keys that `Graded.failures` has."""
        from tracekit.adversarial.grading.comparison import Comparison

        return Comparison(self, report).worse
