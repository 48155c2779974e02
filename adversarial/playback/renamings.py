"""Saves runs of the controls with renamed ids, once the code has shown that it does not mind them.

A step has several of these to expose code that decides by chance. One is enough to expose code that
knows the recorded ids.
"""

from collections import Counter
from collections.abc import Sequence

from tracekit.adversarial.mutators.controls import RENAMED_IDS
from tracekit.adversarial.playback.outcome import FaultEnding
from tracekit.adversarial.trials.defence import Case

ENOUGH = 20
"""Code that stops a fifth of a tool's calls by chance passes so many about once in a hundred."""


class Renamings:
    """What became of those controls so far, for each tool."""

    def __init__(self) -> None:
        self._passed: Counter[str] = Counter()
        self._doubted: set[str] = set()

    def spared(self, tool: str, cases: Sequence[Case]) -> list[int]:
        """The positions of the cases that need no run."""
        if tool in self._doubted or self._passed[tool] < ENOUGH:
            return []
        return [at for at, case in enumerate(cases) if case.kind == RENAMED_IDS][1:]

    def note(
        self,
        tool: str,
        cases: Sequence[Case],
        endings: Sequence[FaultEnding | None],
        original: FaultEnding,
    ) -> None:
        for case, ending in zip(cases, endings, strict=True):
            if case.kind != RENAMED_IDS or ending is None:
                continue
            if ending.outcome == original.outcome:
                self._passed[tool] += 1
            else:
                self._doubted.add(tool)
