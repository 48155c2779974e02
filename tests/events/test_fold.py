import pickle

from tracekit.events.builder import TraceBuilder, now_us
from tracekit.events.trace import Trace


def session(clock=now_us):
    events = TraceBuilder("s", clock=clock)
    events.start("chat", {"role": "support"})
    return events


def calls(events):
    return [step for step in Trace(events.records).steps() if step.kind == "call"]


def test_a_step_never_sees_what_came_after_it():
    events = session()
    events.result(events.call("get", {"id": 1}), '{"id": 1, "total": 5}')
    events.call("refund", {"id": 1})
    events.result(events.call("get", {"id": 1}), {"id": 1, "total": 0})
    events.call("refund", {"id": 1})
    first, early, _, late = calls(events)
    assert late.latest("get", "id", 1)["total"] == 0
    assert early.latest("get", "id", 1)["total"] == 5
    assert first.latest("get", "id", 1) is None
    assert [step.history.count("refund", {"id": 1.0}) for step in (early, late)] == [0, 1]
    assert pickle.loads(pickle.dumps(early)).calls == early.calls


def test_a_failed_or_withheld_result_is_no_lookup():
    events = session()
    events.result(events.call("get", {"id": 1}), "Error: down", outcome="error")
    call = events.call("get", {"id": 1})
    events.about(call, "decision", {}, outcome="deny", parent=events.result(call, {"id": 1}).seq)
    events.call("refund", {})
    step = calls(events)[-1]
    assert [call.status for call in step.calls] == ["error", "withheld"]
    assert step.latest("get", "id", 1) is None


def test_the_conversation_before_a_call_does_not_hold_that_call():
    events = session()
    events.message({"role": "user", "content": "refund W1"})
    asked = [{"id": n, "function": {"name": "refund", "arguments": f'{{"n":{n}}}'}} for n in "12"]
    events.response(events.request("m"), {"role": "assistant", "tool_calls": asked})
    events.result(events.call("refund", {"n": 1}), "done")
    events.call("refund", {"n": 2})
    first, second = calls(events)
    assert first.messages == [{"role": "user", "content": "refund W1"}]
    assert [call["id"] for call in second.messages[1]["tool_calls"]] == ["1"]
    assert second.messages[2]["content"] == "done"


def test_the_clock_stops_while_a_session_waits_or_lies_dead():
    seconds = iter([0, 2, 100, 103, 500, 500, 504])
    events = session(lambda: next(seconds) * 10**6)
    events.add("state_change", {}, 0, outcome="awaiting")
    events.add("state_change", {}, 0, outcome="running")
    events.call("a", {})
    events.add("state_change", {}, 0, outcome="interrupted")
    events.add("state_change", {}, 0, outcome="running")
    events.call("b", {})
    assert [step.spent.elapsed_s for step in calls(events)] == [5, 9]


def test_a_reply_that_goes_out_as_an_output_is_one_answer():
    events = session()
    events.response(events.request("m", []), {"role": "assistant", "content": "Done."})
    output = events.output("Done.")
    [answer] = Trace(events.records).steps()
    assert (answer.event_id, answer.messages) == (output.event_id, [])
