"""The callback handler that records model calls. It does nothing outside a tracekit run."""

from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage, message_chunk_to_message
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook

from tracekit.errors import TracekitError
from tracekit.events.chat import AskedCall
from tracekit.harness.decisions import DECIDING
from tracekit.harness.model_calls import ModelCall, unsent_model_call
from tracekit.harness.runtime import BLOCKING, complete
from tracekit.harness.scope import Scope, find_scope
from tracekit.harness.signatures import DECORATED
from tracekit.importers.fields import usage_of
from tracekit.integrations import gating
from tracekit.integrations.chat import context_of, reply_of
from tracekit.integrations.langchain import graphs

_NOT_PARAMETERS = ("tools", "model", "model_name", "extra_headers", "_type")


class Listener(BaseCallbackHandler):
    raise_error = True
    run_inline = True

    def __init__(self) -> None:
        self._calls: dict[UUID, ModelCall] = {}

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **run: Any) -> None:
        is_node = any(tag.startswith("graph:step:") for tag in run.get("tags") or ())
        graphs.started(run_id, run.get("parent_run_id"), is_node=is_node)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **run: Any) -> None:
        graphs.ended(run_id, None)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **run: Any) -> None:
        graphs.ended(run_id, error)

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **run: Any
    ) -> None:
        scope, recorded = _scope(run.get("parent_run_id")), unsent_model_call()
        if scope is None or (recorded is not None and recorded not in self._calls.values()):
            return
        chat, given = context_of(messages[0]), run.get("invocation_params") or {}
        complete(gating.deny_unmade(scope, BLOCKING, chat))
        model = (run.get("metadata") or {}).get("ls_model_name") or given.get("model")
        parameters = {k: v for k, v in given.items() if v is not None and k not in _NOT_PARAMETERS}
        call = ModelCall(scope, model, chat, given.get("tools") or (), parameters)
        self._calls[run_id] = call.__enter__()

    def on_llm_new_token(self, token: Any, *, run_id: UUID, chunk: Any = None, **run: Any) -> None:
        if (call := self._calls.get(run_id)) is not None:
            call.stream(token if chunk is None else chunk.text)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **run: Any) -> None:
        if (call := self._calls.pop(run_id, None)) is not None:
            message = said(response)
            about = message.response_metadata
            call._end(
                "ok",
                reply_of(message),
                usage_of(getattr(message, "usage_metadata", None) or {}),
                model=about.get("model_name"),
                response_id=about.get("id"),
            )
            for bad in getattr(message, "invalid_tool_calls", ()):  # no `ToolNode` is given these
                asked = AskedCall(bad["id"], bad["name"] or "", bad["args"])
                complete(gating.deny(call._scope, BLOCKING, asked, gating.NO_OBJECT))

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **run: Any) -> None:
        if (call := self._calls.pop(run_id, None)) is not None:
            call.__exit__(type(error), error, None)

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, **run: Any) -> None:
        """Refuse a tool that is about to run past the gate of a guarded session."""
        scope, name = _scope(run.get("parent_run_id")), serialized.get("name")
        if scope is None or not scope.session.enforcing:
            return
        admitted = scope.unclaimed and scope.unclaimed.call_id
        # What a running tool does with other tools is its own work, unless a model asked for it.
        gated = scope.call is not None and run.get("tool_call_id") in (None, admitted)
        if not gated and all(signature.name != name for signature in list(DECORATED)):
            raise TracekitError(
                f"{name} would run ungated in a guarded session. Give its agent a "
                "TracekitMiddleware, or run it in that middleware's `tool_node`."
            )


def said(response: LLMResult) -> BaseMessage:
    generation: Any = response.generations[0][0]
    return message_chunk_to_message(generation.message)


def _scope(parent: UUID | None) -> Scope | None:
    if DECIDING.get():
        return None
    run = graphs.run_around(parent)
    if (active := graphs.ACTIVE.get()) is not None and (
        run is None or run.session is active.session
    ):
        return find_scope()
    return run.scope if run else None


LISTENER = Listener()
register_configure_hook(ContextVar("tracekit_listener", default=LISTENER), inheritable=True)
