"""A store for sessions that are no part of any audit trail."""

import os

from tracekit.store.store import Store


class ScratchStore(Store):
    """It is never sealed and ignores the settings that lead to the user's journal or archive."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        super().__init__(path, journal="", archive="")

    @property
    def can_seal(self) -> bool:
        return False
