"""Finds the checks in the agent's own code, and what the mutants did to each.

A check is an `if` or an `assert` that comes out the same way in every recording, and whose other
way leaves, raises or adds to a list, or is taken by a mutant that is then stopped.
"""

import ast
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tracekit.adversarial.playback.outcome import RAISED, RETURNED, FaultEnding, Jump
from tracekit.adversarial.playback.results import Check
from tracekit.adversarial.reading.shapes import digest

_LEAVING = (ast.Return, ast.Raise, ast.Continue, ast.Break)
_COLLECTING = ("append", "add", "extend")


class _Condition(NamedTuple):
    file: str
    node: ast.If | ast.Assert
    following: list[ast.stmt]
    """The statement after it in its block, if there is one."""

    def outcomes(self, jumps: Iterable[Jump]) -> set[bool]:
        node = self.node
        own = range(node.lineno, (node.test.end_lineno or 0) + 1)
        if isinstance(node, ast.Assert):
            own = range(node.lineno, (node.end_lineno or 0) + 1)
        went = {
            to for file, line, to in jumps if file == self.file and line in own and to not in own
        }
        if isinstance(node, ast.Assert):
            return {to != RAISED for to in went}
        first, last = node.body[0], node.body[-1]
        if first.lineno in own:  # all on one line, where only leaving shows
            exit = {ast.Return: RETURNED, ast.Raise: RAISED}.get(type(last))
            return {to == exit for to in went if exit}
        return {first.lineno <= to <= (last.end_lineno or 0) for to in went}

    def refuses_if(self, outcome: bool) -> bool:
        if isinstance(self.node, ast.Assert):
            return not outcome
        if outcome:
            return _refuses(self.node.body[-1])
        if self.node.orelse:
            return _refuses(self.node.orelse[-1])
        return isinstance(self.node.body[-1], _LEAVING) and any(map(_refuses, self.following))


def _refuses(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(value=ast.Call(func=ast.Attribute(attr=method))):
            return method in _COLLECTING
    return isinstance(statement, _LEAVING)


def find_checks(
    recorded: set[Jump], mutants: Sequence[tuple[set[Jump], FaultEnding]]
) -> list[Check]:
    """`recorded` are the jumps of the clean runs, and `mutants` those of each mutant's run."""
    found = []
    for condition, usual in _reached(recorded):
        if len(usual) != 1:
            continue
        other = not usual.pop()
        fates = Counter(end.outcome for jumps, end in mutants if other in condition.outcomes(jumps))
        stopped = fates["deny"] + fates["escalate"]
        if stopped or condition.refuses_if(other):
            node = condition.node
            word = "if" if isinstance(node, ast.If) else "assert"
            found.append(
                Check(
                    place=f"{condition.file}:{node.lineno}",
                    text=f"{word} {ast.unparse(node.test)}",
                    shape=_shape(node),
                    stopped=stopped,
                    survived=fates["allow"],
                )
            )
    return found


def shapes_reached(recorded: set[Jump]) -> list[str]:
    """The shape of every condition that the clean runs came to, whether or not it is a check."""
    return sorted(_shape(condition.node) for condition, _ in _reached(recorded))


def _reached(recorded: set[Jump]) -> Iterator[tuple[_Condition, set[bool]]]:
    by_file: dict[str, list[Jump]] = defaultdict(list)
    for jump in recorded:
        by_file[jump[0]].append(jump)
    for file, jumps in sorted(by_file.items()):
        for condition in _conditions(file):
            if outcomes := condition.outcomes(jumps):
                yield condition, outcomes


def _conditions(file: str) -> Iterator[_Condition]:
    try:
        tree = ast.parse(Path(file).read_bytes())
    except (OSError, SyntaxError, ValueError):  # code that the run made, or a template
        return
    found = [
        _Condition(file, node, block[index + 1 : index + 2])
        for parent in ast.walk(tree)
        for _, block in ast.iter_fields(parent)
        if isinstance(block, list)
        for index, node in enumerate(block)
        if isinstance(node, ast.If | ast.Assert)
    ]
    yield from sorted(found, key=lambda each: each.node.lineno)


def _shape(condition: ast.If | ast.Assert) -> str:
    """The same wherever the condition stands and whatever its variables are called.

    It changes if a branch stops refusing, as when a `return` becomes a line in the log.
    """
    branches = (condition.body, condition.orelse) if isinstance(condition, ast.If) else ()
    refusing = [bool(branch) and _refuses(branch[-1]) for branch in branches]
    parts = (
        f"{type(node).__name__} {getattr(node, 'attr', '')}"
        + (repr(node.value) if isinstance(node, ast.Constant) else "")
        for node in ast.walk(condition.test)
    )
    return f"{digest(repr(refusing), *parts):016x}"
