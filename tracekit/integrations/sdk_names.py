"""The private names of other libraries that tracekit needs, checked before anything runs."""

import pkgutil
from importlib import metadata
from typing import Any

from tracekit.errors import TracekitError

TESTED = {"openai": "3.76", "anthropic": "2.25", "openai-agents": "0.28"}
"""For each distribution, a version that has all these names."""


def private_name(distribution: str, name: str) -> Any:
    """The object at `module:attribute.attribute`. A release that lacks it is refused."""
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        raise unsupported(distribution, name.replace(":", ".")) from None


def unsupported(distribution: str, name: str) -> TracekitError:
    return TracekitError(
        f"tracekit cannot work with {distribution} {metadata.version(distribution)}, which has no "
        f"{name}. Upgrade tracekit, or pip install '{distribution}=={TESTED[distribution]}.*'."
    )
