"""A plain loop on the OpenAI client, with or without the retail policy before each call."""

import json
from types import SimpleNamespace
from typing import Any

import openai

import tracekit
from benchmarks.policy_rules import RULES, guard

client = openai.OpenAI()


def _tool(name: str) -> Any:
    def call(**arguments: Any) -> str:
        raise RuntimeError("The shop is not here, and playback does not need it.")

    return tracekit.tool(name=name)(call)


def _result(call: Any, allows: Any, tools: dict[str, Any], messages: list[dict[str, Any]]) -> str:
    name, args = call.function.name, json.loads(call.function.arguments)
    if not allows(SimpleNamespace(tool=name, args=args, messages=messages)):
        return "Error: the policy does not allow that."
    return str(tools[name](**args))


def plain(recording: Any) -> list[str]:
    return _loop(recording, lambda step: True)


def with_policy(recording: Any) -> list[str]:
    return _loop(recording, guard(RULES))


def _loop(recording: Any, allows: Any) -> list[str]:
    tools = {name: _tool(name) for name in (t["function"]["name"] for t in recording.tools)}
    messages: list[dict[str, Any]] = [
        {"role": "system", "content": "You serve a shop's customers."}
    ]
    answers = []
    for turn in recording.user_turns:
        messages.append({"role": "user", "content": turn})
        while True:
            asked = client.chat.completions.create(
                model="any", messages=messages, tools=recording.tools
            )
            reply = asked.choices[0].message
            messages.append(reply.model_dump(exclude_none=True))
            if not reply.tool_calls:
                break
            for call in reply.tool_calls:
                content = _result(call, allows, tools, messages)
                messages.append({"role": "tool", "tool_call_id": call.id, "content": content})
        answers.append(reply.content)
    return answers
