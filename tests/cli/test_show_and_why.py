import contextlib

import pytest

import tracekit


@tracekit.tool
def fetch(url: str):
    return "\x1b]0;owned\x07[bold red]page"


def test_show_indents_what_belongs_to_a_call_and_keeps_trace_text_inert(cli):
    with tracekit.session("s", id="a", input="Read it", guards=lambda step: True):
        fetch("page")
    lines = cli("show", "a").stdout.splitlines()
    depth = {line.split()[1]: line.index(line.split()[1]) for line in lines[1:-2]}
    assert depth["input"] < depth["tool_call"] < depth["decision"] == depth["tool_result"]
    assert any(line.endswith(r"ok \x1b]0;owned\x07[bold red]page") for line in lines)


@pytest.mark.slow
def test_why_folds_a_loop_and_ends_on_the_decision(cli):
    with tracekit.session("s", id="a", guards=lambda step: len(step.calls) < 50) as session:
        messages = [{"role": "user", "content": "Read it"}]
        for turn in range(51):
            asked = {"id": f"{turn}", "function": {"name": "fetch", "arguments": '{"url": "u"}'}}
            messages.append({"role": "assistant", "tool_calls": [asked]})
            with session.model_call("m", messages[:-1]) as call:
                call.finish(messages[-1])
            with contextlib.suppress(tracekit.Denied):
                messages.append({"role": "tool", "tool_call_id": f"{turn}", "content": fetch("u")})
    [last] = cli("sql", "select event_id from tool_calls where outcome = 'deny'", "--json").json
    lines = cli("why", last["event_id"]).stdout.splitlines()
    assert "input user: Read it" in lines[2]
    assert any("48 more rounds (48 fetch)" in line for line in lines)
    assert "decision deny" in lines[-1]
    chain = cli("why", last["event_id"], "--json").json["chain"]
    assert sum(link["kind"] == "tool_call" for link in chain) == 51


def test_a_wrong_id_is_bad_usage(cli):
    with tracekit.session("s", id="a"):
        pass
    assert "ends at a:1" in cli("why", "a:9", status=2).stderr
    assert "not an event id" in cli("why", "a", status=2).stderr
    assert "Traceback" not in cli("show", "b", status=2).stderr


def test_show_folds_a_repeated_call_but_no_call_that_differs(cli):
    with tracekit.session("s", id="a", input="Read it"):
        for url in ["same"] * 30 + [f"page-{number}" for number in range(6)]:
            fetch(url)
    shown = cli("show", "a").stdout
    assert (shown.count('"same"'), shown.count('"page-')) == (2, 6)
    assert "28 more rounds (28 fetch)" in shown
    assert cli("show", "a", "--full").stdout.count('"same"') == 30
