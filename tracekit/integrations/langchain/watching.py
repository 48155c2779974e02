"""Gives a hand-built graph a session, and passes its model's answers through the gate."""

from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, closing, contextmanager
from typing import Any, TypeVar
from uuid import UUID

from langchain_core.outputs import LLMResult
from langgraph.callbacks import GraphCallbackHandler
from langgraph.constants import TAG_NOSTREAM
from langgraph.pregel import Pregel

from tracekit.events.chat import asked_calls, message_text
from tracekit.harness.door import SessionOptions, current
from tracekit.integrations.chat import reply_of
from tracekit.integrations.langchain.graphs import ACTIVE, GraphRun
from tracekit.integrations.langchain.listener import LISTENER, said

G = TypeVar("G", bound=Pregel[Any, Any, Any, Any])

_END = object()


def watched(graph: G, options: SessionOptions) -> G:
    """A copy of a graph whose every run has a session. All ways to run it end in these methods."""

    @contextmanager
    def running(graph: Any, input: Any, config: Any) -> Iterator[GraphRun]:
        given = (graph.config or {}, config or {})
        configurable = {k: v for part in given for k, v in part.get("configurable", {}).items()}
        run = GraphRun(options, graph.name, {"configurable": configurable}, watched=True)
        if run.outer is None:
            run.user_messages.add_input(input)
        try:
            yield run
        except BaseException as error:
            run.close(error)
            raise
        run.close()

    class Watched(type(graph)):  # type: ignore[misc]
        # The session is entered for each step alone, so that it never leaks to the caller.

        def stream(self, input: Any, config: Any = None, **how: Any) -> Iterator[Any]:
            with (
                running(self, input, config) as run,
                closing(super().stream(input, config, **how)) as steps,
            ):
                while True:
                    with run.entered():
                        step = next(steps, _END)
                    if step is _END:
                        return
                    yield step

        async def astream(self, input: Any, config: Any = None, **how: Any) -> AsyncIterator[Any]:
            with running(self, input, config) as run:
                async with aclosing(super().astream(input, config, **how)) as steps:
                    while True:
                        with run.entered():
                            step = await anext(steps, _END)
                        if step is _END:
                            return
                        yield step

    copy = graph.with_config(callbacks=[_WATCHER])
    copy.__class__ = Watched
    return copy


class _Watcher(GraphCallbackHandler):
    """Not inline, so that in async code a slow guard runs on a thread."""

    raise_error = True

    def on_interrupt(self, event: Any) -> None:
        if (run := ACTIVE.get()) is not None:
            run.door.pause()

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **about: Any) -> None:
        run = ACTIVE.get()
        if run is None or not run.watched or current() != run.door:
            return
        LISTENER.on_llm_end(response, run_id=run_id)  # the reply goes on record before the answer
        reply = reply_of(said(response)) or {}
        text, hidden = message_text(reply), TAG_NOSTREAM in (about.get("tags") or ())
        if not hidden and not asked_calls(reply):
            run.answered.clear()
            run.answer(text)


_WATCHER = _Watcher()
