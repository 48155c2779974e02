"""Finds what other packages add to tracekit through entry points."""

import functools
from typing import Any

from tracekit.errors import TracekitError


@functools.cache
def entry_points(group: str) -> dict[str, Any]:
    """The objects that installed packages register in a group, by name and in name order.

    One that fails to load, or a name that two packages use, is an error: leaving it out would
    change a result in silence.
    """
    from importlib import metadata

    loaded: dict[str, Any] = {}
    for entry in sorted(metadata.entry_points(group=group), key=lambda entry: entry.name):
        package = entry.dist.name if entry.dist else entry.module
        place = f'The entry point "{entry.name}" that {package} adds to {group}'
        if entry.name in loaded:
            raise TracekitError(f"{place} has the name of another package's. Uninstall one.")
        try:
            loaded[entry.name] = entry.load()
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise TracekitError(f"{place} cannot be loaded ({cause}).") from error
    return loaded
