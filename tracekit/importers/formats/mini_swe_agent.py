"""mini-swe-agent's trajectories. A command that the model wrote as text is a call of `bash`."""

import re
from collections.abc import Iterator
from typing import Any

from tracekit.events.chat import message_text
from tracekit.events.trace import Trace
from tracekit.importers.conversation import Conversation
from tracekit.importers.fields import BadRecord, digest, object_at, objects_at, text_at, usage_of
from tracekit.importers.messages import FAILED, chat_messages, messages_in, tool_call
from tracekit.importers.source import Format, Json, Source, whole

_COMMAND_START = re.compile(
    r"```(?:bash|mswea_bash_command) *\r?\n|<(bash_code|mswea_bash_command)>"
)
_RETURN_CODE = re.compile(r'\s*(?:<returncode>|\{\s*"returncode": )(-?\d+)')
# Before version 2, only these words told a person's interruption from a command's output.
_INTERRUPTIONS = (
    *("Command not executed.", "Commands not executed."),
    *("Interrupted by user:", "The user added a new task:"),
)


def _recognises(record: Json) -> bool:
    """The first versions wrote no name of their format, but their observations give them away."""
    if str(record.get("trajectory_format")).startswith("mini-swe-agent"):
        return True
    messages = record.get("messages")
    return isinstance(messages, list) and any(
        isinstance(message, dict)
        and message.get("role") == "user"
        and message_text(message).startswith("<returncode>")
        for message in messages
    )


def _build(records: list[Json], source: Source) -> Iterator[Trace]:
    [record] = records
    messages, info = objects_at(record, "messages"), object_at(record, "info")
    if not messages:
        raise BadRecord('"messages" is empty')
    config = object_at(info, "config")
    conversation = Conversation(
        text_at(record, "instance_id", "id") or f"mini-swe-agent-{digest(messages[:3])}",
        "mini-swe-agent",
        source,
        time_us=next(filter(None, (_time_us(message, source) for message in messages)), None),
        metadata={"exit_status": info.get("exit_status"), "version": info.get("mini_version")},
        cwd=text_at(object_at(config, "environment"), "cwd"),
    )
    run = _Run(conversation, text_at(object_at(config, "model"), "model_name"))
    for message in messages:
        run.read(message, _time_us(message, source))
    yield conversation.end()


class _Run:
    def __init__(self, conversation: Conversation, model: str | None) -> None:
        self._conversation = conversation
        self._model = model
        self._unanswered = 0
        self._after_reply = False

    def read(self, given: Json, time_us: int | None) -> None:
        extra = object_at(given, "extra")
        response = extra["response"] if isinstance(extra.get("response"), dict) else {}
        if given.get("role") == "assistant":
            self._reply(_with_command(chat_messages(given)[0], extra), response, extra, time_us)
        elif "role" not in given and isinstance(given.get("output"), list) and "type" not in given:
            self._reply(_reply_in(given), given, extra, time_us)  # a response of the responses API
        else:
            # A reply that could not be parsed is kept only with the complaint about it.
            if response:
                self._reply(_reply_in(response), response, extra, time_us)
                self._unanswered = 0
            self._conversation.at(time_us)
            self._hear(chat_messages(given)[0], extra)
            self._after_reply = False

    def _reply(self, reply: Json | None, response: Json, extra: Json, time_us: int | None) -> None:
        usage = object_at(response, "usage")
        self._conversation.reply(
            reply,
            model=text_at(response, "model") or self._model,
            usage=usage_of(usage, extra.get("cost", usage.get("cost"))),
            response_id=text_at(response, "id"),
            time_us=time_us,
        )
        self._unanswered, self._after_reply = len((reply or {}).get("tool_calls") or ()), True

    def _hear(self, message: Json, extra: Json) -> None:
        text, role = message_text(message), message["role"]
        found = _RETURN_CODE.match(text)
        code = extra.get("returncode", int(found[1]) if found else None)
        by_person = text.startswith(_INTERRUPTIONS) or "actions" in extra
        stopped = role == "exit" and extra.get("exit_status") != "Submitted"
        if self._unanswered and not (by_person or stopped):
            self._unanswered -= 1
            failed = code not in (0, None) or text.startswith("The last command <command>")
            self._conversation.say({**message, "role": "tool", FAILED: failed})
        elif found and self._after_reply:
            raise BadRecord("a command ran, but its reply spells it in a way that is not known")
        elif text and role != "exit":
            self._unanswered = 0
            is_task = not self._conversation.has_replied and code is None
            author = "user" if by_person or is_task else "agent" if code is None else "tool"
            self._conversation.say({**message, "author": author} if role == "user" else message)


def _reply_in(response: Json) -> Json | None:
    return next(iter(messages_in(response, "assistant")), None)


def _with_command(reply: Json, extra: Json) -> Json:
    if reply.get("tool_calls"):
        return reply
    commands: list[Any] = [action["command"] for action in objects_at(extra, "actions")]
    if "actions" not in extra and len(written := list(_commands_in(message_text(reply)))) == 1:
        commands = written  # the agent runs nothing unless there is exactly one
    calls = [tool_call(None, "bash", {"command": command}) for command in commands]
    return {**reply, "tool_calls": calls} if calls else reply


def _commands_in(text: str) -> Iterator[str]:
    end = 0
    while start := _COMMAND_START.search(text, end):
        closer = f"</{start[1]}>" if start[1] else "\n```"
        if (end := text.find(closer, start.end())) < 0:
            return
        yield text[start.end() : end].strip()
        end += len(closer)


def _time_us(message: Json, source: Source) -> int | None:
    return source.time_at({**object_at(message, "extra"), **message}, "timestamp")


MINI_SWE_AGENT = Format("mini-swe-agent", _recognises, whole, _build)
