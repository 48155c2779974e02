import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry.sdk.trace import TracerProvider

import tracekit
from tests.importers.samples import calls_of, chat, model_attributes, of_kind, tool_attributes
from tests.model_server import ModelServer
from tracekit import Store
from tracekit.harness.door import EXPECTED
from tracekit.integrations.otel import TracekitSpanProcessor

QUESTION, ASK, RESULT, ANSWER = chat()["messages"]
LOOKUP = [("get_order", {"id": "W1"}, "ok", "paid")]


@pytest.fixture
def tracer(caplog):
    EXPECTED.clear()
    provider = TracerProvider()
    provider.add_span_processor(TracekitSpanProcessor())
    yield provider.get_tracer("test")
    provider.shutdown()
    assert not caplog.get_records("call")


def run_agent(tracer, lookup=lambda id: "paid", early=True):
    """`early` sets the attributes of a span as it starts, as some instrumentations do."""

    def traced(attributes, work=lambda: None):
        first = (
            attributes if early else {"gen_ai.operation.name": attributes["gen_ai.operation.name"]}
        )
        with tracer.start_as_current_span("step", attributes=first) as span:
            work()
            span.set_attributes(attributes)

    asking = model_attributes([QUESTION], ASK)
    with tracer.start_as_current_span("agent", attributes={"gen_ai.agent.name": "support"}):
        traced(asking, lambda: traced(asking))
        traced(tool_attributes("get_order", {"id": "W1"}, "paid"), lambda: lookup(id="W1"))
        traced(model_attributes([QUESTION, ASK, RESULT], ANSWER, tokens=20))


def summary(trace):
    used = [response.input_tokens for response in of_kind(trace, "model_response")]
    return trace.status, len(of_kind(trace, "model_request")), used, calls_of(trace)


@pytest.mark.parametrize("early", [True, False])
def test_each_trace_is_a_session_in_which_each_call_counts_once(tracer, early):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: run_agent(tracer, early=early), range(8)))
    traces = list(Store().traces())
    assert [summary(trace) for trace in traces] == [("completed", 2, [10, 20], LOOKUP)] * 8
    assert (traces[0].name, traces[0].events[0].origin) == ("support", "external")
    assert traces[0].model_input(traces[0].records[-2].event_id)["messages"] == [
        QUESTION,
        ASK,
        RESULT,
    ]


def test_spans_that_are_about_no_agent_leave_nothing(tracer, store_path):
    with tracer.start_as_current_span("GET /health", attributes={"session.id": "web"}):
        pass
    assert not store_path.exists()


@pytest.mark.parametrize("early", [True, False])
def test_a_decorated_tool_is_gated_and_counted_once_in_its_session(tracer, early):
    @tracekit.tool
    def get_order(id):
        return "paid"

    with tracekit.session("support", guards=lambda step: True):
        run_agent(tracer, get_order, early)
    [trace] = Store().traces()
    assert summary(trace) == ("completed", 2, [10, 20], LOOKUP)
    assert Store().sql("SELECT call_id, outcome FROM tool_calls").to_pylist() == [
        {"call_id": "c1", "outcome": "allow"}
    ]


def test_a_decorated_tool_counts_once_outside_any_session(tracer):
    @tracekit.tool
    def get_order(id):
        return "paid"

    run_agent(tracer, get_order)
    counts = "SELECT (SELECT count(*) FROM llm_calls) AS a, (SELECT count(*) FROM tool_calls) AS b"
    assert Store().sql(counts).to_pylist() == [{"a": 2, "b": 1}]


def test_a_model_call_that_the_harness_records_counts_once_inside_or_around_its_span(tracer):
    attributes = model_attributes([QUESTION], ANSWER)
    with tracekit.session("support") as session:
        around = tracer.start_as_current_span("chat", attributes=attributes)
        with around, session.model_call("m", [QUESTION]) as call:
            call.finish("It is paid.", input_tokens=1)
        with session.model_call("m", [QUESTION]) as call:
            tracer.start_span("chat", attributes=attributes).end()
            call.finish("It is paid.", input_tokens=2)
        tracer.start_span("chat", attributes=attributes).end()
    assert summary(Store().load(session.id)) == ("completed", 3, [1, 2, 10], [])


def test_a_broken_store_is_logged_and_never_raised(tmp_path, caplog):
    (tmp_path / "file").touch()
    provider = TracerProvider()
    provider.add_span_processor(TracekitSpanProcessor(store=tmp_path / "file"))
    run_agent(provider.get_tracer("test"))
    assert "could not record the span" in caplog.text


SET_UP = """
import json, os, sys
from opentelemetry.sdk.trace import TracerProvider
from tracekit.harness.door import EXPECTED
from tracekit.integrations.otel import TracekitSpanProcessor
provider = TracerProvider()
provider.add_span_processor(TracekitSpanProcessor())
"""


@pytest.mark.parametrize(
    ("extra", "kind"), [({"input.value": "{}"}, "tool_call"), ({}, "span_start")]
)
def test_the_span_in_flight_is_on_record_after_a_kill(extra, kind):
    script = "provider.get_tracer('t').start_span('pay', attributes=json.loads(sys.argv[1]));"
    attributes = json.dumps({"openinference.span.kind": "TOOL", **extra})
    done = subprocess.run(
        [sys.executable, "-c", f"{SET_UP}{script}os.kill(os.getpid(), 9)", attributes]
    )
    assert done.returncode == -signal.SIGKILL
    [trace] = Store().traces()
    assert (trace.events[-1].kind, trace.records[-1].name) == (kind, "pay")


OPENAI_AGENT = """
import importlib, openai
for module in map(importlib.import_module, sys.argv[1:]):
    module.OpenAIInstrumentor().instrument(tracer_provider=provider)
client, messages = openai.OpenAI(), [{"role": "user", "content": "Hi"}]
schema = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}
tools = [{"type": "function", "function": {"name": "get_order", "parameters": schema}}]
request = {"model": "gpt-4o", "messages": messages, "tools": tools}
reply = client.chat.completions.create(**request).choices[0].message
result = {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": "paid"}
messages += [reply.to_dict(), result]
client.chat.completions.create(**request)
"""
OPENINFERENCE, GENAI = (
    "openinference.instrumentation.openai",
    "opentelemetry.instrumentation.genai.openai",
)


@pytest.mark.parametrize(
    "modules", [[OPENINFERENCE], [GENAI], [GENAI, OPENINFERENCE]], ids=" ".join
)
def test_real_instrumentations_of_the_real_client_give_one_session(monkeypatch, modules):
    for module in modules:
        pytest.importorskip(module)
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "SPAN_ONLY")
    with ModelServer() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        command = [sys.executable, "-c", SET_UP + OPENAI_AGENT, *modules]
        done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    [trace] = Store().traces()
    status, requests, used, calls = summary(trace)
    assert (status, requests, calls) == ("completed", 2, LOOKUP)
    assert all(used)
    assert all(response.cost_usd for response in of_kind(trace, "model_response"))
    assert [tool.name for tool in of_kind(trace, "tool_definition")] == ["get_order"]
