import json

import pytest

from tracekit.events.chat import asked_calls
from tracekit.importers.fields import usage_of
from tracekit.importers.messages import messages_in

DELETE = {"type": "delete_file", "path": "a.py"}
KEYS = [{"type": "type", "text": "hello"}]
LOGS = [{"type": "logs", "logs": "2"}]


@pytest.mark.parametrize(
    ("item", "tool", "arguments", "result"),
    [
        ({"type": "apply_patch_call", "operation": DELETE}, "apply_patch", DELETE, None),
        ({"type": "computer_call", "actions": KEYS}, "computer", {"actions": KEYS}, None),
        ({"type": "computer_call", "action": KEYS[0]}, "computer", KEYS[0], None),
        ({"type": "program", "code": "f()"}, "program", {"code": "f()"}, None),
        (
            {"type": "code_interpreter_call", "code": "1+1", "outputs": LOGS},
            *("code_interpreter", {"code": "1+1"}, json.dumps(LOGS, separators=(",", ":"))),
        ),
        (
            {"type": "file_search_call", "queries": ["tax"], "results": [{"text": "19%"}]},
            *("file_search", {"queries": ["tax"]}, '[{"text":"19%"}]'),
        ),
        (
            {"type": "mcp_call", "name": "drop", "arguments": '{"n": 1}', "output": "Gone."},
            *("drop", {"n": 1}, "Gone."),
        ),
    ],
)
def test_a_built_in_call_keeps_its_arguments_and_output(item, tool, arguments, result):
    said = {"type": "message", "role": "assistant", "content": "Done."}
    items = [{**item, "id": "c1", "status": "completed"}, said]
    reply, *results = messages_in(items, "assistant")
    assert (asked_calls(reply), reply["content"]) == ([("c1", tool, arguments)], "Done.")
    assert [(m["tool_call_id"], m["content"]) for m in results] == [("c1", result)] * bool(result)


@pytest.mark.parametrize(
    "item",
    [
        {"type": "mcp_call", "id": "c1", "name": "drop", "arguments": "{}", "error": "No."},
        {"type": "apply_patch_call_output", "call_id": "c1", "status": "failed", "output": "No."},
    ],
)
def test_a_failed_item_is_an_error(item):
    result = messages_in([item], "user")[-1]
    assert (result["content"], result["is_error"]) == ("No.", True)


@pytest.mark.parametrize("kind", ["compaction", "mcp_list_tools", "item_reference"])
def test_an_item_that_nobody_typed_is_not_the_users(kind):
    [message] = messages_in([{"type": kind, "id": "i1"}], "user")
    assert message["role"] != "user" and message["content"] == [{"type": kind, "id": "i1"}]


def test_a_compaction_adds_its_tokens_to_the_replys():
    reply = {"input_tokens": 20, "output_tokens": 2}
    passes = [{"type": "compaction", "input_tokens": 100, "output_tokens": 5}]
    usage = usage_of({**reply, "iterations": [*passes, {"type": "message", **reply}]})
    assert usage[:2] == (120, 7)
