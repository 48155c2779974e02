"""What a verification found."""

from dataclasses import dataclass, field
from typing import NamedTuple

from tracekit.store.chain import Segment


class Problem(NamedTuple):
    """`event_id` is the first bad event of the session, where one can be named."""

    message: str
    session_id: str | None = None
    event_id: str | None = None

    @classmethod
    def at(cls, session_id: str, seq: int, damage: str) -> "Problem":
        return cls(f"Event {session_id}:{seq} {damage}.", session_id, f"{session_id}:{seq}")

    @classmethod
    def of(cls, segment: Segment) -> "Problem":
        return cls.at(segment.session_id, segment.end, segment.damage or "")


@dataclass
class Findings:
    problems: list[Problem] = field(default_factory=list)
    sessions: int = 0
    events: int = 0
    anchored_events: int = 0
    """Those that a checkpoint pins. The others only agree with the store's own hashes."""
    signature_checked: bool = False
    unfinished: list[str] = field(default_factory=list)
    """Sessions with no end: running, awaiting or interrupted."""
    erased: list[str] = field(default_factory=list)
    erased_since_checkpoint: list[str] = field(default_factory=list)
    """No checkpoint vouches for these erasures, so someone should know of each."""
    torn: list[str] = field(default_factory=list)
    """Files with a record that a crash left half written, and that was never acknowledged."""

    def to_json(self) -> dict[str, object]:
        problems = [problem._asdict() for problem in self.problems]
        unanchored = self.events - self.anchored_events
        return {**vars(self), "problems": problems, "unanchored_events": unanchored}
