"""`tracekit.instrument()` with the real clients, against a model server on loopback."""

import asyncio
import contextlib
import gc
import json
from typing import NamedTuple

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import tracekit
from tests.fake_judge import vote
from tests.model_server import Reply, calls
from tracekit.integrations.otel import TracekitSpanProcessor

openai = pytest.importorskip("openai", reason="needs the openai extra")
anthropic = pytest.importorskip("anthropic", reason="needs the anthropic extra")

HELLO = [{"role": "user", "content": "Hello"}]
USED = "SELECT status, input_tokens, output_tokens, cached_tokens, reasoning_tokens FROM llm_calls"
SAID = "SELECT status, response ->> 'content' FROM llm_calls"
FULL = ("ok", 1000, 20, 900, 5)
LONG = Reply("Your refund is on its way.", stop_after="refund", hang=True)


class Api(NamedTuple):
    name: str
    server: object

    def resource(self, is_async=False, **options):
        options = {"api_key": "none", "max_retries": 0, **options}
        if self.name == "messages":
            kind = anthropic.AsyncAnthropic if is_async else anthropic.Anthropic
            return kind(base_url=self.server.anthropic_url, **options).messages
        kind = openai.AsyncOpenAI if is_async else openai.OpenAI
        client = kind(base_url=self.server.openai_url, **options)
        return client.responses if self.name == "responses" else client.chat.completions

    def request(self, said=HELLO, **more):
        if self.name == "responses":
            return {"model": "gpt-4o-mini", "input": said, **more}
        return {"model": "gpt-4o-mini", "messages": said, "max_tokens": 50, **more}

    def create(self, said=HELLO, **more):
        return self.resource().create(**self.request(said, **more))

    def stream(self, resource):
        usage = {"stream_options": {"include_usage": True}} if self.name == "chat" else {}
        return resource.create(**self.request(stream=True, **usage))


@pytest.fixture(params=["chat", "responses", "messages"])
def api(request, model_server):
    return Api(request.param, model_server)


@pytest.fixture
def chat(model_server):
    return Api("chat", model_server)


@pytest.fixture(autouse=True)
def instrumented():
    with tracekit.instrument() as instrumentation:
        yield instrumentation


@pytest.fixture
def rows():
    return lambda query: [tuple(row.values()) for row in tracekit.Store().sql(query).to_pylist()]


@pytest.fixture
def limited(tmp_path):
    (tmp_path / "guards.yaml").write_text("limits: {tokens: 1500}")
    return tmp_path / "guards.yaml"


def test_a_call_is_recorded_with_no_session(api, rows):
    api.create()
    assert (rows(USED), rows(SAID)) == ([FULL], [("ok", "All done.")])
    assert rows("SELECT name, cost_usd > 0 FROM sessions") == [("default", True)]


def test_async_and_streamed_calls_give_the_same_record(api, rows):
    api.server.replies(calls(("refund", {"amount": 20}, "c1"), ("email", {}, "c2"), text="On it."))

    async def call_twice():
        await api.resource(is_async=True).create(**api.request())
        return [event async for event in await api.stream(api.resource(is_async=True))]

    api.create()
    assert len(list(api.stream(api.resource()))) == len(asyncio.run(call_twice())) > 5
    assert rows(USED) == [FULL] * 4
    for (text,) in rows("SELECT response FROM llm_calls"):
        reply = json.loads(text)
        asked = [(c["id"], json.loads(c["function"]["arguments"])) for c in reply["tool_calls"]]
        assert (reply["content"], asked) == ("On it.", [("c1", {"amount": 20}), ("c2", {})])


def test_every_way_to_read_a_response_is_recorded(api, rows):
    resource = api.resource()
    resource.with_raw_response.create(**api.request()).parse()
    with resource.with_streaming_response.create(**api.request()) as response:
        assert b"All done." in response.read()
    with resource.stream(**api.request()) as helper:
        helper.until_done()
    assert rows(SAID) == [("ok", "All done.")] * 3


def test_the_request_is_on_record_before_it_is_sent(api, rows):
    seen = []
    api.server.script = lambda request: seen.extend(rows(SAID)) or "Hi."
    api.create()
    assert seen == [(None, None)]


def test_a_conversation_is_kept_as_chat_and_a_call_hangs_on_its_reply(api, rows):
    def refund(amount: float) -> str:
        return "Refunded."

    harness, more = tracekit.Harness([refund]), {"chat": None, "responses": "instructions"}
    system = {key: "Be brief."} if (key := more.get(api.name, "system")) else {}
    said = HELLO if system else [{"role": "system", "content": "Be brief."}, *HELLO]
    api.server.replies(calls(("refund", {"amount": 20})), "Done.")
    with tracekit.session("s", id="a"):
        reply = api.create(said, **system)
        if api.name == "chat":
            turn = [reply.choices[0].message, harness.run(reply.choices[0].message.tool_calls[0])]
        elif api.name == "responses":
            turn = [*reply.output, harness.run(reply.output[0])]
        else:
            result = {"role": "user", "content": [harness.run(reply.content[0])]}
            turn = [{"role": "assistant", "content": reply.content}, result]
        api.create(iter([*said, *turn]) if api.name == "messages" else [*said, *turn], **system)
    assert api.server.requests[1].results == ["Refunded."]
    trace = tracekit.Store().load("a")
    last = trace.records[-2].event_id
    kinds = [record.kind for record in trace.causes(last)]
    assert kinds[1:6] == ["input", "model_request", "model_response", "tool_call", "tool_result"]
    assert [(m["role"], m["content"]) for m in trace.model_input(last)["messages"]] == [
        *(("system", "Be brief."), ("user", "Hello"), ("assistant", None), ("tool", "Refunded."))
    ]
    assert rows("SELECT count(*) FROM tool_calls") == [(1,)]


def test_an_error_is_recorded_once_however_often_the_client_tries(api, rows):
    api.server.replies(500)
    with pytest.raises((openai.InternalServerError, anthropic.InternalServerError)):
        api.resource(max_retries=2).create(**api.request())
    [(status, error)] = rows("SELECT status, error FROM llm_calls")
    assert (status, len(api.server.requests)) == ("error", 3) and "Scripted fault" in error


def test_a_request_that_makes_no_sense_is_left_for_the_server_to_refuse(chat, rows):
    chat.server.replies(400)
    with pytest.raises(openai.BadRequestError):
        chat.create([{"role": "user", "content": "Hi", "tool_calls": 3}, None])
    assert rows(SAID) == [("error", None)]


def read_a_little(stream):
    for event in stream:
        if "refund" in repr(event):
            break


def test_breaking_out_of_a_stream_keeps_the_partial_reply(api, rows):
    api.server.replies(LONG)
    read_a_little(api.stream(api.resource()))
    gc.collect()
    assert rows(SAID) == [("cancelled", "Your refund")]


def test_a_stream_that_is_never_closed_ends_with_its_session(chat, rows):
    chat.server.replies(LONG)
    with tracekit.session("s", id="a"):
        read_a_little(stream := chat.stream(chat.resource()))
    stream.close()
    assert rows(SAID) == [("cancelled", "Your refund")]
    assert tracekit.Store().load("a").records[-1].kind == "session_end"


def test_cancelling_a_streams_task_keeps_the_partial_reply(api, rows):
    api.server.replies(LONG)

    async def read():
        async for event in await api.stream(api.resource(is_async=True)):
            if "refund" in event.model_dump_json():
                asyncio.current_task().cancel()

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(read())
    assert rows(SAID) == [("cancelled", "Your refund")]


def test_a_stream_that_the_server_cuts_is_an_error(api, rows):
    api.server.replies(LONG._replace(hang=False))
    with pytest.raises((openai.APIConnectionError, anthropic.APIConnectionError)):
        list(api.stream(api.resource()))
    assert rows(SAID) == [("error", "Your refund")]


def test_a_spent_budget_reaches_the_caller_as_itself(api, limited):
    resource = api.resource(max_retries=3)
    with pytest.raises(tracekit.LimitReached), tracekit.session("s", guards=limited):
        for _ in range(10):
            resource.create(**api.request())
    assert len(api.server.requests) == 3  # two to spend it, and one to wrap up


def test_a_budget_counts_a_chat_stream_that_asked_for_no_usage(chat, limited, rows):
    with tracekit.session("s", guards=limited):
        text = "".join(chunk.choices[0].delta.content or "" for chunk in chat.create(stream=True))
    assert (text, rows(USED)) == ("All done.", [FULL])


def test_another_servers_stream_is_not_changed_where_no_budget_needs_it(chat, rows):
    list(chat.create(stream=True))
    assert "stream_options" not in chat.server.requests[0].body
    assert rows(SAID) == [("ok", "All done.")]


def test_it_covers_earlier_clients_and_is_idempotent_and_undoable(api, instrumented, rows):
    instrumented.undo()
    untouched = [module._base_client.SyncAPIClient.request for module in (openai, anthropic)]
    resource = api.resource()
    resource.create(**api.request())
    tracekit.instrument()
    tracekit.instrument()
    resource.create(**api.request())
    instrumented.undo()
    resource.create(**api.request())
    assert rows(USED) == [FULL]
    assert [m._base_client.SyncAPIClient.request for m in (openai, anthropic)] == untouched


def test_a_call_that_is_recorded_by_hand_counts_once_and_gains_its_tokens(api, rows):
    with tracekit.session("s") as session, session.model_call("gpt-4o-mini", HELLO) as call:
        api.create()
        call.finish("All done.")
    assert rows(USED) == [FULL]


def test_a_second_call_inside_one_that_is_recorded_by_hand_is_not_lost(chat, rows):
    with tracekit.session("s") as session, session.model_call("gpt-4o-mini", HELLO):
        chat.create()
        chat.create()
    assert rows(USED) == [FULL] * 2


def test_a_guards_model_calls_are_not_the_agents(chat, fake_judge, tmp_path, rows):
    fake_judge.replies(vote("pass"))
    judge = {"provider": "openai", "model": "m", "base_url": fake_judge.url}
    verifier = {"name": "j", "tools": ["ping"], "judge": {**judge, "criterion": "Is it fine?"}}
    (tmp_path / "judged.yaml").write_text(json.dumps({"verifiers": [verifier]}))
    ping = tracekit.tool(name="ping")(lambda: "pong")
    for guards in (tmp_path / "judged.yaml", lambda step: bool(chat.create())):
        with tracekit.session("s", guards=guards):
            ping()
    assert (len(fake_judge.requests), len(chat.server.requests), rows(USED)) == (1, 1, [])


def test_other_endpoints_are_left_alone(model_server, rows):
    client = openai.OpenAI(base_url=model_server.openai_url, api_key="none")
    with pytest.raises(openai.NotFoundError):
        client.embeddings.create(model="m", input="Hello")
    assert rows(USED) == []


@pytest.mark.parametrize("session", [contextlib.nullcontext, lambda: tracekit.session("s")])
def test_a_call_that_the_span_processor_sees_too_counts_once(model_server, rows, session):
    provider, spans = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(TracekitSpanProcessor())
    provider.add_span_processor(SimpleSpanProcessor(spans))
    api = Api("messages", model_server)
    resource = api.resource(open_telemetry={"tracer_provider": provider})
    with session():
        resource.create(**api.request())
        list(api.stream(resource))
    provider.shutdown()
    assert (len(spans.get_finished_spans()), rows(USED)) == (2, [FULL] * 2)
