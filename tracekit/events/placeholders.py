"""What stands in a stored event for a value that was redacted."""

import re
from collections.abc import Mapping
from typing import Any

PLACEHOLDER = re.compile(r"\[redacted:[0-9a-f]{16}\]")
"""Within one session, equal values have equal placeholders."""


def holds_placeholder(value: Any) -> bool:
    """Whether a value was redacted, in whole or in any part."""
    if isinstance(value, str):
        return PLACEHOLDER.search(value) is not None
    if isinstance(value, Mapping):
        return any(map(holds_placeholder, [*value, *value.values()]))
    return isinstance(value, list | tuple) and any(map(holds_placeholder, value))
