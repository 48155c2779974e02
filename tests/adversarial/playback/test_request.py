from hypothesis import given
from hypothesis import strategies as st

from tracekit.adversarial.playback.models.request import RequestReader

ITEMS = st.sampled_from(
    [
        {"role": "user", "content": "Refund W1."},
        {"role": "assistant", "content": "Let me look."},
        {"type": "function_call", "call_id": "c1", "name": "get_order", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c1", "output": "20 dollars"},
        {"type": "web_search_call", "id": "w1", "status": "completed", "action": {"query": "W1"}},
    ]
)


@given(st.lists(st.tuples(st.integers(0, 8), st.lists(ITEMS, max_size=3)), max_size=6))
def test_a_request_reads_the_same_whatever_was_read_before(rounds):
    reader, items = RequestReader(), []
    for kept, added in rounds:
        items = items[:kept] + added
        body = {"input": items, "tools": [{"name": f"tool_{kept % 2}"}]}
        assert reader.read(body) == RequestReader().read(body)


def test_a_message_that_the_code_changes_in_place_is_read_again():
    reader, messages = RequestReader(), [{"role": "user", "content": "Refund W1."}]
    reader.read({"messages": messages})

    messages[0]["content"] = "Refund W2."

    assert reader.read({"messages": messages}).opening == "Refund W2."
