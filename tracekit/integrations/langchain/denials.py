"""Takes the denial of an answer or a model call past the middleware that catches errors.

Retry and fallback middleware would turn it into the agent's answer, and its reason can quote what
was withheld. They let LangGraph's own signals by, so the denial travels as one of those too.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from langgraph.errors import GraphBubbleUp

from tracekit.errors import Denied, LimitReached


class DeniedInGraph(Denied, GraphBubbleUp):
    pass


class LimitReachedInGraph(LimitReached, DeniedInGraph):
    pass


@contextmanager
def denial_ends_run() -> Iterator[None]:
    try:
        yield
    except Denied as denied:
        kind = LimitReachedInGraph if isinstance(denied, LimitReached) else DeniedInGraph
        signal = kind(denied.reason, denied.event_id, denied.rule)
        vars(signal).update(vars(denied))
        raise signal from None
