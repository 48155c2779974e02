"""The holes that a team knows of, so that CI fails only on new ones."""

from pathlib import Path

from pydantic import Field, ValidationError

from tracekit.adversarial.report import AttackReport, Data, Hole, Originals
from tracekit.errors import TracekitError
from tracekit.text import one_line

CHANCE_DENIALS = 0.05
"""How far the share of recorded calls that are denied may rise when the sessions are others."""


class KnownHole(Data):
    title: str
    mutants: int
    tools: dict[str, int]
    """The survivors for each tool."""


class Baseline(Data):
    """It holds counts and the holes' titles, and no example from a session."""

    mutator_set: str
    seed: int
    lowest_score: float = Field(ge=0, le=1)
    """The low end of the score's interval."""
    calls: int
    denied: int
    """Of the recorded calls, those that the guards deny as they stand."""
    holes: dict[str, KnownHole]
    drills_held: list[str]

    @classmethod
    def of(cls, report: AttackReport) -> "Baseline":
        holes = sorted(report.holes, key=lambda hole: hole.id)
        return cls(
            mutator_set=report.mutator_set,
            seed=report.seed,
            lowest_score=(report.interval or (0, 0))[0],
            calls=report.originals.calls,
            denied=report.originals.denied,
            holes={h.id: KnownHole(title=h.title, mutants=h.mutants, tools=h.tools) for h in holes},
            drills_held=[drill.name for drill in report.drills if drill.status == "held"],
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
        """What is worse than it was, by the id of the hole, the name of the drill, or `score`."""
        if (report.mutator_set, report.seed) != (self.mutator_set, self.seed):
            raise TracekitError(
                f"The baseline was made with mutator set {one_line(self.mutator_set)} and seed "
                f"{self.seed}, and this run with {report.mutator_set} and {report.seed}. Look the "
                "holes over, then use --update-baseline."
            )
        worse = {hole.id: how for hole in report.open_holes if (how := self._worsening(hole))}
        for drill in report.drills:
            if drill.status == "not_held" and drill.name in self.drills_held:
                worse[drill.name] = f"The drill is no longer held. {drill.detail}"
        # Guards that crash or deny everything leave no hole, and must not pass for that.
        if (score := report.score or 0) < self.lowest_score:
            worse["score"] = f"The score is {score:.3f}. It was {self.lowest_score:.3f} at least."
        if self._denies_more(found := report.originals):
            worse["score"] = (
                f"The guards deny {found.denied:,} of {found.calls:,} recorded calls. "
                f"It was {self.denied:,} of {self.calls:,}."
            )
        return worse

    def _denies_more(self, found: Originals) -> bool:
        """Denying the good calls that are hard to check would raise the score."""
        slack = 0 if found.calls == self.calls else CHANCE_DENIALS
        return found.denied_share > self.denied / max(self.calls, 1) + slack

    def _worsening(self, hole: Hole) -> str | None:
        known = self.holes.get(hole.id)
        if known is None:
            return f"New: {hole.title}."
        if spread := [tool for tool in hole.tools if tool not in known.tools]:
            return f"Now also open for {', '.join(spread)}: {hole.title}."
        # With other sessions the counts move by chance. With the same ones they do not move at all.
        before = sum(known.tools.values())
        if hole.mutants == known.mutants and hole.survivors > before:
            return f"Wider, from {before:,} to {hole.survivors:,} survivors: {hole.title}."
        return None
