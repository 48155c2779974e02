import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from tracekit.events.builder import TraceBuilder
from tracekit.events.trace import Trace
from tracekit.events.usage import Usage


def user(text):
    return {"role": "user", "content": text}


def assistant(text, *calls):
    asked = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
        for id, name, arguments in calls
    ]
    return {"role": "assistant", "content": text, **({"tool_calls": asked} if asked else {})}


def started():
    events = TraceBuilder("s")
    events.start("chat")
    return events


WINDOWS = {
    "growing": lambda turn, chat: chat,
    "sliding": lambda turn, chat: chat[-7:],
    "changing system prompt": lambda turn, chat: [{"role": "system", "content": f"{turn}"}, *chat],
    "summarised": lambda turn, chat: [user(f"summary {turn // 10}"), *chat[turn // 10 * 18 :]],
}


@pytest.mark.parametrize("window", WINDOWS.values(), ids=WINDOWS)
def test_every_request_is_rebuilt_in_full_while_each_message_is_stored_once(window):
    events, chat, sent, sizes = started(), [], {}, []
    for turn in range(100):
        chat.append(user(f"question {turn}."))
        context = list(window(turn, chat))
        request = events.request("m", context)
        sent[request.event_id] = context
        chat.append(assistant(f"answer {turn}."))
        events.response(request, chat[-1])
        sizes.append(sum(len(record.data) for record in events.records))
    trace, stored = Trace(events.records), b"".join(record.data for record in events.records)
    assert {id: trace.model_input(id)["messages"] for id in sent} == sent
    assert {stored.count(message["content"].encode()) for message in chat} == {1}
    assert sizes[99] < 2.2 * sizes[49]


messages = st.sampled_from([user("yes"), user("no"), assistant("ok"), assistant("sure?")])


@given(st.lists(st.tuples(st.lists(messages, max_size=6), st.booleans()), max_size=8))
def test_any_series_of_contexts_is_rebuilt_even_across_a_resumption(contexts):
    events, sent = started(), {}
    for context, resume in contexts:
        if resume:
            earlier, events = events.records, TraceBuilder("s")
            for record in earlier:
                events.absorb(record)
        request = events.request("m", context)
        events.response(request, assistant("ok"))
        sent[request.event_id] = context
    assert {id: Trace(events.records).model_input(id)["messages"] for id in sent} == sent


def test_a_second_yes_is_new_even_when_the_first_has_left_the_window():
    events = started()
    events.response(events.request("m", [user("yes")]), assistant("Refund 900 too?"))
    events.request("m", [assistant("Refund 900 too?"), user("yes")])
    events.call("refund", {})
    *_, step = Trace(events.records).steps()
    assert [m["content"] for m in step.messages] == ["yes", "Refund 900 too?", "yes"]


def test_a_reply_sent_back_without_its_extras_is_one_turn_of_the_conversation():
    events = started()
    events.response(events.request("m", [user("hi")]), {**assistant("hello"), "reasoning": "hm"})
    context = [user("hi"), assistant("hello"), user("bye")]
    request = events.request("m", context)
    events.call("leave", {})
    trace = Trace(events.records)
    assert trace.model_input(request.event_id)["messages"] == context
    assert list(trace.steps())[-1].messages == context


def test_a_call_that_only_the_context_shows_comes_on_record_with_its_result_stored_once():
    events = started()
    asking = assistant(None, ("c1", "lookup", '{"id": 1}'), ("c2", "lookup", '{"id": 2}'))
    reply = events.response(events.request("m", [user("hi")]), asking)
    answer = {"role": "tool", "tool_call_id": "c2", "content": "a long result"}
    request = events.request("m", [user("hi"), asking, answer])
    events.end()
    calls = [r for r in events.records if r.kind == "tool_call"]
    assert [(c.call_id, c.parent) for c in calls] == [("c2", reply.seq), ("c1", reply.seq)]
    assert sum(b"a long result" in record.data for record in events.records) == 1
    assert Trace(events.records).model_input(request.event_id)["messages"][-1] == answer


def test_usage_that_cannot_be_true_is_dropped():
    assert Usage(-1, 5, cost_usd=float("nan")).checked() == Usage(None, 5)


def test_events_are_frozen_models_that_name_their_cause():
    events = started()
    events.message(user("hi"))
    events.result(events.call("lookup", {"id": 1}), "found")
    _, said, call, result = Trace(events.records).events
    assert (call.tool, call.arguments, call.parent_id) == ("lookup", {"id": 1}, said.event_id)
    assert (result.status, result.result, result.parent_id) == ("ok", "found", call.event_id)
    with pytest.raises(ValidationError):
        call.tool = "other"
