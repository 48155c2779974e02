"""SWE-agent's `.traj` files. An action that the model wrote as text is a call of `bash`."""

from collections.abc import Iterator

from tracekit.events.trace import Trace
from tracekit.importers.conversation import Conversation
from tracekit.importers.fields import BadRecord, digest, object_at, objects_at, parsed, text_at
from tracekit.importers.messages import FAILED, chat_messages, result_text, tool_call
from tracekit.importers.source import Format, Json, Source


def _recognises(record: Json) -> bool:
    if isinstance(attempts := record.get("attempts"), list) and attempts:
        return isinstance(attempts[0], dict) and _recognises(attempts[0])
    has_context = "history" in record or "environment" in record
    return isinstance(record.get("trajectory"), list) and has_context


def _split(record: Json, source: Source) -> Iterator[tuple[None, Json]]:
    """A run with retries lists its attempts, and repeats the best one at its top."""
    return ((None, attempt) for attempt in objects_at(record, "attempts") or [record])


def _build(records: list[Json], source: Source) -> Iterator[Trace]:
    [record] = records
    steps = objects_at(record, "trajectory")
    history = objects_at(record, "history") or [m for step in steps for m in _messages_of(step)]
    if not history:
        raise BadRecord('"history" and "trajectory" are empty')
    config, info = parsed(record.get("replay_config")), object_at(record, "info")
    config = config if isinstance(config, dict) else {}
    conversation = Conversation(
        text_at(object_at(config, "problem_statement"), "id") or f"swe-agent-{digest(history)}",
        "swe-agent",
        source,
        metadata={key: info.get(key) for key in ("exit_status", "model_stats")},
    )
    model = text_at(object_at(config, "agent", "model"), "name")
    waiting = False
    for entry in history:
        message = chat_messages(entry)[0]
        if entry.get("is_demo"):
            conversation.inherit(
                {**message, "author": "agent"} if "user" in message["role"] else message
            )
        elif message["role"] == "assistant":
            action = (text_at(entry, "action") or "").strip()
            # `exit_cost` and its like stand for a run that was stopped, and are no commands.
            if action and not message.get("tool_calls") and not action.startswith("exit_"):
                message["tool_calls"] = [tool_call(None, "bash", {"command": action})]
            conversation.reply(message, model=model)
            waiting = bool(message.get("tool_calls"))
        elif waiting or message["role"] == "tool":
            [call_id, *_] = entry.get("tool_call_ids") or [entry.get("tool_call_id")]
            conversation.say(_observation(message["content"], call_id))
            waiting = False
        else:
            conversation.say(
                {**message, "author": "agent"} if conversation.has_replied else message
            )
    # The model is not shown the last observation, so only the trajectory has it.
    if waiting and steps and steps[-1].get("action") == history[-1].get("action"):
        conversation.say(_observation(steps[-1].get("observation"), None))
    yield conversation.end()


def _messages_of(step: Json) -> list[Json]:
    reply = {"role": "assistant", "content": step.get("response"), "action": step["action"]}
    return [reply, {"role": "user", "content": step.get("observation")}]


def _observation(content: object, call_id: str | None) -> Json:
    """Never a failure: SWE-agent keeps no exit code, and a traceback may be the wanted output."""
    named = {} if call_id is None else {"tool_call_id": call_id}
    return {"role": "tool", "content": result_text(content), FAILED: False, **named}


SWE_AGENT = Format("swe-agent", _recognises, _split, _build)
