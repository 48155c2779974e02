"""Results of tau-bench and tau2-bench, in which a simulated user talks to the agent."""

from collections.abc import Iterator

from tracekit.events.trace import Trace
from tracekit.importers.conversation import Conversation
from tracekit.importers.fields import digest, object_at, objects_at, text_at, time_at, usage_of
from tracekit.importers.formats.chat import tell
from tracekit.importers.messages import FAILED, chat_messages, tool_call
from tracekit.importers.source import Format, Json, Source, whole

_ORDINARY_ENDS = (None, "user_stop", "agent_stop")


def _build_run(records: list[Json], source: Source) -> Iterator[Trace]:
    [run] = records
    metadata = {key: run.get(key) for key in ("task_id", "trial", "reward")}
    conversation = Conversation(f"tau-{digest(run)}", source.stem, source, metadata=metadata)
    tell(conversation, objects_at(run, "traj"), source)
    error = text_at(object_at(run, "info"), "error")
    yield conversation.end("failed" if error else "completed", error)


def _split_simulations(results: Json, source: Source) -> Iterator[tuple[None, Json]]:
    for simulation in objects_at(results, "simulations") if "simulations" in results else [results]:
        yield None, {"info": results.get("info"), **simulation}


def _build_simulation(records: list[Json], source: Source) -> Iterator[Trace]:
    [simulation] = records
    environment = object_at(simulation, "info", "environment_info")
    model = text_at(object_at(simulation, "info", "agent_info"), "llm")
    metadata = {key: simulation.get(key) for key in ("task_id", "trial")}
    conversation = Conversation(
        text_at(simulation, "id") or f"tau2-{digest(simulation)}",
        text_at(environment, "domain_name") or source.stem,
        source,
        time_us=time_at(simulation, "start_time"),
        metadata={**metadata, "reward": object_at(simulation, "reward_info").get("reward")},
    )
    conversation.offer(_tools(environment))
    # The file leaves the system prompt out, but has the policy that is the body of it.
    if policy := text_at(simulation, "policy") or text_at(environment, "policy"):
        conversation.say({"role": "system", "content": policy})
    for index, turn in enumerate(objects_at(simulation, "messages")):
        for message in objects_at(turn, "tool_messages") or [turn]:
            _record(conversation, message, model, opening=index == 0)
    conversation.at(time_at(simulation, "end_time"))
    reason = text_at(simulation, "termination_reason")
    yield conversation.end() if reason in _ORDINARY_ENDS else conversation.end("failed", reason)


def _tools(environment: Json) -> Iterator[Json]:
    for name, tool in object_at(environment, "tool_defs").items():
        yield {"name": name, "description": tool.get("doc"), "parameters": tool.get("params")}


def _record(conversation: Conversation, turn: Json, model: str | None, *, opening: bool) -> None:
    [message] = chat_messages({"role": turn.get("role"), "content": turn.get("content")})
    role, time_us = message["role"], time_at(turn, "timestamp")
    calls = objects_at(turn, "tool_calls")
    if role == "assistant" and not (opening and not calls and not turn.get("usage")):
        if calls:
            message["tool_calls"] = [
                tool_call(c.get("id"), c["name"], c["arguments"]) for c in calls
            ]
        if turn.get("reasoning"):
            message["reasoning"] = turn["reasoning"]
        usage = usage_of(object_at(turn, "usage"), turn.get("cost"))
        conversation.reply(message, model=model, usage=usage, time_us=time_us)
    # The agent sees neither the calls that the user makes on their own device nor the results.
    elif turn.get("requestor") != "user" and not calls:
        conversation.at(time_us)
        if role == "tool":
            message["tool_call_id"] = turn.get("id")
        if turn.get("error"):
            message[FAILED] = True
        conversation.say(message)


TAU_BENCH = Format("tau-bench", lambda record: "traj" in record, whole, _build_run)
TAU2 = Format(
    "tau2-bench",
    lambda record: "simulations" in record or {"termination_reason", "task_id"} <= record.keys(),
    _split_simulations,
    _build_simulation,
)
