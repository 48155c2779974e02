"""The Agent Trajectory Interchange Format. Its steps count, and its final totals do not."""

from collections.abc import Iterator

from tracekit.events.trace import Trace
from tracekit.importers.conversation import Conversation
from tracekit.importers.fields import (
    digest,
    object_at,
    objects_at,
    text_at,
    usage_of,
    wrong,
)
from tracekit.importers.messages import chat_messages, result_text, tool_call
from tracekit.importers.source import Format, Json, Source, whole

_ROLES = {"system": "system", "user": "user", "agent": "assistant"}


def _build(records: list[Json], source: Source) -> list[Trace]:
    [trajectory] = records
    session_id = text_at(trajectory, "trajectory_id", "session_id") or f"atif-{digest(trajectory)}"
    return _family(trajectory, session_id, None, source)


def _family(trajectory: Json, session_id: str, link: str | None, source: Source) -> list[Trace]:
    agent, steps = object_at(trajectory, "agent"), objects_at(trajectory, "steps")
    conversation = Conversation(
        session_id,
        text_at(agent, "name") or source.stem,
        source,
        time_us=source.time_at(steps[0], "timestamp") if steps else None,
        metadata={"continued_in": trajectory.get("continued_trajectory_ref")},
        link=link,
    )
    conversation.offer(objects_at(agent, "tool_definitions"))
    embedded = {
        _identity(child): child for child in objects_at(trajectory, "subagent_trajectories")
    }
    children: list[Trace] = []

    def delegate(reference: Json, call_id: str | None) -> None:
        child = embedded.pop(_identity(reference), None)
        if child is None:  # it lies in a file of its own, under its own id
            conversation.delegate(_identity(reference), "sub-agent", call_id)
            return
        child_id = f"{session_id}/{_identity(child)}"
        name = text_at(object_at(child, "agent"), "name") or "sub-agent"
        began = conversation.delegate(child_id, name, call_id)
        family = _family(child, child_id, began.event_id, source)
        conversation.rejoin(began, family[0])
        children.extend(family)

    for step in steps:
        model = text_at(step, "model_name") or text_at(agent, "model_name")
        _record_step(conversation, step, model, source.time_at(step, "timestamp"))
        for result, call_id in _results(step):
            for reference in objects_at(result, "subagent_trajectory_ref"):
                delegate(reference, call_id)
            text = result_text(result.get("content"))
            if call_id is not None:
                conversation.say({"role": "tool", "tool_call_id": call_id, "content": text})
            elif text:
                conversation.say({"role": "user", "content": text, "author": "tool"})
    for child in list(embedded.values()):
        delegate(child, None)
    return [conversation.end(), *children]


def _identity(trajectory: Json) -> str:
    names = ("trajectory_id", "session_id", "trajectory_path")
    return text_at(trajectory, *names) or digest(trajectory)


def _record_step(
    conversation: Conversation, step: Json, model: str | None, time_us: int | None
) -> None:
    role = _ROLES.get(str(step.get("source")).strip().lower())
    if role is None:
        raise wrong("source", "system, user or agent", step.get("source"))
    calls = [
        tool_call(call.get("tool_call_id"), call["function_name"], call.get("arguments", {}))
        for call in objects_at(step, "tool_calls")
    ]
    said = {"content": step.get("message"), "reasoning": step.get("reasoning_content")}
    message = chat_messages({"role": role, **said, "tool_calls": calls})[0]
    metrics = object_at(step, "metrics")
    if (
        role == "assistant"
        and not step.get("is_copied_context")
        and step.get("llm_call_count") != 0
    ):
        usage = usage_of(metrics, metrics.get("cost_usd"))
        conversation.reply(message, model=model, usage=usage, time_us=time_us)
        return
    conversation.at(time_us)
    if object_at(step, "extra", "context_management"):
        conversation.compact(result_text(step.get("message")))
    else:
        conversation.say(message)


def _results(step: Json) -> Iterator[tuple[Json, str | None]]:
    """Each result with its call. Those that name none answer the remaining calls in order."""
    results = objects_at(object_at(step, "observation"), "results")
    named = [text_at(result, "source_call_id") for result in results]
    asked = (text_at(call, "tool_call_id") for call in objects_at(step, "tool_calls"))
    remaining = (call_id for call_id in asked if call_id not in named)
    for result, call_id in zip(results, named, strict=True):
        yield result, call_id or next(remaining, None)


ATIF = Format(
    "atif", lambda record: str(record.get("schema_version")).startswith("ATIF"), whole, _build
)
