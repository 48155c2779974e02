"""A plain loop for retail sessions, with or without the retail policy before each call."""

import json
from functools import cache
from types import SimpleNamespace
from typing import Any

import openai

import tracekit
from benchmarks.policy_rules import RULES, guard

Messages = list[dict[str, Any]]

client = openai.OpenAI()


def plain(recording: Any) -> list[str]:
    return _loop(recording, _ask_openai, lambda step: True)


def with_policy(recording: Any) -> list[str]:
    return _loop(recording, _ask_openai, guard(RULES))


def with_policy_and_no_client(recording: Any) -> list[str]:
    return _loop(recording, recording.reply, guard(RULES))


def _ask_openai(messages: Messages, tools: Messages) -> Any:
    asked = client.chat.completions.create(model="any", messages=messages, tools=tools)
    return asked.choices[0].message.model_dump(exclude_none=True)


def _loop(recording: Any, ask: Any, allows: Any) -> list[str]:
    messages: Messages = [{"role": "system", "content": "You serve a shop's customers."}]
    answers = []
    for turn in recording.user_turns:
        messages.append({"role": "user", "content": turn})
        messages.append(reply := ask(messages, recording.tools))
        while calls := reply.get("tool_calls"):
            for call in calls:
                content = _result(call["function"], allows, messages)
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": content})
            messages.append(reply := ask(messages, recording.tools))
        answers.append(reply["content"])
    return answers


def _result(function: dict[str, str], allows: Any, messages: Messages) -> str:
    name, args = function["name"], json.loads(function["arguments"])
    if not allows(SimpleNamespace(tool=name, args=args, messages=messages)):
        return "Error: the policy does not allow that."
    return str(_tool(name)(**args))


@cache
def _tool(name: str) -> Any:
    def call(**arguments: Any) -> str:
        raise RuntimeError("The shop is not here, and playback does not need it.")

    return tracekit.tool(name=name)(call)
