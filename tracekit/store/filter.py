"""Which sessions a command is about."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from tracekit.errors import TracekitError
from tracekit.events.encoding import clean_text
from tracekit.events.trace import Trace

STATUSES = ("created", "running", "awaiting", "completed", "failed", "cancelled", "interrupted")

_AGE = re.compile(r"(\d+(?:\.\d+)?) ?([smhdwy])")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "y": 365 * 86400}


def is_age(text: str) -> bool:
    return _AGE.fullmatch(text.strip()) is not None


def parse_time(text: str, what: str) -> datetime:
    """An ISO date or time, in UTC unless it says otherwise, or an age such as `7d`."""
    try:
        if age := _AGE.fullmatch(text.strip()):
            return datetime.now(UTC) - timedelta(seconds=float(age[1]) * _SECONDS[age[2]])
        time = datetime.fromisoformat(text.strip())
    except (ValueError, OverflowError):
        raise TracekitError(
            f"{what}: {text!r} is not a time. Give an ISO date or time such as 2026-03-31 or "
            "2026-03-31T14:00, or an age such as 90m, 12h, 7d or 2w."
        ) from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


class Filter(NamedTuple):
    """Sessions that meet every condition given. `where` is SQL about the `sessions` view."""

    name: str | None = None
    since: str | None = None
    until: str | None = None
    status: str | None = None
    where: str | None = None

    def __bool__(self) -> bool:
        return any(value is not None for value in self)

    def condition(self) -> tuple[str, list[Any]]:
        """The filter as a SQL condition on `sessions`, and its parameters."""
        if self.status is not None and self.status not in STATUSES:
            raise TracekitError(f"{self.status!r} is no status. Use one of {', '.join(STATUSES)}.")
        tests = {
            "name = ?": self.name and clean_text(self.name),
            "status = ?": self.status,
            "started_at >= ?": None if self.since is None else parse_time(self.since, "--since"),
            "started_at < ?": None if self.until is None else parse_time(self.until, "--until"),
        }
        given = {test: value for test, value in tests.items() if value is not None}
        own = f"({self.where}\n)" if self.where else "true"
        return " AND ".join([*given, own]), list(given.values())

    def select(self, traces: Iterable[Trace]) -> Iterator[Trace]:
        """Those that pass, of traces that are in no store."""
        if not self:
            return iter(traces)
        from tracekit.store.sql import select_traces

        return select_traces(traces, *self.condition())
