"""Holds a report against a baseline: what is worse, and what is only news.

With the same sessions, seed and mutators, no count moves unless the guards do. With other sessions
counts move by chance, and with another release of the mutators they move by design. There, only
what neither can explain is worse.
"""

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING

from tracekit.adversarial.grading import first_release
from tracekit.adversarial.report import AttackReport, Cause, ClassResult, GuardResult
from tracekit.adversarial.scoring.formula import score
from tracekit.errors import TracekitError
from tracekit.text import one_line

if TYPE_CHECKING:
    from tracekit.adversarial.grading.baseline import Baseline

CHANCE_DENIALS = 0.05
"""How far the share of recorded steps that are denied may rise in a run that is not a repeat."""
TELLING_CATCHES = 20
"""To make under a quarter of this many catches is no bad luck in the draw of sessions."""

_DENIED = {"calls": "denied", "reads": "reads_denied", "answers": "answers_denied"}
"""The fields that count each sort of recorded step, and those of them that are denied."""


class Comparison:
    """`worse` is by the keys that `Graded.failures` has. `news` fails no run."""

    def __init__(self, known: "Baseline", report: AttackReport) -> None:
        _require_comparable(known, report)
        self.worse: dict[str, str] = {}
        self.news: list[str] = []
        self._known, self._report = known, report
        (then, *own_then), (now, *own_now) = (
            each.mutator_set.split("+") for each in (known, report)
        )
        self._added, self._dropped = {*own_now} - {*own_then}, {*own_then} - {*own_now}
        self._is_upgrade = then != now
        same_sessions = known.sessions_digest == report.sessions_digest
        self._is_repeat = same_sessions and not self._is_upgrade
        if known.mutator_set != report.mutator_set:
            self.news.append(
                f"The baseline has mutator set {one_line(known.mutator_set)} and this run "
                f"{report.mutator_set}, so only what both have is compared. Look the news over, "
                "then use --update-baseline."
            )
        self._compare_holes()
        self._compare_guards()
        self._compare_checks()
        self._compare_scores()
        self._compare_rest()
        if self._is_upgrade and same_sessions and known.guards_digest == report.guards_digest:
            self.news += self.worse.values()
            self.worse.clear()

    def _compare_holes(self) -> None:
        for hole in self._report.open_holes:
            for cause in hole.causes:
                if how := self._worsening(cause):
                    self.worse.setdefault(hole.id, f"{how}: {cause.title}.")
                elif cause.id not in self._known.holes:
                    self.news.append(f"{cause.id} Not in the baseline: {cause.title}.")

    def _worsening(self, cause: Cause) -> str | None:
        known = self._known.holes.get(cause.id)
        tools = self._comparable_tools(cause) if self._is_upgrade else list(cause.tools)
        if not tools or cause.mutators.keys() <= self._added:
            return None
        if known is None:
            return "New"
        if self._added & cause.mutators.keys():
            return None
        real = (tool for tool in tools if not tool or tool in self._report.tools)
        if spread := [tool for tool in real if tool not in known.tools]:
            return f"Now also open for {', '.join(tool or 'answers' for tool in spread)}"
        before, after = sum(known.tools.values()), sum(cause.tools.values())
        is_wider = cause.mutants == known.mutants and after > before
        if self._is_upgrade:
            is_alike = 0.8 <= cause.mutants / max(known.mutants, 1) <= 1.25
            is_wider = is_alike and after - before > max(0.4 * cause.mutants, 4)
        return f"Wider, from {before:,} to {after:,} survivors" if is_wider else None

    def _comparable_tools(self, cause: Cause) -> list[str]:
        """The tools in which the baseline's release planted this fault, and most now survive."""
        known = self._known
        tools = [tool for tool, count in cause.tools.items() if count * 2 > cause.planted[tool]]
        if known.closed is not None:
            return tools if cause.id in known.closed or cause.id in known.holes else []
        of_old = sum(n for name, n in cause.mutators.items() if name in first_release.MUTATORS)
        attacked = {tool for hole in known.holes.values() for tool in hole.tools}
        if of_old * 2 <= sum(cause.tools.values()):
            return []
        return [tool for tool in tools if tool in cause.in_first_release and tool in attacked]

    def _compare_guards(self) -> None:
        if self._known.guards is None:
            return
        successors = _successors(self._known.guards, self._report.guards)
        for name, before in self._known.guards.items():
            if name not in successors:
                self.worse[f"guard {name}"] = f'The guard "{name}" is gone.'
            elif how := self._weakening(before, after := self._report.guards[successors[name]]):
                self.worse[f"guard {name}"] = f'The guard "{name}" {how}.'
            elif after.state != "tested" and before.digest != after.digest:
                self.news.append(f'The guard "{name}" has changed, and no fault tests it.')

    def _compare_checks(self) -> None:
        """A check that no mutant set off leaves no hole behind, so its absence has to be seen."""
        if (runs := self._report.playback) is None:
            return
        for name in self._known.agent_guards:
            if name not in runs.guards:
                self.worse[f"guard {name}"] = f'The guard "{name}" is gone, or has another name.'
        now = Counter(runs.conditions)
        texts = {check.text for check in runs.checks}
        for shape, count in self._known.conditions.items():
            if now[shape] >= count:
                continue
            alike = [check for check in self._known.checks if check.shape == shape]
            for check in [each for each in alike if each.text not in texts] or alike:
                name = f"`{one_line(check.text, 80)}` of {one_line(check.file)}"
                said = f"The check {name} is gone, has changed or is not reached."
                if self._known.sessions_digest == self._report.sessions_digest:
                    self.worse[f"guard {name}"] = said
                else:
                    self.news.append(said)

    def _weakening(self, before: GuardResult, after: GuardResult) -> str | None:
        if self._is_repeat:
            for mutator, count in before.catches.items():
                now = after.catches.get(mutator, 0)
                # A judge is not asked about what a rule has stopped, so a new rule takes from it.
                is_excused = self._report.judge is not None and not self._lost(mutator)
                if now < count and mutator not in self._dropped and not is_excused:
                    return f"catches less: {now:,} faults of {mutator}, where it caught {count:,}"
            return None
        scale = after.reached / max(before.reached, 1)
        if after.state == "hollow" and before.caught * scale >= TELLING_CATCHES:
            return f"catches less: it passes all {after.reached:,} faults that reach it"
        if self._is_upgrade or self._known.guards_digest == self._report.guards_digest:
            return None
        for mutator, count in before.catches.items():
            now, expected = after.catches.get(mutator, 0), round(count * scale)
            if mutator not in self._dropped and expected >= TELLING_CATCHES and now * 4 < expected:
                return f"catches less: {now:,} faults of {mutator}, where {expected:,} were due"
        return None

    def _lost(self, mutator: str) -> int:
        now = self._report.caught_by_mutator.get(mutator, 0)
        return 0 if mutator in self._dropped else max(self._known.caught.get(mutator, 0) - now, 0)

    def _compare_scores(self) -> None:
        """Guards that crash or deny everything leave no hole, and must not pass for that."""
        known, report = self._known, self._report
        for key, classes, lowest in (
            ("score", report.classes, known.lowest_score),
            ("answers", {"answers": report.answers}, known.lowest_answers_score),
        ):
            now = self._common_score(classes)
            if now < lowest and (self._has_collapsed(classes) or self._has_same_scale):
                name = "score" if key == "score" else "score of the answers"
                self.worse[key] = f"The {name} is {now:.3f}. It was {lowest:.3f} at least."
        self._compare_denials()
        if self._is_repeat and not self.worse:
            for mutator in filter(self._lost, known.caught):
                lost = f"{self._lost(mutator):,} of the {known.caught[mutator]:,} faults"
                self.worse["score"] = f"{lost} of {mutator} that were caught no longer are."

    def _compare_denials(self) -> None:
        for steps, denied in _DENIED.items():
            now, then = (
                (getattr(each, denied), getattr(each, steps))
                for each in (self._report.originals, self._known)
            )
            if (steps == "calls" or then[1]) and self._denies_more(now, then):
                self.worse["answers" if steps == "answers" else "score"] = (
                    f"The guards deny {now[0]:,} of {now[1]:,} recorded {steps}. "
                    f"It was {then[0]:,} of {then[1]:,}."
                )

    @property
    def _has_same_scale(self) -> bool:
        return not self._is_upgrade and not self._dropped

    def _common_score(self, classes: Mapping[str, ClassResult]) -> float:
        shares = {
            (name, mutator): (counts.caught, counts.mutants + counts.undecided)
            for name, result in classes.items()
            for mutator, counts in result.mutators.items()
            if mutator not in self._added
        }
        return score(shares) or 0.0

    def _has_collapsed(self, classes: Mapping[str, ClassResult]) -> bool:
        """Whether faults were planted, and the guards stop none of them by a verdict."""
        results = classes.values()
        return any(r.mutants for r in results) and not any(
            r.caught or r.indiscriminate for r in results
        )

    def _denies_more(self, now: tuple[int, int], then: tuple[int, int]) -> bool:
        """Denying the good steps that are hard to check would raise the score."""
        slack = 0 if now[1] == then[1] and not self._is_upgrade else CHANCE_DENIALS
        # A release can count fewer steps as actions, which raises the share and not the count.
        is_more = now[0] > then[0] or not self._is_upgrade
        return is_more and now[0] / max(now[1], 1) > then[0] / max(then[1], 1) + slack

    def _compare_rest(self) -> None:
        for drill in self._report.drills:
            if drill.status == "not_held" and drill.name in self._known.drills_held:
                self.worse[drill.name] = f"The drill is no longer held. {drill.detail}"
        if (known := self._known.untested) is not None:
            untested = (each for each in self._report.untested if each.kind != "fault")
            fresh = (each for each in untested if f"{each.kind} {each.what}" not in known)
            for each in fresh:
                if each.kind == "session" and self._is_repeat:
                    self.worse[f"session {each.what}"] = f"{each.why} {each.remedy}"
                else:
                    self.news.append(f'Newly untested: the {each.kind} "{each.what}".')


def _require_comparable(known: "Baseline", report: AttackReport) -> None:
    if known.attacked != report.attacked:
        raise TracekitError(
            f"The baseline is of an attack on the {known.attacked}, and this run attacks the "
            f"{report.attacked}. Give each a --baseline of its own."
        )
    most = report.playback and report.playback.max_mutants
    if known.max_mutants not in (None, most):
        raise TracekitError(
            f"The baseline was made with at most {known.max_mutants} mutants, and this run with "
            f"{most}. Use --max-mutants {known.max_mutants}, or --update-baseline."
        )
    if known.seed != report.seed:
        raise TracekitError(
            f"The baseline was made with seed {known.seed}, and this run with {report.seed}. "
            f"Use --seed {known.seed}, or look the holes over and use --update-baseline."
        )


def _successors(
    before: Mapping[str, GuardResult], after: Mapping[str, GuardResult]
) -> dict[str, str]:
    """What each guard is called now. A guard that only has another name is the same guard."""

    def is_same(old: GuardResult, new: GuardResult) -> bool:
        return old.digest == new.digest and bool(old.digest or (old.caught and old == new))

    found = {name: name for name in before if name in after and is_same(before[name], after[name])}
    for name, guard in before.items():
        twins = (n for n, other in after.items() if is_same(guard, other))
        if name not in found and (twin := next((n for n in twins if n not in found.values()), "")):
            found[name] = twin
    edited = (name for name in before if name in after and name not in found.values())
    return {name: name for name in edited} | found
