"""The callback handler that records model calls. It does nothing outside a tracekit run."""

from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage, message_chunk_to_message
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook

from tracekit.errors import TracekitError
from tracekit.harness.door import (
    Charge,
    Door,
    ModelCall,
    here,
    is_deciding,
    is_decorated,
    unsent_model_call,
)
from tracekit.importers.fields import usage_of
from tracekit.integrations import gating
from tracekit.integrations.billing import charges_of
from tracekit.integrations.chat import Message, context_of, reply_of, with_output_calls, written_by
from tracekit.integrations.langchain import graphs
from tracekit.integrations.langchain.calls import RUNNING_CALL_ID
from tracekit.integrations.langchain.denials import denial_ends_run

_NOT_PARAMETERS = ("tools", "model", "model_name", "extra_headers", "_type")
_NO_OBJECT = "The arguments are not a JSON object."


class Listener(BaseCallbackHandler):
    raise_error = True
    run_inline = True

    def __init__(self) -> None:
        self._calls: dict[UUID, ModelCall] = {}
        self._graphs: dict[UUID, graphs.GraphRun] = {}

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **run: Any) -> None:
        is_node = any(tag.startswith("graph:step:") for tag in run.get("tags") or ())
        node = str(run.get("name")) if is_node else None
        graphs.started(run_id, run.get("parent_run_id"), inputs, node=node)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **run: Any) -> None:
        graphs.ended(run_id, None)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **run: Any) -> None:
        graphs.ended(run_id, error)

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **run: Any
    ) -> None:
        graph, door = _place(run.get("parent_run_id"))
        recorded = unsent_model_call()
        if graph is None or door is None or (recorded and recorded not in self._calls.values()):
            return
        for text in graph.user_messages.take_unsent(messages[0]):
            graph.door.message(text)
        chat, given = _chat(graph, messages[0]), run.get("invocation_params") or {}
        gating.refuse_failed_calls(door, chat)
        model = (run.get("metadata") or {}).get("ls_model_name") or given.get("model")
        parameters = {k: v for k, v in given.items() if v is not None and k not in _NOT_PARAMETERS}
        call = door.model_call(model, chat, given.get("tools") or (), parameters)
        with denial_ends_run():
            self._calls[run_id] = call.begin()
        self._graphs[run_id] = graph

    def on_llm_new_token(self, token: Any, *, run_id: UUID, chunk: Any = None, **run: Any) -> None:
        if (call := self._calls.get(run_id)) is not None:
            call.stream(token if chunk is None else chunk.text)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **run: Any) -> None:
        if (call := self._calls.pop(run_id, None)) is None:
            return
        message, graph = said(response), self._graphs.pop(run_id)
        about, reply = message.response_metadata, reply_of(message)
        call.end(
            "ok",
            reply and with_output_calls(reply, graph.output_tools),
            usage_of(getattr(message, "usage_metadata", None) or {}),
            model=about.get("model_name"),
            response_id=about.get("id"),
            charges=_charges(message),
        )
        for bad in getattr(message, "invalid_tool_calls", ()):  # no `ToolNode` is given these
            Door.of(call).refuse(bad["name"] or "", bad["args"], bad["id"], _NO_OBJECT)

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **run: Any) -> None:
        self._graphs.pop(run_id, None)
        if (call := self._calls.pop(run_id, None)) is not None:
            call.__exit__(type(error), error, None)

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, **run: Any) -> None:
        """Refuse a tool that is about to run past the gate of a guarded session."""
        (_, door), name = _place(run.get("parent_run_id")), serialized.get("name")
        if door is None or not door.enforcing:
            return
        # What a running tool does with other tools is its own work, unless a model asked for it.
        running = door.running_call
        gated = running is not None and run.get("tool_call_id") in (None, RUNNING_CALL_ID.get())
        if not gated and not is_decorated(name):
            raise TracekitError(
                f"{name} would run ungated in a guarded session. Give its agent a "
                "TracekitMiddleware, or run it in that middleware's `tool_node`."
            )


def said(response: LLMResult) -> BaseMessage:
    generation: Any = response.generations[0][0]
    return message_chunk_to_message(generation.message)


def _chat(graph: graphs.GraphRun, messages: list[BaseMessage]) -> list[Message]:
    chat: list[Message] = []
    for message, author in zip(messages, graph.user_messages.authors(messages), strict=True):
        converted = [with_output_calls(each, graph.output_tools) for each in context_of([message])]
        chat += converted if author is None else written_by(author, converted)
    return chat


def _charges(message: BaseMessage) -> list[Charge]:
    """The provider's own usage, where LangChain passes it on, has all that is billed."""
    about = message.response_metadata
    return charges_of({**about, "usage": about.get("usage") or about.get("token_usage")})


def _place(parent: UUID | None) -> tuple[graphs.GraphRun | None, Door | None]:
    """The graph's run in which something has been started, and where it is to be recorded."""
    if is_deciding():
        return None, None
    run, active = graphs.run_around(parent), graphs.ACTIVE.get()
    if active is not None and (run is None or run.door.id == active.door.id):
        return run or active, here()
    return run, run.door if run else None


LISTENER = Listener()
register_configure_hook(ContextVar("tracekit_listener", default=LISTENER), inheritable=True)
