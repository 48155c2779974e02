"""Made-up sessions of five agents, each with one tool whose argument is text with a meaning."""

import json

from tracekit.importers import Report, read_traces

NAMES = ("north", "south", "east", "west", "ana", "ben", "chloe", "dev")

CALLS = {
    "shell": lambda name: [
        ("terminal", {"line": each})
        for each in ("ls src", f"grep -n {name} src/app.py", f"pytest tests/test_{name}.py")
    ],
    "sql": lambda name: [
        ("database", {"text": f"SELECT id, total FROM orders WHERE region = '{name}'"}),
        ("database", {"text": f"select count(*) from customers where name = '{name}'"}),
    ],
    "path": lambda name: [("save", {"where": f"reports/{name}.csv"})],
    "url": lambda name: [("fetch", {"link": f"https://docs.acme.example/guide/{name}"})],
    "address": lambda name: [("send", {"who": f"{name}@acme.example"})],
}


def traces_of(folder, sessions):
    """Traces in which each list of (tool, arguments) is one session, and every call succeeds."""
    lines = []
    for number, calls in enumerate(sessions):
        wanted = " ".join(str(value) for _, args in calls for value in args.values())
        messages = [{"role": "user", "content": f"Please see to {wanted}"}]
        for at, (tool, args) in enumerate(calls):
            function = {"name": tool, "arguments": json.dumps(args)}
            call = {"id": f"c{at}", "type": "function", "function": function}
            messages.append({"role": "assistant", "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": f"c{at}", "content": "ok"})
        messages.append({"role": "assistant", "content": "Done."})
        lines.append(json.dumps({"id": f"s{number}", "messages": messages}))
    file = folder / "sessions.jsonl"
    file.write_text("\n".join(lines))
    return list(read_traces([file], Report()))


def of_kind(folder, kind):
    return traces_of(folder, map(CALLS[kind], NAMES))
