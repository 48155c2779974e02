import gzip
import json
import os
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count

import pytest
import requests
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from tests.importers.samples import (
    TRACE,
    agent_spans,
    asks,
    calls_of,
    model_attributes,
    otlp,
    span,
    tool_attributes,
    user,
    write_lines,
)
from tests.integrations.otel.test_processor import LOOKUP, run_agent, summary
from tracekit import Store
from tracekit.importers import Report, import_traces
from tracekit.integrations.otel.receiver import Receiver
from tracekit.integrations.otel.server import MAX_BODY_BYTES

WHOLE = ("completed", 2, [10, 20], LOOKUP)
JSON = {"Content-Type": "application/json"}


@contextmanager
def serving(**environment):
    command = [sys.executable, "-m", "tracekit", "serve", "--port", "0"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | environment
    ) as server:
        try:
            yield server, server.stderr.readline().split()[-1] + "/v1/traces"
        finally:
            server.kill()


def test_the_stock_exporter_gets_through_with_a_token_and_not_without():
    with serving(TRACEKIT_SERVE_TOKEN="open-sesame") as (_, url):
        for headers in ({}, {"Authorization": "Bearer wrong"}):
            assert requests.post(url, json=otlp(*agent_spans()), headers=headers).status_code == 401
        token = {"Authorization": "Bearer open-sesame"}
        exporter = OTLPSpanExporter(url, headers=token, compression=Compression.Gzip, timeout=120)
        provider = TracerProvider()
        provider.add_span_processor(BatchSpanProcessor(exporter))
        run_agent(provider.get_tracer("test"))
        provider.shutdown()
    assert [summary(trace) for trace in Store().traces()] == [WHOLE]


def test_listening_beyond_loopback_needs_a_token(cli):
    assert "TRACEKIT_SERVE_TOKEN" in cli("serve", "--host", "0.0.0.0", status=2, timeout=60).stderr


def test_bad_requests_are_refused_and_the_good_part_of_one_is_kept():
    bomb = gzip.compress(b" " * (MAX_BODY_BYTES + 1))
    refusals = [
        (400, b"{", JSON),
        (400, b"[" * 100_000, JSON),
        (400, b'{"resourceSpans": 1}', JSON),
        (400, b'{"spans": []}', JSON),
        (400, b"\xff\xff", {"Content-Type": "application/x-protobuf"}),
        (400, gzip.compress(b"{}")[:-4], {**JSON, "Content-Encoding": "gzip"}),
        (403, b"{}", {**JSON, "Origin": "https://example.com"}),
        (413, bomb, {**JSON, "Content-Encoding": "gzip"}),
        (413, (b" " * 2**20 for _ in range(33)), JSON),
        (413, b"[" + b"0," * 6_000_000, JSON),
        (415, b"{}", {"Content-Type": "text/plain"}),
    ]
    with serving() as (_, url):
        for status, body, headers in refusals:
            assert requests.post(url, data=body, headers=headers).status_code == status
        reply = requests.post(url, json=otlp(*agent_spans(), span(9, 1, 0, 1, {}, traceId="no")))
    assert reply.json()["partialSuccess"]["rejectedSpans"] == "1"
    assert summary(Store().load(TRACE)) == WHOLE


def test_half_an_emoji_anywhere_in_a_span_loses_nothing():
    half = "cut \ud83d"
    spans = [
        span(1, 0, 0, 3, {"gen_ai.conversation.id": half, "gen_ai.agent.name": half}, name=half),
        span(2, 1, 0, 1, model_attributes([user(half)], asks(half, half, note=half))),
        span(3, 1, 1, 2, tool_attributes(half, {"note": half}, half), status={"message": half}),
        span(4, 1, 1, 2, {}, spanId=half),
    ]
    with serving() as (_, url):
        replies = [requests.post(url, json=otlp(*spans, *agent_spans("cd" * 16))) for _ in "12"]
    assert [reply.json()["partialSuccess"]["rejectedSpans"] for reply in replies] == ["1", "1"]
    assert summary(Store().load("cd" * 16)) == WHOLE
    spelt = r"cut \ud83d"
    assert calls_of(Store().load(spelt)) == [(spelt, {"note": spelt}, "ok", spelt)]


def test_what_the_store_cannot_take_is_not_acknowledged(store_path):
    with serving() as (_, url):
        (store_path / "journal").rename(store_path / "aside")
        (store_path / "journal").touch()
        assert requests.post(url, json=otlp(*agent_spans())).status_code == 503
        (store_path / "journal").unlink()
        (store_path / "aside").rename(store_path / "journal")
        assert requests.post(url, json=otlp(*agent_spans())).status_code == 200
    assert summary(Store().load(TRACE)) == WHOLE


@pytest.mark.slow
def test_a_killed_server_loses_nothing_acknowledged_and_retries_count_once():
    numbers, sent, acknowledged = count(1), [], []

    def request(n):
        attributes = tool_attributes("pay", {"n": n}, "paid")
        return otlp(span(n, 10**6, n, n + 0.5, attributes, trace=f"{n % 3 + 1:032x}"))

    def send(url, enough, target):
        with suppress(requests.RequestException):
            while True:
                sent.append(n := next(numbers))
                requests.post(url, json=request(n)).raise_for_status()
                acknowledged.append(n)
                if len(acknowledged) >= target:
                    enough.set()

    def stored():
        return sorted(call[1]["n"] for trace in Store().traces() for call in calls_of(trace))

    for more in (3, 17, 8):
        enough = threading.Event()
        with ThreadPoolExecutor(3) as pool, serving() as (_, url):
            for _ in range(3):
                pool.submit(send, url, enough, len(acknowledged) + more)
            assert enough.wait(120)
        assert set(acknowledged) <= set(stored())
    with serving() as (_, url):
        for n in sent:
            requests.post(url, json=request(n)).raise_for_status()
    assert stored() == sorted(sent)


@pytest.mark.parametrize("seed", range(6))
def test_spans_count_once_in_any_order_with_retries_and_restarts(seed):
    spans = agent_spans() * 2
    if seed:
        random.Random(seed).shuffle(spans)
    for each in spans:
        receiver = Receiver(Store())
        assert receiver.receive(otlp(each)) == []
        receiver.close()
    status, requests_made, used, calls = summary(Store().load(TRACE))
    assert (status, requests_made, sorted(used), calls) == WHOLE


def test_the_turns_of_a_conversation_are_one_session():
    receiver = Receiver(Store())
    named = {"gen_ai.conversation.id": "chat-1", **tool_attributes("pay", {}, "ok")}
    for n in (1, 2):
        receiver.receive(otlp(span(n, 0, n, n + 0.5, named, trace=f"{n:032x}")))
    [trace] = Store().traces()
    assert (trace.session_id, trace.status, len(calls_of(trace))) == ("chat-1", "completed", 2)


def test_a_file_of_spans_that_were_received_adds_nothing(tmp_path):
    Receiver(Store()).receive(otlp(*agent_spans()))
    file = write_lines(tmp_path / "spans.json", [otlp(*agent_spans())])
    assert import_traces([file], Store(), Report()).events == 0


def test_content_that_comes_as_log_events_is_kept_once():
    body = {"stringValue": json.dumps({"content": "Hi"})}
    event = {"traceId": TRACE, "spanId": "1" * 16, "eventName": "gen_ai.user.message", "body": body}
    with serving() as (_, url):
        for _ in range(2):
            logs = {"resourceLogs": [{"scopeLogs": [{"logRecords": [event]}]}]}
            requests.post(url.replace("traces", "logs"), json=logs).raise_for_status()
    assert [event.message["content"] for event in Store().load(TRACE).events[1:]] == ["Hi"]
