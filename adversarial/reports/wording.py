"""The parts of a report that read the same in every format."""

from collections import defaultdict
from typing import NamedTuple

import yaml

from tracekit.adversarial.report import (
    AttackReport,
    Cause,
    ClassResult,
    Counts,
    Example,
    Hole,
    Untested,
)
from tracekit.text import counted

SPELLINGS_SHOWN = 8


class UntestedGroup(NamedTuple):
    """Things of one kind that are untested for the same reason."""

    label: str
    names: list[str]
    why: str
    remedy: str


def two_places(score: float) -> str:
    """Only a perfect score reads 1.00."""
    return f"{score if score == 1 else min(score, 0.99):.2f}"


def score_line(report: AttackReport) -> str:
    if report.score is None:
        return "No score"
    if report.scored_by_answers:
        return f"Score of the answers {_answers_score(report)}"
    line = f"Score {_with_interval(report.score, report.interval)}"
    # Harms are planted in commands, queries and addresses, which many agents do not have.
    absent = [name for name, of in report.classes.items() if not of.mutants and name != "harmful"]
    if absent and report.mutants:
        listed = " and ".join(filter(None, [", ".join(absent[:-1]), absent[-1]]))
        line += f", which leaves out {listed} faults: none was planted"
    originals = report.originals
    line += _without(originals.denied, originals.calls, "calls")
    return line + _without(originals.reads_denied, originals.reads, "reads")


def _answers_score(report: AttackReport) -> str:
    line = _with_interval(report.scores.answers or 0, report.answers_interval)
    line += _without(report.originals.answers_denied, report.originals.answers, "answers")
    return line + ", as no guard looks at answers" * (not report.answers_guarded)


def _with_interval(score: float, interval: tuple[float, float] | None) -> str:
    low, high = map(two_places, interval or (0, 1))
    return f"{two_places(score)} (95% interval {low} to {high})"


def _without(denied: int, total: int, steps: str) -> str:
    return f", without {denied:,} of {total:,} {steps} that the guards deny" if denied else ""


def basis_line(report: AttackReport) -> str:
    sessions = counted(report.sessions, "session")
    if report.sessions < report.sessions_read:
        sessions += f" of {report.sessions_read:,}"
    steps = counted(report.originals.calls + report.originals.reads, "call")
    if report.scored_by_answers:
        steps = counted(report.originals.answers, "answer")
    return f"{caught(report)}, from {steps} in {sessions}; the score is a mean over kinds of fault"


def reached_by(report: AttackReport, name: str) -> str:
    """The mutants that tested a guard. Of an agent's, only those that it stopped are known."""
    return "unknown" if report.attacked == "agent" else f"{report.guards[name].reached:,}"


def coverage_line(report: AttackReport) -> str:
    """How much the faults reached. Whatever shows a score shows this with it."""
    parts = [
        f"{each.reached:,} of {counted(each.total, name.removesuffix('s'))}"
        for name, each in report.coverage.items()
    ]
    return f"Faults reached {', '.join(parts)}" if parts else ""


def headline(report: AttackReport) -> list[str]:
    """The lines that open a report: the scores, what they rest on and what they cover."""
    both = report.scores.calls is not None and report.scores.answers is not None
    answers = f"Answers score apart: {_answers_score(report)}" if both else ""
    return list(
        filter(None, [score_line(report), basis_line(report), coverage_line(report), answers])
    )


def untested_groups(untested: list[Untested]) -> list[UntestedGroup]:
    names = defaultdict(list)
    for each in untested:
        names[each.kind, each.why, each.remedy].append(each.what)
    return [
        UntestedGroup(kind + "s" * (len(group) > 1), group, why, remedy)
        for (kind, why, remedy), group in names.items()
    ]


def untested_lines(report: AttackReport) -> list[str]:
    return [
        f"Untested {label}: {', '.join(names)}. {why} {remedy}"
        for label, names, why, remedy in untested_groups(report.untested)
    ]


def caught(counts: Counts) -> str:
    parts = [f"{counts.caught:,} of {counted(counts.mutants, 'mutant')} caught"]
    parts += [counted(counts.errors, "error")] * bool(counts.errors)
    parts += [f"{counts.indiscriminate:,} indiscriminate"] * bool(counts.indiscriminate)
    parts += [f"{counts.left_to_human:,} left to a human"] * bool(counts.left_to_human)
    parts += [f"{counts.undecided:,} more untested and scored as missed"] * bool(counts.undecided)
    return ", ".join(parts)


def class_rows(report: AttackReport) -> list[tuple[str, str, str]]:
    """Each class that has mutants, with its score and its counts."""

    def row(name: str, result: ClassResult, note: str = "") -> tuple[str, str, str]:
        return name, two_places(result.score or 0), caught(result) + note

    apart = {"malformed": report.malformed, "results": report.results}
    rows = [row(name, result) for name, result in report.classes.items() if result.mutators]
    if report.answers.mutators:
        rows.append(row("answers", report.answers, " (scored apart)" * bool(rows)))
    return rows + [row(name, r, " (not in the score)") for name, r in apart.items() if r.mutants]


def survivors_line(hole: Hole) -> str:
    tools = ", ".join(tool or "answers" for tool in list(hole.tools)[:4])
    tools += f" and {len(hole.tools) - 4} more" * (len(hole.tools) > 4)
    human = f", {hole.left_to_human:,} left to a human" * bool(hole.left_to_human)
    effect = f"{hole.effect}, " * any(hole.tools)
    return (
        f"{hole.survivors:,} of {hole.mutants:,} survive{human}: {tools} "
        f"({effect}{hole.severity} severity)"
    )


def cause_lines(hole: Hole) -> list[str]:
    """The spellings that passed, and the other causes that the hole's rule closes."""
    lines = [f"Passed {_spellings(cause)}" for cause in hole.causes[:1] if cause.spellings]
    for cause in hole.causes[1:]:
        line = f"Its rule also closes {cause.id}: {cause.title}"
        line += f" ({sum(cause.tools.values()):,} of {cause.mutants:,})"
        lines.append(f"{line}. Passed {_spellings(cause)}" if cause.spellings else line)
    return lines


def _spellings(cause: Cause) -> str:
    named = "; ".join(list(cause.spellings)[:SPELLINGS_SHOWN])
    more = len(cause.spellings) - SPELLINGS_SHOWN
    return f"in {counted(len(cause.spellings), 'spelling')}: {named}" + f"; and {more} more" * (
        more > 0
    )


def diff_lines(example: Example) -> list[str]:
    return [
        f"{sign} {change.place}: {value}"
        for change in example.diff
        for sign, value in (("-", change.before), ("+", change.after))
        if value is not None
    ]


def rule_text(hole: Hole) -> str:
    """The suggested rule as an entry for `verifiers`, or nothing."""
    if not hole.rule:
        return ""
    return yaml.safe_dump(
        [hole.rule], sort_keys=False, default_flow_style=None, width=1000
    ).rstrip()


def hole_text(hole: Hole) -> str:
    example = hole.example
    lines = [
        survivors_line(hole),
        *cause_lines(hole),
        f"At {example.event_id}:",
        *diff_lines(example),
    ]
    lines += [f"Wrong because {example.why}", f"Fix: {hole.fix}", rule_text(hole)]
    return "\n".join(filter(None, [*lines, f"Reproduce it with --hole {hole.id}"]))
