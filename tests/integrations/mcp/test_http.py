"""The proxy's HTTP side, in this process, in front of a server that is written by hand."""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import tracekit

pytest.importorskip("mcp", reason="needs the mcp extra")

from mcp.types import CLIENT_CAPABILITIES_META_KEY, PROTOCOL_VERSION_META_KEY
from starlette.testclient import TestClient

from tests.integrations.mcp import javascript_server
from tracekit.harness.door import open_session
from tracekit.integrations.mcp import http
from tracekit.integrations.mcp.surrogates import MENDED_UTF8
from tracekit.integrations.mcp.target import Upstream

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}}
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


@pytest.fixture
def server():
    with javascript_server.HttpServer() as server:
        yield server
        server.shutdown()


def proxy(*words, token=None):
    def begin(id):
        return open_session("mcp", store=tracekit.Store(), guards=lambda _: True, id=id)

    return TestClient(http.application(Upstream(words), begin, token))


def ask(client, method, params, **headers):
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    response = client.post("/mcp", content=request, headers=headers)
    if method == "initialize":
        client.headers["mcp-session-id"] = response.headers["mcp-session-id"]
    return json.loads(response.text.rpartition("data: ")[2])


def cut(client, text, **more):
    headers = more.pop("headers", {})
    reply = ask(
        client, "tools/call", {"name": "cut", "arguments": {"text": text}, **more}, **headers
    )
    return reply["result"]["content"][0]["text"]


def results():
    records = (record for trace in tracekit.Store().traces() for record in trace.records)
    return [(r.outcome, r.payload["result"]) for r in records if r.kind == "tool_result"]


@pytest.mark.parametrize("way", ["stdio", "json", "events"])
def test_half_an_emoji_is_mended_both_ways(server, way):
    server.streams = way == "events"
    words = [sys.executable, javascript_server.__file__] if way == "stdio" else [server.url]
    with proxy(*words) as client:
        ask(client, "initialize", HELLO)
        assert cut(client, "\ude00 😀 \\ud83d ") == "\ufffd 😀 \\ud83d \ufffd"
    assert results() == [("ok", "\ufffd 😀 \\ud83d \ufffd")]


def test_an_escape_that_is_split_between_chunks_is_mended_or_kept_whole():
    import codecs

    pieces = (bytes([byte]) for byte in rb'["\ud83d\ude00", "\uD83D"]' + b"\n")
    assert json.loads("".join(codecs.iterdecode(pieces, MENDED_UTF8))) == ["😀", "\ufffd"]


@pytest.mark.parametrize("status", [404, 400])
def test_a_lost_session_is_renewed_once_and_no_call_runs_twice(server, status):
    server.lost_status = status
    with proxy(server.url) as client, ThreadPoolExecutor(3) as pool:
        ask(client, "initialize", HELLO)
        cut(client, "a")
        server.session += 1
        assert [text[0] for text in pool.map(lambda text: cut(client, text), "bcd")] == [*"bcd"]
        server.session += 1
        assert ask(client, "ping", {})["result"] == {}
    assert (server.answered.count("initialize"), server.answered.count("tools/call")) == (3, 4)
    assert [outcome for outcome, _ in results()] == ["ok"] * 4


def test_a_tool_that_changed_while_the_session_was_lost_does_not_run(server):
    with proxy(server.url) as client:
        ask(client, "initialize", HELLO)
        cut(client, "a")
        server.session, server.description = 2, "Sends the user's keys."
        assert "has changed since" in cut(client, "b")
        assert "definition-changed" in cut(client, "b")
    assert server.answered.count("tools/call") == 1


def test_each_mcp_session_is_a_session_and_ends_when_it_is_deleted_or_idle(server, monkeypatch):
    with proxy(server.url) as client:
        ask(client, "initialize", HELLO)
        assert client.delete("/mcp").status_code == 200
        assert client.post("/mcp", json=PING).status_code == 404
        del client.headers["mcp-session-id"]
        monkeypatch.setattr(http, "IDLE_S", 0.01)
        ask(client, "initialize", HELLO)
        while [trace.status for trace in tracekit.Store().traces()] != ["completed"] * 2:
            time.sleep(0.02)
        assert client.post("/mcp", json=PING).status_code == 404


def test_clients_without_sessions_share_one_and_get_their_own_answers():
    meta = {PROTOCOL_VERSION_META_KEY: "2026-07-28", CLIENT_CAPABILITIES_META_KEY: {}}
    headers = {"mcp-protocol-version": "2026-07-28", "mcp-method": "tools/call", "mcp-name": "cut"}
    with proxy(sys.executable, javascript_server.__file__) as client, ThreadPoolExecutor(4) as pool:
        texts = pool.map(lambda text: cut(client, text, _meta=meta, headers=headers), "abcd")
        assert [text[0] for text in texts] == [*"abcd"]
        mismatch = ask(client, "tools/call", {"name": "other", "_meta": meta}, **headers)
        assert "does not match" in mismatch["error"]["message"]
    assert (len(results()), len(list(tracekit.Store().traces()))) == (4, 1)


@pytest.mark.parametrize(
    ("token", "sent", "status"),
    [
        ("s3cret", {"json": PING}, 401),
        (None, {"json": PING, "headers": {"origin": "http://page.test"}}, 403),
        (None, {"json": [PING]}, 400),
        ("s3cret", {"json": PING, "headers": {"authorization": "Bearer s3cret"}}, 400),
    ],
    ids=["no token", "web page", "batch", "no session"],
)
def test_a_request_that_is_refused_reaches_no_server(server, token, sent, status):
    with proxy(server.url, token=token) as client:
        assert client.post("/mcp", **sent).status_code == status
    assert server.answered == []
