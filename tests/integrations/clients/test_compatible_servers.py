"""Replies as OpenAI-compatible servers and the vendors' built-in tools really send them."""

import json

import genai_prices
import pytest

import tracekit
from tracekit.events.chat import asked_calls

openai = pytest.importorskip("openai", reason="needs the openai extra")
anthropic = pytest.importorskip("anthropic", reason="needs the anthropic extra")
httpx2 = pytest.importorskip("httpx2")

HELLO = [{"role": "user", "content": "Hello"}]
USAGE = {"prompt_tokens": 10, "completion_tokens": 5}
FINISH = {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}


@pytest.fixture(autouse=True)
def session():
    with tracekit.instrument(), tracekit.session("s", id="s"):
        yield


def client(kind, **response):
    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, **response))
    http = httpx2.Client(transport=transport)
    return kind(base_url="http://127.0.0.1:1", api_key="none", http_client=http, max_retries=0)


def stream(*events, then=None):
    def body():
        yield from (f"data: {json.dumps(event)}\n\n".encode() for event in events)
        if then is not None:
            raise then
        yield b"data: [DONE]\n\n"

    chat = client(openai.OpenAI, content=body(), headers={"content-type": "text/event-stream"}).chat
    return chat.completions.create(model="gpt-5", messages=HELLO, stream=True)


def delta(**said):
    return {"choices": [{"index": 0, "delta": said}]}


def records(kind):
    return [record for record in tracekit.Store().load("s").records if record.kind == kind]


def reply():
    return records("model_response")[-1]


A, B = '{"n": 1}', '{"n": 2}'
SPELLINGS = {  # each piece is index, id, name, arguments
    "interleaved": [(0, "a", "f", ""), (1, "b", "f", ""), (0, None, None, A), (1, None, None, B)],
    "all index 0": [(0, "a", "f", A), (0, "b", "f", B[:3]), (0, None, None, B[3:])],
    "no index": [(None, "a", "f", A[:3]), (None, None, None, A[3:]), (None, "b", "f", B)],
    "no index or id": [(None, "", "f", A), (None, "", "f", B)],
    "one id for all": [(0, "a", "f", A), (1, "a", "f", B)],
    "name repeated": [(0, "a", "f", A[:3]), (0, "a", "f", A[3:]), (1, "b", "f", B)],
    "an id a piece": [(0, "a", "f", A[:3]), (0, "x", "", A[3:]), (1, "b", "f", B)],
    "an index a piece": [(1, "a", "f", A[:3]), (2, None, None, A[3:]), (3, "b", "f", B)],
}


@pytest.mark.parametrize("pieces", SPELLINGS.values(), ids=SPELLINGS)
def test_parallel_calls_stay_apart_however_they_are_numbered(pieces):
    calls = (
        {"index": index, "id": id, "function": {"name": name, "arguments": arguments}}
        for index, id, name, arguments in pieces
    )
    list(stream(*(delta(tool_calls=[call]) for call in calls), FINISH))
    asked = [call[1:] for call in asked_calls(reply().payload["message"])]
    assert asked == [("f", {"n": 1}), ("f", {"n": 2})]


@pytest.mark.parametrize(
    "last",
    [
        {"choices": [], "usage": USAGE},
        {**delta(), "usage": USAGE},
        {**delta(), "x_groq": {"usage": USAGE}},
        {"choices": [{"index": 0, "delta": {}, "usage": USAGE}]},
    ],
)
def test_usage_after_the_finish_is_on_record_when_the_caller_sees_the_finish(last):
    chunks = stream(delta(content="Hi"), FINISH, last)
    next(chunk for chunk in chunks if chunk.choices[0].finish_reason)
    assert (reply().outcome, reply().input_tokens, reply().output_tokens) == ("ok", 10, 5)
    assert len(list(chunks)) == 1


def test_a_stream_that_breaks_after_its_finish_still_delivers_it():
    chunks = stream(delta(content="Hi"), FINISH, then=httpx2.ReadError("cut"))
    assert [next(chunks).choices[0].finish_reason for _ in range(2)] == [None, "stop"]
    assert reply().outcome == "ok"


def test_half_an_emoji_loses_no_chunk():
    list(stream(delta(content="Hi \ud83d"), FINISH))
    assert reply().payload["message"]["content"] == "Hi \\ud83d"


def response(*output):
    usage = {"input_tokens": 1000, "output_tokens": 0, "input_tokens_details": {"cached_tokens": 0}}
    return {"id": "r", "model": "gpt-5", "output": list(output), "usage": usage}


def test_a_hosted_call_is_on_record_once_with_its_result():
    hosted = {"type": "mcp_call", "id": "m", "name": "drop", "arguments": A, "output": "Gone."}
    said = {"type": "message", "role": "assistant", "content": "Done."}
    responses = client(openai.OpenAI, json=response(hosted, said)).responses
    responses.create(model="gpt-5", input=HELLO)
    assert [result.payload["result"] for result in records("tool_result")] == ["Gone."]
    responses = client(openai.OpenAI, json=response(said)).responses
    responses.create(model="gpt-5", input=[*HELLO, hosted, said, *HELLO])
    assert [call.payload["arguments"] for call in records("tool_call")] == [{"n": 1}]


def test_a_compaction_is_a_model_call_and_repeats_none_of_the_conversation():
    kept = {"type": "function_call", "call_id": "c", "name": "f", "arguments": A}
    compacted = response(*HELLO, kept, {"type": "compaction", "encrypted_content": "x"})
    client(openai.OpenAI, json=compacted).responses.compact(model="gpt-5", input=HELLO)
    assert reply().input_tokens == 1000 and not asked_calls(reply().payload["message"])


def test_searches_and_the_service_tier_are_paid_for():
    search = {"type": "web_search_call", "id": "w", "action": {"type": "search", "query": "q"}}
    opened = {"type": "web_search_call", "id": "o", "action": {"type": "open_page", "url": "u"}}
    for body in (response(), response(search, opened), {**response(), "service_tier": "priority"}):
        client(openai.OpenAI, json=body).responses.create(model="gpt-5", input=HELLO)
    plain, searched, hurried = (record.cost_usd for record in records("model_response"))
    assert (searched - plain, hurried / plain) == pytest.approx((0.01, 2))


def claude(model, usage):
    body = {"type": "message", "model": model, "content": [], "usage": usage}
    return body, float(
        genai_prices.extract_usage(body, provider_id="anthropic").calc_price().total_price
    )


def test_anthropics_whole_bill_is_counted():
    usage = {
        "input_tokens": 10,
        "output_tokens": 5,
        "cache_creation_input_tokens": 100_000,
        "cache_creation": {"ephemeral_1h_input_tokens": 100_000, "ephemeral_5m_input_tokens": 0},
        "server_tool_use": {"web_search_requests": 10},
    }
    compaction = {"type": "compaction", "input_tokens": 180_000, "output_tokens": 3500}
    advice = {**compaction, "type": "advisor_message", "model": "claude-opus-4-6"}
    model = "claude-haiku-4-5"
    body, price = claude(model, {**usage, "iterations": [compaction, advice]})
    client(anthropic.Anthropic, json=body).messages.create(
        model=model, max_tokens=5, messages=HELLO
    )
    price += claude(model, compaction)[1] + claude("claude-opus-4-6", advice)[1]
    assert (reply().input_tokens, reply().cost_usd) == (460_010, pytest.approx(price))


@pytest.mark.parametrize("vendor", [openai, anthropic])
def test_a_client_that_lacks_a_name_which_tracekit_needs_is_refused(vendor, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(vendor._base_client.AsyncAPIClient, "_process_response")
        with pytest.raises(tracekit.TracekitError, match=f"{vendor.__name__} .*_process_response"):
            tracekit.instrument()
