import json

import pytest

from tests.importers.samples import (
    answers,
    asks,
    calls_of,
    chat,
    claude_log,
    codex_log,
    of_kind,
    read,
    says,
    user,
    write_lines,
)
from tracekit import Store
from tracekit.importers import Report, import_traces, read_traces


@pytest.mark.parametrize("folder", ["formats", "more-formats"])
@pytest.mark.slow
def test_every_public_file_gives_its_counts_through_the_views(shared_data, tmp_path, folder):
    folder = shared_data / folder
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        store, report = Store(tmp_path / name), Report()
        import_traces([folder / name], store, report)
        [counts] = store.sql(
            "SELECT count(*) AS llm_calls, (SELECT count(*) FROM tool_calls) AS tool_calls,"
            " sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens FROM llm_calls"
        ).to_pylist()
        assert {key: counts[key] for key in expected} == expected, name
        assert not report.problems
        assert import_traces([folder / name], store, report).events == 0, name


def test_every_public_call_has_parsed_arguments_and_its_reply_as_cause(shared_data):
    folders = [shared_data / "formats" / name for name in ("langfuse", "langsmith", "anthropic")]
    calls = [(trace, call) for trace in read(*folders) for call in of_kind(trace, "tool_call")]
    assert len(calls) == 16
    for trace, call in calls:
        asked = trace.records[call.parent].payload["message"]["tool_calls"]
        [function] = [each["function"] for each in asked if each["id"] == call.call_id]
        assert call.payload["arguments"] == json.loads(function["arguments"])


def test_a_chat_keeps_its_ids_causes_and_contexts(load):
    tools = [{"type": "function", "function": {"name": "get_order", "parameters": {}}}]
    [trace] = load(record := chat(id="s1", model="gpt", tools=tools))
    [call] = of_kind(trace, "tool_call")
    assert (trace.session_id, trace.events[0].origin, call.call_id) == ("s1", "imported", "c1")
    chain = ["session_start", "input", "model_request", "model_response", "tool_call"]
    assert [cause.kind for cause in trace.causes(call.event_id)] == chain
    sent = trace.model_input(of_kind(trace, "model_request")[1].event_id)
    assert sent == {"model": "gpt", "messages": record["messages"][:3], "tools": tools}


def test_a_reused_call_id_pairs_with_the_waiting_call_and_plain_errors_fail(load):
    messages = [asks("c", "pay", n=1), answers("c", "Error: no"), asks("c", "pay", n=2)]
    [trace] = load({"traj": [user("Pay"), *messages, answers("c", "no error here")]})
    assert calls_of(trace) == [
        ("pay", {"n": 1}, "error", "Error: no"),
        ("pay", {"n": 2}, "ok", "no error here"),
    ]


def test_a_call_without_a_result_does_not_see_what_was_said_later(load):
    [trace] = load({"messages": [user("Hi"), asks("c", "pay"), user("Yes, pay"), says("Ok")]})
    step = next(step for step in trace.steps() if step.kind == "call")
    assert [message["content"] for message in step.messages] == ["Hi"]


def test_a_legacy_function_call_gets_its_result(load):
    call = {"role": "assistant", "function_call": {"name": "price", "arguments": '{"cut'}}
    [trace] = load({"messages": [call, {"role": "function", "name": "price", "content": "9"}]})
    assert calls_of(trace) == [("price", '{"cut', "ok", "9")]


def test_an_anthropic_exchange_counts_cached_tokens_and_keeps_images(load):
    image = {"type": "image", "source": {"type": "url", "url": "x"}}
    result = {"type": "tool_result", "tool_use_id": "t", "content": "Denied", "is_error": True}
    messages = [
        user([image]),
        says([{"type": "tool_use", "id": "t", "name": "pay", "input": {"n": 1}}]),
        user([result, {"type": "text", "text": "Stop."}]),
    ]
    usage = {"input_tokens": 500, "cache_read_input_tokens": 10_000, "output_tokens": 3}
    response = {**says([{"type": "text", "text": "Stopped."}]), "usage": usage}
    [trace] = load({"request": {"system": "Be kind.", "messages": messages}, "response": response})
    last = of_kind(trace, "model_response")[-1]
    assert calls_of(trace) == [("pay", {"n": 1}, "error", "Denied")]
    assert (last.input_tokens, last.cached_tokens) == (10_500, 10_000)
    sent = [message["content"] for message in trace.model_input(last.event_id)["messages"]]
    assert sent == ["Be kind.", [image], None, "Denied", "Stop."]


def test_tau2_leaves_out_the_greeting_and_all_that_the_user_does(load):
    usage = {"prompt_tokens": 9, "completion_tokens": 1}
    call = {"id": "u", "name": "reboot", "arguments": {}, "requestor": "user"}
    messages = [
        says("Hi!"),
        {**user(None), "tool_calls": [call], "usage": usage},
        {"role": "tool", "id": "u", "content": "ok", "requestor": "user"},
        {**user("Rebooted."), "usage": usage},
        {**says("Good."), "usage": usage, "timestamp": "2025-08-01T16:16:40"},
    ]
    simulation = {"id": "s", "messages": messages, "termination_reason": "max_steps"}
    [trace] = load({"info": {}, "simulations": [simulation]})
    [response] = of_kind(trace, "model_response")
    assert (calls_of(trace), trace.status) == ([], "failed")
    assert response.time.isoformat() == "2025-08-01T16:16:40+00:00"


def test_claude_code_joins_a_response_and_splits_off_its_sub_agent(load):
    main, child = load(*claude_log())
    first = of_kind(main, "model_response")[0]
    assert (first.input_tokens, first.output_tokens) == (105, 30)
    assert first.payload["message"]["reasoning"] == "Look first."
    assert calls_of(main)[0] == ("Bash", {"command": "rm x"}, "error", "No such file")
    assert of_kind(main, "tool_result")[0].duration_ms == 1000
    assert (child.name, calls_of(child)[0][2]) == ("finder", "ok")
    assert main.causes(child.records[0].parent_id)[-2].call_id == "t2"


def test_after_a_compaction_the_model_sees_only_the_summary(load):
    main, _ = load(*claude_log())
    summary = "So far: x is in /tmp."
    assert of_kind(main, "compaction")[0].payload == {"summary": summary, "tokens_before": 9000}
    last = of_kind(main, "model_request")[-1]
    assert main.model_input(last.event_id)["messages"] == [user(summary)]


def test_a_sub_agent_in_a_file_of_its_own_finds_its_parent(tmp_path):
    lines = claude_log()
    side = [{**line, "agentId": "a1"} for line in lines if line.get("isSidechain")]
    write_lines(tmp_path / "agent-a1.jsonl", side)
    write_lines(tmp_path / "s.jsonl", [line for line in lines if not line.get("isSidechain")])
    main, child = read(tmp_path)
    assert main.record(child.records[0].parent_id).link == child.session_id == "s/a1"


def test_codex_counts_each_total_once_and_reports_what_it_does_not_know(tmp_path):
    report = Report()
    [trace] = read_traces([write_lines(tmp_path / "a.jsonl", codex_log())], report)
    used = [(r.name, r.input_tokens) for r in of_kind(trace, "model_response")]
    assert used == [("gpt", 100), ("gpt", 250)]
    [call] = calls_of(trace)
    assert call == ("apply_patch", {"input": "*** Begin"}, "error", "Exit code: 1\nOutput:\nno")
    assert next(trace.steps()).context == {"cwd": "/work"}
    assert report.unknown == {"codex: hologram": 1}


def test_a_bad_time_costs_a_note_and_not_the_line(tmp_path):
    lines, report = [{**line, "timestamp": "soon"} for line in codex_log()], Report()
    [trace] = read_traces([write_lines(tmp_path / "a.jsonl", lines)], report)
    assert (len(calls_of(trace)), len(report.notes), report.problems) == (1, 1, [])


def test_atif_pairs_results_without_ids_and_embeds_sub_agents(load):
    calls = [{"tool_call_id": n, "function_name": n, "arguments": {}} for n in "ab"]
    results = [
        {"content": "for b", "subagent_trajectory_ref": [{"trajectory_id": "k"}]},
        {"source_call_id": "a", "content": "for a"},
    ]
    step = {
        "source": "agent",
        "message": "",
        "tool_calls": calls,
        "observation": {"results": results},
    }
    helper = {"trajectory_id": "k", "steps": [{"source": "agent", "message": "Hello"}]}
    header = {"schema_version": "ATIF-v1.7", "session_id": "s", "subagent_trajectories": [helper]}
    main, child = load({**header, "steps": [step]})
    assert sorted(calls_of(main)) == [("a", {}, "ok", "for a"), ("b", {}, "ok", "for b")]
    assert main.causes(child.records[0].parent_id)[-2].name == "b"


def test_langsmith_merges_a_patch_that_comes_before_its_post(load):
    run = {"id": "r", "trace_id": "t", "dotted_order": "x"}
    post = {"run_type": "tool", "name": "pay", "inputs": {"n": 1}, "start_time": "2025-01-01"}
    patch = {"error": "Declined", "end_time": "2025-01-02", "outputs": None}
    [trace] = load({**run, **patch, "operation": "patch"}, {**run, **post, "operation": "post"})
    assert calls_of(trace) == [("pay", {"n": 1}, "error", "Declined")]


def test_langfuse_knows_a_plain_span_as_a_tool_and_sums_its_usage_buckets(load):
    def observation(second, kind, name, **fields):
        times = {"startTime": f"2025-01-01T00:00:0{second}Z", "endTime": "2025-01-01T00:00:09Z"}
        return {"id": name, "traceId": "t", "type": kind, "name": name, **times, **fields}

    usage = {"input": 5, "input_cache_read": 95, "output": 1, "total": 101}
    page = [
        observation(1, "GENERATION", "llm", output=asks("c", "pay", n=1), usageDetails=usage),
        observation(2, "SPAN", "pay", input="{'n': 1}", output='"paid"'),
        observation(3, "SPAN", "cleanup"),
    ]
    [trace] = load({"data": page, "meta": {}})
    assert calls_of(trace) == [("pay", {"n": 1}, "ok", "paid")]
    assert of_kind(trace, "model_response")[0].input_tokens == 100
