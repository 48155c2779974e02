"""Says how to install what an integration needs."""

from importlib.util import find_spec

from tracekit.errors import TracekitError


class MissingExtra(TracekitError, ImportError):
    """An optional dependency is not installed."""

    def __init__(self, extra: str) -> None:
        super().__init__(f"This needs an optional package: pip install 'agent-tracekit[{extra}]'")


def require(module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise MissingExtra(extra)
