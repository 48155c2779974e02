"""What the parent sends to the child process."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tracekit.adversarial.playback.run import Run, Surroundings


class Setup(NamedTuple):
    agent: str
    """`FILE:FUNCTION`, as seen from the copy of the working folder."""
    folder: Path
    """The one folder that the process may write in."""
    debug: bool

    @property
    def scratch(self) -> Path:
        """The part of it that a run may write in, and that is put back after each."""
        return self.folder / "scratch"


class Job(NamedTuple):
    make_run: Callable[[Surroundings], Run]
    timeout_s: float | None
