"""The private names and the hooks of other libraries that tracekit needs, checked at the start."""

import pkgutil
from collections.abc import Collection
from importlib import metadata
from typing import Any

from tracekit.errors import TracekitError

TESTED = {
    "openai": "3.76",
    "anthropic": "2.25",
    "openai-agents": "0.28",
    "langchain": "1.7",
    "pydantic-ai-slim": "2.82",
}
"""For each distribution, a version that has all these names."""


def private_name(distribution: str, name: str) -> Any:
    """The object at `module:attribute.attribute`. A release that lacks it is refused."""
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        raise unsupported(distribution, name.replace(":", ".")) from None


def check_hooks(distribution: str, subclass: type, *, own: Collection[str] = ()) -> None:
    """Refuse a release that would never call one of a subclass's methods, and so skip the gate.

    `own` names the public methods that override nothing.
    """
    [base] = subclass.__bases__
    for name in vars(subclass):
        if not (name.startswith("_") or name in own or hasattr(base, name)):
            raise unsupported(distribution, f"{base.__name__}.{name}")


def unsupported(distribution: str, name: str) -> TracekitError:
    return TracekitError(
        f"tracekit cannot work with {distribution} {metadata.version(distribution)}, which has no "
        f"{name}. Upgrade tracekit, or pip install '{distribution}=={TESTED[distribution]}.*'."
    )
