"""Which session a running graph has.

A middleware hears of no graph's start, end or failure, so the listener follows LangChain's tree of
runs and tells this module.
"""

import asyncio
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langgraph.config import get_config
from langgraph.constants import START
from langgraph.errors import GraphBubbleUp, GraphInterrupt

from tracekit.errors import Blocked, TracekitError
from tracekit.harness.door import Door, SessionOptions, current, open_run
from tracekit.integrations.langchain.authors import UserMessages
from tracekit.integrations.langchain.denials import denial_ends_run


class NodeCalls:
    """The tool calls that one node of a graph runs side by side."""

    def __init__(self) -> None:
        self.running: set[object] = set()
        self.pausing = threading.Lock()


class GraphRun:
    def __init__(
        self, options: SessionOptions, name: str, config: Any, *, watched: bool = False
    ) -> None:
        outer = ACTIVE.get()
        # The tool node of a watched graph, or a subgraph, is no new agent.
        if outer is not None and (outer.options is not options or outer.door != current()):
            outer = None
        thread = config.get("configurable", {}).get("thread_id")
        self.door: Door = open_run({"name": name} if outer else options, name, thread)
        self.options: SessionOptions = options
        self.watched = watched
        self.outer: GraphRun | None = outer
        self.user_messages: UserMessages = outer.user_messages if outer else UserMessages()
        self.output_tools: set[str] = outer.output_tools if outer else set()
        """The tools whose calls only carry a structured answer."""
        self.answered: set[str] = outer.answered if outer else set()
        """The texts of the answers that have passed the gate since the last model call began."""
        self.has_structured_answer = False
        self._nodes: weakref.WeakValueDictionary[Any, NodeCalls] = weakref.WeakValueDictionary()

    def node(self, task_id: str | None) -> NodeCalls:
        with _lock:
            return self._nodes.setdefault(task_id, NodeCalls())

    @contextmanager
    def entered(self) -> Iterator[None]:
        token = ACTIVE.set(self)
        try:
            with self.door.entered():
                yield
        finally:
            ACTIVE.reset(token)

    def answer(self, text: str) -> None:
        """Pass what the caller will get through the gate, unless it has passed already."""
        if text and text not in self.answered:
            with denial_ends_run():
                self.door.answer(text)
            self.answered.add(text)

    async def aanswer(self, text: str) -> None:
        if text and text not in self.answered:
            with denial_ends_run():
                await self.door.aanswer(text)
            self.answered.add(text)

    def close(self, error: BaseException | None = None) -> None:
        is_signal = isinstance(error, GraphBubbleUp) and not isinstance(error, Blocked)
        self.door.close(None if is_signal else error)


ACTIVE: ContextVar[GraphRun | None] = ContextVar("tracekit_graph", default=None)

_GRAPH_OF: dict[UUID | None, UUID | None] = {}
"""For each run inside a graph, the run of that graph."""
_INPUTS: dict[UUID | None, Any] = {}
"""What each run that is under way was given. That it is a graph shows only at its first node."""
_RUNS: dict[UUID | None, dict[int, GraphRun]] = {}
"""For each run of a graph, its sessions by the identity of their options."""
_OPENING: dict[UUID | None, threading.Lock] = {}
"""A lock for each graph, so that none waits for the disk on behalf of another."""
_lock = threading.Lock()


def current_run(options: SessionOptions) -> GraphRun:
    """The run of the graph whose node this is. It lasts until the graph ends."""
    graph, config = _current_graph(), get_config()
    with _OPENING.setdefault(graph, threading.Lock()):
        runs = _RUNS.setdefault(graph, {})
        if id(options) not in runs:
            name = config.get("metadata", {}).get("lc_agent_name", "agent")
            run = runs[id(options)] = GraphRun(options, name, config)
            if run.outer is None:
                run.user_messages.add_input(_INPUTS.get(graph))
        return runs[id(options)]


async def acurrent_run(options: SessionOptions) -> GraphRun:
    """Opening a session reads and syncs files, which is kept off the event loop."""
    run = _RUNS.get(_current_graph(), {}).get(id(options))
    if run is not None:
        return run
    opening = asyncio.ensure_future(asyncio.to_thread(current_run, options))
    try:
        return await asyncio.shield(opening)
    except asyncio.CancelledError:
        await asyncio.wait([opening])  # or the graph would end first, and the session stay open
        raise


def in_graph() -> bool:
    try:
        return bool(_current_graph())
    except (RuntimeError, TracekitError):  # the first is LangGraph's, outside any runnable
        return False


def _current_graph() -> UUID:
    graph = _GRAPH_OF.get(getattr(get_config().get("callbacks"), "parent_run_id", None))
    if graph is None:
        raise TracekitError("TracekitMiddleware works only in a node of a running graph.")
    return graph


def run_around(parent: UUID | None) -> GraphRun | None:
    """The run of the graph that something has been started in, if it has a session."""
    return next(iter(_RUNS.get(_GRAPH_OF.get(parent), {}).values()), None)


def started(run_id: UUID, parent: UUID | None, inputs: Any, *, node: str | None) -> None:
    """`node` is the run's name if it is a node of a graph."""
    _INPUTS[run_id] = inputs
    if (graph := _GRAPH_OF.get(parent) if node is None else parent) is not None:
        _GRAPH_OF[run_id] = graph
    run = ACTIVE.get()
    if node not in (None, START) and run and run.watched and not run.user_messages.has_state:
        run.user_messages.add_state(inputs)


def ended(run_id: UUID, error: BaseException | None) -> None:
    if isinstance(error, GraphInterrupt) and (paused := run_around(run_id)):
        paused.door.pause()
    _GRAPH_OF.pop(run_id, None)
    _INPUTS.pop(run_id, None)
    _OPENING.pop(run_id, None)
    for run in reversed(_RUNS.pop(run_id, {}).values()):
        run.close(error)
