"""What the dashboard was started with."""

from typing import NamedTuple

from tracekit.store import Store


class DashboardOptions(NamedTuple):
    store: Store
    guards: str | None
    """As given to --guards."""
    loopback: bool
    sign_in: bool

    @property
    def read_only(self) -> bool:
        return not (self.loopback or self.sign_in)
