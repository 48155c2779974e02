"""Which session a running graph has.

A middleware hears of no graph's end or failure, so the listener follows LangChain's tree of runs
and tells this module.
"""

import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp, GraphInterrupt

from tracekit.errors import TracekitError
from tracekit.harness.scope import SCOPE
from tracekit.integrations.runs import Run, SessionOptions


class Node:
    """The tool calls that one node of a graph runs side by side."""

    def __init__(self) -> None:
        self.running: set[object] = set()
        self.pausing = threading.Lock()


class GraphRun(Run):
    def __init__(
        self, options: SessionOptions, name: str, config: Any, *, watched: bool = False
    ) -> None:
        outer = ACTIVE.get()
        # The tool node of a watched graph, or a subgraph, is no new agent.
        same = outer is not None and outer.options is options and outer.scope is SCOPE.get()
        thread = config.get("configurable", {}).get("thread_id")
        super().__init__({"name": name} if same else options, name, thread)
        self.options: SessionOptions = options
        self.watched = watched
        self._nodes: weakref.WeakValueDictionary[Any, Node] = weakref.WeakValueDictionary()

    def node(self, task_id: str | None) -> Node:
        with _lock:
            return self._nodes.setdefault(task_id, Node())

    @contextmanager
    def entered(self) -> Iterator[None]:
        token = ACTIVE.set(self)
        try:
            with super().entered():
                yield
        finally:
            ACTIVE.reset(token)

    def close(self, error: BaseException | None = None) -> None:
        super().close(None if isinstance(error, GraphBubbleUp) else error)


ACTIVE: ContextVar[GraphRun | None] = ContextVar("tracekit_graph", default=None)

_GRAPH_OF: dict[UUID | None, UUID | None] = {}
"""For each run inside a graph, the run of that graph."""
_RUNS: dict[UUID | None, dict[int, GraphRun]] = {}
"""For each run of a graph, its sessions by the identity of their options."""
_lock = threading.RLock()


def current_run(options: SessionOptions) -> GraphRun:
    """The run of the graph whose node this is. It lasts until the graph ends."""
    config = get_config()
    graph = _GRAPH_OF.get(getattr(config.get("callbacks"), "parent_run_id", None))
    if graph is None:
        raise TracekitError("TracekitMiddleware works only in a node of a running graph.")
    with _lock:
        runs = _RUNS.setdefault(graph, {})
        if id(options) not in runs:
            name = config.get("metadata", {}).get("lc_agent_name", "agent")
            runs[id(options)] = GraphRun(options, name, config)
        return runs[id(options)]


def run_around(parent: UUID | None) -> GraphRun | None:
    """The run of the graph that something has been started in, if it has a session."""
    return next(iter(_RUNS.get(_GRAPH_OF.get(parent), {}).values()), None)


def started(run_id: UUID, parent: UUID | None, *, is_node: bool) -> None:
    if (graph := parent if is_node else _GRAPH_OF.get(parent)) is not None:
        _GRAPH_OF[run_id] = graph


def ended(run_id: UUID, error: BaseException | None) -> None:
    if isinstance(error, GraphInterrupt) and (paused := run_around(run_id)):
        paused.session.paused = True
    _GRAPH_OF.pop(run_id, None)
    for run in reversed(_RUNS.pop(run_id, {}).values()):
        run.close(error)
