import base64
import json

import pytest

from tests.importers.samples import (
    TRACE,
    agent_spans,
    asks,
    calls_of,
    chat,
    model_attributes,
    of_kind,
    otlp,
    read,
    says,
    span,
    tool_attributes,
    user,
    write_lines,
)
from tracekit.importers import Report, read_traces

QUESTION, ASK, RESULT, ANSWER = chat()["messages"]
LOOKUP = [("get_order", {"id": "W1"}, "ok", "paid")]


@pytest.fixture
def load(tmp_path):
    return lambda *spans: read(write_lines(tmp_path / "spans.jsonl", map(otlp, spans)))


def tokens(trace):
    return [response.input_tokens for response in of_kind(trace, "model_response")]


def test_nested_repeated_and_unordered_spans_count_once(load):
    [trace] = load(*reversed(agent_spans()), *agent_spans())
    [call] = of_kind(trace, "tool_call")
    assert (trace.name, tokens(trace), calls_of(trace)) == ("support", [10, 20], LOOKUP)
    assert (call.call_id, trace.records[call.parent].kind) == ("c1", "model_response")


def test_base64_ids_name_the_same_trace_as_hex(load):
    spans = agent_spans()
    for key in ("traceId", "spanId", "parentSpanId"):
        spans[0][key] = base64.b64encode(bytes.fromhex(spans[0][key])).decode()
    [trace] = load(*spans)
    assert (trace.session_id, tokens(trace)) == (TRACE, [10, 20])


def test_one_bad_span_costs_only_itself(tmp_path):
    report, spans = Report(), [*agent_spans(), span(9, 1, 0, 1, {}, spanId="xyz")]
    [trace] = read_traces([write_lines(tmp_path / "a.json", [otlp(*spans)])], report)
    assert '"spanId" should be 8 bytes' in report.problems[0].cause
    assert tokens(trace) == [10, 20]


def test_lone_model_spans_that_continue_each_other_are_one_session(load):
    first, other = model_attributes([QUESTION], ASK), model_attributes([user("Hi")], says("Hi"))
    second = model_attributes([QUESTION, ASK, RESULT], ANSWER)
    spans = [
        span(n, 0, n, n + 1, a, trace=f"{n:032x}") for n, a in enumerate([first, other, second], 1)
    ]
    joined, apart = load(*reversed(spans))
    assert (tokens(joined), calls_of(joined), tokens(apart)) == ([10, 10], LOOKUP, [10])


def test_the_same_call_made_twice_is_two_calls(load):
    attributes = {**tool_attributes("pay", {"n": 1}, "ok"), "gen_ai.tool.call.id": "same"}
    [trace] = load(span(1, 0, 0, 1, attributes), span(2, 0, 2, 3, attributes))
    assert len(calls_of(trace)) == 2


def test_the_arguments_that_ran_win_over_those_that_were_asked_for(load):
    ran = {**tool_attributes("pay", {"n": 999}, "ok"), "gen_ai.tool.call.id": "c"}
    asked = model_attributes([QUESTION], asks("c", "pay", n=100))
    [trace] = load(span(1, 0, 0, 1, asked), span(2, 0, 2, 3, ran))
    assert calls_of(trace) == [("pay", {"n": 999}, "ok", "ok")]


def test_a_model_inside_a_tool_is_a_sub_session(load):
    inner = span(6, 4, 3.2, 3.8, model_attributes([user("Find W1")], says("paid"), tokens=7))
    main, child = load(*agent_spans(), inner)
    assert (tokens(main), tokens(child)) == ([10, 20], [7])
    assert main.causes(child.records[0].parent_id)[-2].name == "get_order"


def test_errors_reach_the_call_and_the_session(load):
    spans = agent_spans()
    spans[2]["status"] = {"code": 2}
    spans[4]["status"] = {"code": "STATUS_CODE_ERROR", "message": "Gave up"}
    [trace] = load(*spans)
    assert (calls_of(trace)[0][2], trace.status) == ("error", "failed")
    assert trace.records[-1].payload == {"error": "Gave up"}


@pytest.mark.parametrize(
    "attributes",
    [
        {
            "openinference.span.kind": "LLM",
            "llm.input_messages.0.message.role": "user",
            "llm.input_messages.0.message.contents.0.message_content.type": "text",
            "llm.input_messages.0.message.contents.0.message_content.text": "Hi",
            "llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "pay",
            "llm.output_messages.0.message.tool_calls.0.tool_call.function.arguments": '{"n": 1}',
            "llm.token_count.prompt": 100,
            "llm.token_count.prompt_details.cache_write": 90,
        },
        {
            "llm.request.type": "chat",
            "gen_ai.prompt.0.content": "Hi",
            "gen_ai.completion.0.tool_calls.0.name": "pay",
            "gen_ai.completion.0.tool_calls.0.arguments": '{"n": 1}',
            "gen_ai.usage.prompt_tokens": 10,
            "gen_ai.usage.cache_creation_input_tokens": 90,
        },
        {
            "gen_ai.operation.name": "chat",
            "gen_ai.input.messages": [
                {"role": "user", "parts": [{"type": "text", "content": "Hi"}]}
            ],
            "gen_ai.output.messages": [
                {
                    "role": "assistant",
                    "parts": [{"type": "tool_call", "name": "pay", "arguments": {"n": 1}}],
                }
            ],
            "gen_ai.usage.input_tokens": 100,
            "gen_ai.usage.cache_write.input_tokens": 90,
        },
    ],
    ids=["OpenInference", "OpenLLMetry", "GenAI"],
)
def test_each_convention_gives_the_same_events(load, attributes):
    [trace] = load(span(1, 0, 0, 1, attributes))
    [response] = of_kind(trace, "model_response")
    assert trace.model_input(response.event_id)["messages"] == [user("Hi")]
    assert calls_of(trace) == [("pay", {"n": 1}, None, None)]
    assert (response.input_tokens, response.cache_write_tokens) == (100, 90)


def test_content_in_log_events_joins_its_span(tmp_path):
    def event(name, body):
        ids = {"traceId": TRACE, "spanId": f"{1:016x}"}
        return {**ids, "eventName": name, "body": {"stringValue": json.dumps(body)}}

    events = [
        event("gen_ai.user.message", {"content": "Hi"}),
        event("gen_ai.choice", {"message": ASK}),
    ]
    logs = {"resourceLogs": [{"scopeLogs": [{"logRecords": events}]}]}
    bare = span(1, 0, 0, 1, {"gen_ai.system": "openai", "gen_ai.request.model": "m"})
    [trace] = read(write_lines(tmp_path / "a.jsonl", [logs, otlp(bare)]))
    [request] = of_kind(trace, "model_request")
    assert trace.model_input(request.event_id)["messages"] == [user("Hi")]
    assert calls_of(trace) == [("get_order", {"id": "W1"}, None, None)]


@pytest.mark.parametrize(
    "name",
    ["adk", "openai_agents_genai", "openai_agents_openinference", "pydantic_ai", "smolagents"],
)
def test_real_frameworks_give_one_call_for_each_tool_span(shared_data, load, name):
    logged = json.loads((shared_data / f"formats/otel-spans/{name}_live.json").read_text())
    traces = load(*map(_as_otlp, logged))
    kinds = ("gen_ai.operation.name", "openinference.span.kind")
    ran = [s for s in logged if {s["attributes"].get(k) for k in kinds} & {"execute_tool", "TOOL"}]
    calls = [call for trace in traces for call in calls_of(trace)]
    assert len(calls) == len(ran) > 0
    assert all(isinstance(arguments, dict) and status == "ok" for _, arguments, status, _ in calls)
    assert all("message" in r.payload for trace in traces for r in of_kind(trace, "model_response"))


def _as_otlp(logged):
    times = {"startTimeUnixNano": logged["start_time"], "endTimeUnixNano": logged["end_time"]}
    ids = {"spanId": logged["span_id"], "parentSpanId": logged["parent_span_id"]}
    return span(1, 0, 0, 0, logged["attributes"], trace=logged["trace_id"], **ids, **times)


def test_the_start_outcome_and_finish_spans_of_a_call_are_one_call(tmp_path):
    tool = tool_attributes("weather", {"city": "Oslo"}, "cold")
    phases = [
        span(n, 1, n, 9, tool, name=f"tool.weather.{phase}-{n}")
        for n, phase in enumerate(["start", "success", "finish", "start", "error", "finish"], 2)
    ]
    [trace] = read(write_lines(tmp_path / "t.jsonl", [otlp(span(1, 0, 0, 9, {}), *phases)]))
    assert [(name, status) for name, _, status, _ in calls_of(trace)] == [
        ("weather", "ok"),
        ("weather", "error"),
    ]
