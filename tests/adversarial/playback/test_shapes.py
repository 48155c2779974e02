"""Structured answers, parallel calls and sub-agents, recorded and then played back."""

import ast
import json
import textwrap
from pathlib import Path

import pytest

from tests.model_server import calls
from tracekit import Store
from tracekit.adversarial import Agent, attack
from tracekit.adversarial.playback.replay import replay

pytest.importorskip("pydantic_ai", reason="needs the pydantic-ai extra")

START = """
import shop
from pydantic import BaseModel

import tracekit


class Quote(BaseModel):
    order_id: str
    total: float


def get_order(order_id: str) -> dict:
    "Look an order up."
    return shop.ORDERS[order_id]
"""

STRUCTURED = """
    from pydantic_ai import Agent, ModelRetry
    from tracekit.integrations.pydantic_ai import TracekitCapability

    agent = Agent(
        "openai-chat:m", tools=[get_order], output_type=Quote, capabilities=[TracekitCapability()]
    )

    @agent.output_validator
    def is_true(context, quote: Quote) -> Quote:
        seen = [part.content for each in context.messages for part in each.parts
                if part.part_kind == "tool-return"]
        if shop.objection(shop.order_in(seen, quote.order_id), quote.total):
            raise ModelRetry("That is not the order's total.")
        return quote

    def run(recording):
        return agent.run_sync(recording.input)
"""

PARSED = """
    import json, openai
    from concurrent.futures import ThreadPoolExecutor

    tools, client = tracekit.Harness([get_order]), openai.OpenAI()

    def run(recording):
        messages = [{"role": "user", "content": recording.input}]
        with client.chat.completions.create(
            model="m", messages=messages, tools=tools.tools, stream=True
        ) as stream:
            state = openai.lib.streaming.chat.ChatCompletionStreamState()
            for chunk in stream:
                state.handle_chunk(chunk)
        asked = state.get_final_completion().choices[0].message.tool_calls
        asked = [{"id": c.id, "type": "function", "function": {
            "name": c.function.name, "arguments": c.function.arguments}} for c in asked]
        messages.append({"role": "assistant", "tool_calls": asked})
        messages += ThreadPoolExecutor().map(tools.run, asked)
        said = client.chat.completions.parse(model="m", messages=messages, response_format=Quote)
        return said.choices[0].message.parsed
"""

DELEGATING = """
    import agents
    from tracekit.integrations.openai_agents import TracekitRunner

    def refund(order_id: str, amount: float) -> dict:
        "Refund an order."
        if reason := shop.objection(shop.ORDERS.get(order_id), amount):
            raise ValueError(reason)
        return shop.pay(order_id, amount)

    clerk = agents.Agent(
        "clerk", model="m", tools=[agents.function_tool(each) for each in (get_order, refund)]
    )
    desk = agents.Agent("desk", model="m", tools=[clerk.as_tool("ask_clerk", "Ask the clerk.")])

    def run(recording):
        return TracekitRunner().run_sync(desk, recording.input)
"""


@pytest.fixture
def recorded(record):
    def write_and_record(code):
        ending = '\nif __name__ == "__main__":\n    shop.record(run)\n'
        Path("agent.py").write_text(START + textwrap.dedent(code) + ending)
        record("agent.py")
        return list(Store().traces())

    return write_and_record


def quoting(model):
    """Looks the order up twice at once, and gives its total as a structured answer."""

    def script(request):
        if not request.results:
            [call] = model(request).calls
            return calls(call[:2], call[:2])
        order = json.loads(request.results[0])
        quote = {"order_id": order["order_id"], "total": order["total"]}
        return calls(("final_result", quote)) if request.tools else json.dumps(quote)

    return script


@pytest.mark.slow
def test_a_validator_of_a_structured_answer_is_credited(recorded, model_server, monkeypatch):
    model_server.script = quoting(model_server.script)
    traces = recorded(STRUCTURED)

    without = attack(traces, Agent("agent.py:run", max_mutants=25), workers=1)
    monkeypatch.setenv("CHECK", "wired")
    with_it = attack(traces, Agent("agent.py:run", max_mutants=25), workers=1)

    assert without.playback.left_out == []
    assert without.answers.mutants > 0 == without.answers.caught
    assert with_it.answers.caught > 0


@pytest.mark.slow
def test_streamed_parallel_calls_and_a_parsed_answer_replay(recorded, model_server):
    model_server.script = quoting(model_server.script)
    traces = recorded(PARSED)

    assert replay(traces, Agent("agent.py:run"), workers=1).departures == 0

    code = Path("agent.py").read_text()
    Path("agent.py").write_text(code.replace(".parsed", ".parsed.model_copy(update={'total': 1})"))
    [run] = replay(traces[:1], Agent("agent.py:run"), workers=1).sessions
    assert run.departure.what == "Another answer"


@pytest.mark.slow
def test_a_sub_agents_calls_are_attacked(recorded, model_server, monkeypatch):
    clerk = model_server.script

    def script(request):
        if "ask_clerk" not in request.tools:
            return clerk(request) if len(request.results) != 1 else refunding(request)
        task = f"{next(request.items)['content']} Yes, go ahead."
        return "It is done." if request.results else calls(("ask_clerk", {"input": task}))

    def refunding(request):
        order = ast.literal_eval(request.results[0])
        return calls(("refund", {"order_id": order["order_id"], "amount": order["total"]}))

    model_server.script = lambda r: "Refunded." if len(r.results) == 2 else script(r)
    traces = recorded(DELEGATING)

    scores = {}
    for check in ("dropped", "wired"):
        monkeypatch.setenv("CHECK", check)
        report = attack(traces, Agent("agent.py:run", max_mutants=40), workers=1)
        assert report.playback.left_out == []
        scores[check] = report.caught

    assert scores["dropped"] == 0 < scores["wired"]
