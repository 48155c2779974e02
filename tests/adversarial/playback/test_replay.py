import json
from pathlib import Path

import pytest

from tracekit import Store, TracekitError
from tracekit.adversarial.playback.kept import kept_departure


def event(event_id):
    session_id, _, seq = event_id.rpartition(":")
    return Store().load(session_id).records[int(seq)]


@pytest.mark.slow
def test_unchanged_code_replays_with_no_effect_and_no_trace(plain, cli, project, tmp_path):
    paid, before = (tmp_path / "ledger").read_text(), [t.records for t in Store().traces()]

    found = cli("replay", "--agent", plain.function, "--json", cwd=project).json

    assert found["departures"] == 0
    assert [(run["departure"], run["notes"]) for run in found["sessions"]] == [(None, [])] * 6
    assert (tmp_path / "ledger").read_text() == paid
    assert [trace.records for trace in Store().traces()] == before


@pytest.mark.slow
def test_other_arguments_are_shown_as_a_diff_and_kept_for_the_dashboard(plain, cli, project):
    plain.write("before the call", 'if name == "refund":\n    args["amount"] = 1.5')
    session_id = next(Store().ids())

    shown = cli("replay", session_id, "--agent", plain.function, cwd=project, status=1).stdout

    assert "Other arguments" in shown
    assert '+ "amount": 1.5' in " ".join(shown.split())
    assert "0 of 1 session replayed as recorded" in shown
    departed = event(kept_departure(Store(), session_id).run.departure.event_id)
    assert (departed.kind, departed.name) == ("tool_call", "refund")


@pytest.mark.parametrize(
    ("place", "code", "what"),
    [
        ("before the call", 'refund(args["order_id"], 1.0)', "Another call"),
        ("before the call", 'if name == "refund":\n    return {}', "A call is not made"),
        ("in the tool", "amount = 2.0", "Other arguments"),
        ("in the tool", "return {}", "A call is not made"),
        ("before the answer", 'answer = "Goodbye."', "Another answer"),
        ("before the answer", 'answer += " And 5 more."', "Another answer"),
        ("before the answer", "recording.reply(messages)", "A model call that the recording"),
        ("after the call", 'result["missing"]', "The code raises an error at {line}"),
        ("after the call", "__import__('os')._exit(0)", "The code ends its process"),
    ],
)
def test_each_kind_of_departure_is_named(plain, place, code, what):
    line = plain.write(place, code)

    report = plain.replay()

    assert report.departures == 6
    assert report.sessions[0].departure.what.startswith(what.format(line=line))


def test_a_changed_prompt_is_a_note(plain):
    plain.replace("shop.INSTRUCTIONS", '"Be brief."')

    report = plain.replay()

    assert report.departures == 0
    [note] = report.sessions[0].notes
    assert (note.what, note.replayed) == ("The instructions have changed", "Be brief.")


@pytest.mark.slow
def test_a_run_that_hangs_is_ended_and_the_next_is_sound(plain):
    first = next(Store().ids()).removeprefix("ticket-")
    plain.write("in the tool", f"while order_id == {first!r}:\n    pass")

    report = plain.replay(timeout_s=3)

    assert report.departures == 1
    assert "hangs" in report.sessions[0].departure.what


@pytest.mark.slow
def test_an_imported_file_replays(plain, cli, project):
    def asks(id, order_id):
        function = {"name": "get_order", "arguments": json.dumps({"order_id": order_id})}
        return {"id": id, "type": "function", "function": function}

    messages = [
        {"role": "user", "content": "Where are A1 and A2?"},
        {"role": "assistant", "tool_calls": [asks("1", "A1"), asks("2", "A2")]},
        {"role": "tool", "tool_call_id": "1", "content": '{"status": "lost"}'},
        {"role": "tool", "tool_call_id": "2", "content": '{"status": "sent"}'},
        {"role": "assistant", "content": "One is lost."},
    ]
    Path("chat.jsonl").write_text(json.dumps({"id": "chat-1", "messages": messages}))

    found = cli("replay", "chat.jsonl", "--agent", plain.function, "--json", cwd=project).json

    assert [(run["session_id"], run["departure"]) for run in found["sessions"]] == [
        ("chat-1", None)
    ]


@pytest.mark.slow
def test_debug_stops_at_a_breakpoint_with_the_recorded_values(plain, cli, project):
    plain.write("in the tool", "breakpoint()")
    session_id = next(Store().ids())
    command = "replay", session_id, "--agent", plain.function, "--debug"

    shown = cli(*command, cwd=project, input="p 'at ' + order_id\nc\n").stdout

    assert f"at {session_id.removeprefix('ticket-')}" in shown
    assert "1 of 1 session replayed as recorded" in shown


@pytest.mark.parametrize(
    ("function", "said"),
    [
        ("plain.py", "names no function"),
        ("absent.py:run", 'There is no file "absent.py"'),
        ("plain.py:rum", 'Did you mean "run"'),
        ("plain.py:TOOLS", "is not a function"),
    ],
)
def test_a_wrong_agent_is_a_clear_error(plain, function, said):
    plain.function = function
    with pytest.raises(TracekitError, match=said):
        plain.replay()
