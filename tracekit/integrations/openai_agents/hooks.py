"""Records a run's model calls and gates its answer, beside the user's own hooks."""

import dataclasses
import inspect
from typing import Any

from agents import (
    Agent,
    FunctionTool,
    ModelResponse,
    RunConfig,
    RunContextWrapper,
    RunHooks,
    Tool,
)
from agents.lifecycle import RunHooksBase
from agents.models import get_default_model
from agents.run import CallModelData, ModelInputData

from tracekit.errors import TracekitError
from tracekit.events.chat import message_text, without_blanks
from tracekit.events.encoding import as_text, snapshot
from tracekit.importers.fields import usage_of
from tracekit.integrations.billing import charges_of
from tracekit.integrations.chat import Message, context_of, hosted_results, reply_of, written_by
from tracekit.integrations.openai_agents.names import with_gated_names
from tracekit.integrations.openai_agents.runs import ACTIVE, AgentRun
from tracekit.integrations.openai_agents.tools import GatedTool, definition, meet_strays


def hooked(how: dict[str, Any]) -> dict[str, Any]:
    """A run's keywords, with our hooks around the user's."""
    run, config = ACTIVE.get(), how.get("run_config") or {}
    assert run is not None
    if isinstance(config, dict):
        config = RunConfig(**config)
    config = dataclasses.replace(config, call_model_input_filter=_Requests(run, config))
    return {**how, "run_config": config, "hooks": _Hooks(run, how.get("hooks") or RunHooks())}


class _Requests:
    """An input filter, as that runs in the task that sends the request, which `RunHooks` do not."""

    def __init__(self, run: AgentRun, config: RunConfig) -> None:
        self._run, self._config = run, config
        given = config.call_model_input_filter
        # A sub-agent inherits the configuration of its caller.
        self._users: Any = given._users if isinstance(given, _Requests) else given

    async def __call__(self, data: CallModelData[Any]) -> ModelInputData:
        if self._run.user_texts is None:
            given = context_of(data.model_data.input)
            self._run.user_texts = {message_text(m) for m in given if m["role"] == "user"}
        sent = data.model_data if self._users is None else self._users(data)
        sent = await sent if inspect.isawaitable(sent) else sent
        run, model = self._run, self._config.model or data.agent.model or get_default_model()
        name = model if isinstance(model, str) else getattr(model, "model", type(model).__name__)
        settings = data.agent.model_settings.resolve(self._config.model_settings)
        parameters = without_blanks({**snapshot(settings), "extra_headers": None})
        messages = [self._marked(m) for m in context_of(sent.input, sent.instructions)]
        tools = [definition(*named) for named in run.tools.items()]
        run.end_turn()
        run.model_call = run.door.model_call(name, messages, tools, parameters).begin()
        return sent

    def _marked(self, message: Message) -> Message:
        """What a filter or a handoff adds in the user's role after the start, no person typed."""
        is_typed = message_text(message) in (self._run.user_texts or ())
        [message] = [message] if is_typed else written_by("agent", [message])
        return with_gated_names(self._run.door, message)


class _Hooks(RunHooks[Any]):
    def __init__(self, run: AgentRun, users: RunHooks[Any]) -> None:
        self._run, self._users = run, users
        for name in vars(RunHooksBase).keys() - vars(_Hooks).keys():
            if name.startswith("on_"):
                setattr(self, name, getattr(users, name))

    async def on_llm_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse
    ) -> None:
        run = self._run
        if run.model_call is not None:
            usage, output = snapshot(response.usage), snapshot(response.output)
            reply = reply_of(output)
            run.model_call.end(
                "ok",
                reply and with_gated_names(run.door, reply),
                usage_of(usage),
                response_id=response.response_id,
                charges=charges_of({"usage": usage, "output": output}),
                results=hosted_results(output),
            )
        await meet_strays(run, context, agent, response)
        await self._users.on_llm_end(context, agent, response)

    async def on_tool_start(
        self, context: RunContextWrapper[Any], agent: Agent[Any], tool: Tool
    ) -> None:
        gated = isinstance(tool, FunctionTool) and isinstance(tool.on_invoke_tool, GatedTool)
        if self._run.door.enforcing and not gated:
            raise TracekitError(
                f"{tool.name} would run ungated in a guarded session. Offer it as a function tool."
            )
        await self._users.on_tool_start(context, agent, tool)

    async def on_agent_end(self, context: Any, agent: Agent[Any], output: Any) -> None:
        run = self._run
        # An agent that a guardrail runs answers nobody.
        if output is not None and (run.outer is None or run.inside is not None):
            await run.door.aanswer(as_text(output))
        await self._users.on_agent_end(context, agent, output)
