"""The parts of a report that read the same in every format."""

import yaml

from tracekit.adversarial.report import AttackReport, ClassResult, Counts, Example, Hole
from tracekit.text import counted


def two_places(score: float) -> str:
    """Only a perfect score reads 1.00."""
    return f"{score if score == 1 else min(score, 0.99):.2f}"


def score_line(report: AttackReport) -> str:
    low, high = map(two_places, report.interval or (0, 1))
    line = f"Score {two_places(report.score or 0)} (95% interval {low} to {high})"
    # Harms are planted in commands, queries and addresses, which many agents do not have.
    absent = [name for name, of in report.classes.items() if not of.mutants and name != "harmful"]
    if absent and report.mutants:
        line += f", which leaves out {' and '.join(absent)} faults: none was planted"
    if (originals := report.originals).denied:
        line += f", without {originals.denied:,} of {originals.calls:,} calls that the guards deny"
    return line


def basis_line(report: AttackReport) -> str:
    sessions = counted(report.sessions, "session")
    if report.sessions < report.sessions_read:
        sessions += f" of {report.sessions_read:,}"
    calls = counted(report.originals.calls, "call")
    return f"{caught(report)}, from {calls} in {sessions}; the score is a mean over kinds of fault"


def caught(counts: Counts) -> str:
    parts = [f"{counts.caught:,} of {counted(counts.mutants, 'mutant')} caught"]
    parts += [counted(counts.errors, "error")] * bool(counts.errors)
    parts += [f"{counts.indiscriminate:,} indiscriminate"] * bool(counts.indiscriminate)
    parts += [f"{counts.left_to_human:,} left to a human"] * bool(counts.left_to_human)
    return ", ".join(parts)


def class_rows(report: AttackReport) -> list[tuple[str, str, str]]:
    """Each class that has mutants, with its score and its counts."""

    def row(name: str, result: ClassResult, note: str = "") -> tuple[str, str, str]:
        return name, two_places(result.score or 0), caught(result) + note

    apart = {"malformed": report.malformed, "results": report.results, "answers": report.answers}
    rows = [row(name, result) for name, result in report.classes.items() if result.mutants]
    return rows + [row(name, r, " (not in the score)") for name, r in apart.items() if r.mutants]


def survivors_line(hole: Hole) -> str:
    tools = ", ".join(tool or "answers" for tool in list(hole.tools)[:4])
    tools += f" and {len(hole.tools) - 4} more" * (len(hole.tools) > 4)
    human = f", {hole.left_to_human:,} left to a human" * bool(hole.left_to_human)
    return f"{hole.survivors:,} of {hole.mutants:,} survive{human}: {tools} ({hole.effect})"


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
    lines = [survivors_line(hole), f"At {example.event_id}:", *diff_lines(example)]
    lines += [f"Wrong because {example.why}", f"Fix: {hole.fix}", rule_text(hole)]
    return "\n".join(filter(None, [*lines, f"Reproduce it with --hole {hole.id}"]))
