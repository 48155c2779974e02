"""Small traces in other tools' formats, and ways to look at what they became."""

import json

from tracekit.importers import Report, read_traces

TRACE = "ab" * 16


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def read(*paths):
    report = Report()
    traces = list(read_traces(paths, report))
    assert not report.problems
    return traces


def of_kind(trace, kind):
    return [record for record in trace.records if record.kind == kind]


def calls_of(trace):
    """Each call as (tool, arguments, status, result)."""
    results = {record.step: record for record in of_kind(trace, "tool_result")}
    return [
        (call.name, call.payload["arguments"], end and end.outcome, end and end.payload["result"])
        for call in of_kind(trace, "tool_call")
        for end in [results.get(call.seq)]
    ]


def user(text):
    return {"role": "user", "content": text}


def says(text):
    return {"role": "assistant", "content": text}


def asks(call_id, tool, **arguments):
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return {**says(None), "tool_calls": [{"id": call_id, "type": "function", "function": function}]}


def answers(call_id, text):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def chat(order="W1", **fields):
    lookup = [asks("c1", "get_order", id=order), answers("c1", "paid")]
    return {"messages": [user(f"Où est {order}?"), *lookup, says("It is paid.")], **fields}


def claude_log():
    """One response over three lines, a failed call, a sub-agent, a compaction and an answer."""
    lines = []

    def line(kind, content=None, *, response=None, tokens=1, **fields):
        message = {"role": kind, "content": content}
        if response:
            usage = {"input_tokens": 5, "cache_read_input_tokens": 100, "output_tokens": tokens}
            message |= {"id": response, "model": "claude", "usage": usage}
        place = {"uuid": f"u{len(lines)}", "parentUuid": f"u{len(lines) - 1}", "sessionId": "s"}
        time = {"timestamp": f"2025-03-01T10:00:{len(lines):02}Z"}
        lines.append({"type": kind, "message": message, **place, **time, **fields})

    def use(call_id, name, **arguments):
        return [{"type": "tool_use", "id": call_id, "name": name, "input": arguments}]

    def result(call_id, text, **flags):
        return [{"type": "tool_result", "tool_use_id": call_id, "content": text, **flags}]

    line("user", "Tidy up")
    line("assistant", [{"type": "thinking", "thinking": "Look first."}], response="m1")
    line("assistant", [{"type": "text", "text": "Looking."}], response="m1", tokens=4)
    line("assistant", use("t1", "Bash", command="rm x"), response="m1", tokens=30)
    line("user", result("t1", "No such file", is_error=True))
    line("assistant", use("t2", "Task", prompt="Find x", subagent_type="finder"), response="m2")
    line("user", "Find x", isSidechain=True, parentUuid=None)
    line("assistant", use("t3", "Read", path="log"), response="m3", isSidechain=True)
    line("user", result("t3", "Error: this is what the log says"), isSidechain=True)
    line("assistant", [{"type": "text", "text": "In /tmp."}], response="m4", isSidechain=True)
    line("user", result("t2", [{"type": "text", "text": "In /tmp."}]))
    line("system", subtype="compact_boundary", compactMetadata={"preTokens": 9000})
    line("user", "So far: x is in /tmp.", isCompactSummary=True)
    line("assistant", [{"type": "text", "text": "Done."}], response="m5", tokens=7)
    return lines


def codex_log():
    def item(kind, **payload):
        return "response_item", {"type": kind, **payload}

    def count(total):
        usage = {"input_tokens": total, "output_tokens": total // 10}
        return "event_msg", {"type": "token_count", "info": {"total_token_usage": usage}}

    records = [
        ("session_meta", {"id": "x", "cwd": "/work", "instructions": "Be brief."}),
        item("message", role="user", content=[{"type": "input_text", "text": "Patch it"}]),
        ("turn_context", {"model": "gpt"}),
        item("reasoning", summary=[{"type": "summary_text", "text": "Easy."}]),
        item("custom_tool_call", call_id="c1", name="apply_patch", input="*** Begin"),
        count(100),
        item("custom_tool_call_output", call_id="c1", output="Exit code: 1\nOutput:\nno"),
        count(100),
        ("hologram", {}),
        item("message", role="assistant", content=[{"type": "output_text", "text": "Failed."}]),
        count(350),
    ]
    return [
        {"timestamp": f"2025-03-01T10:00:{second:02}Z", "type": kind, "payload": payload}
        for second, (kind, payload) in enumerate(records)
    ]


def span(number, parent, start, end, attributes, *, trace=TRACE, **fields):
    """An OTLP span. Its times are seconds."""

    def tagged(value):
        if isinstance(value, int):
            return {"intValue": str(value)}
        return {"stringValue": value if isinstance(value, str) else json.dumps(value)}

    return {
        "traceId": trace,
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": f"span {number}",
        "startTimeUnixNano": str(int((1_750_000_000 + start) * 1e9)),
        "endTimeUnixNano": str(int((1_750_000_000 + end) * 1e9)),
        "attributes": [{"key": key, "value": tagged(value)} for key, value in attributes.items()],
        **fields,
    }


def otlp(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def model_attributes(prompt, reply, tokens=10):
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "m",
        "gen_ai.input.messages": json.dumps(prompt),
        "gen_ai.output.messages": json.dumps([reply]),
        "gen_ai.usage.input_tokens": tokens,
        "gen_ai.usage.output_tokens": 1,
    }


def tool_attributes(name, arguments, result):
    return {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": name,
        "gen_ai.tool.call.arguments": json.dumps(arguments),
        "gen_ai.tool.call.result": result,
    }


def agent_spans(trace=TRACE):
    """The chat of `chat()` in the order in which its spans end. One model call is two spans."""
    question, ask, result, answer = chat()["messages"]
    agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "support"}
    spans = [
        (3, 2, 1.1, 1.9, model_attributes([question], ask)),
        (2, 1, 1, 2, model_attributes([question], ask)),
        (4, 1, 3, 4, tool_attributes("get_order", {"id": "W1"}, "paid")),
        (5, 1, 5, 6, model_attributes([question, ask, result], answer, tokens=20)),
        (1, 0, 0, 7, {**agent, "gen_ai.usage.input_tokens": 30}),
    ]
    return [span(*fields, trace=trace) for fields in spans]
