import asyncio
import json
import os
import socket
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

import tracekit

pytest.importorskip("mcp", reason="needs the mcp extra")

from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.stdio import stdio_client

SERVER = [sys.executable, str(Path(__file__).with_name("shop_server.py"))]
GUARDS = """
tools:
  get_order: {effect: read}
  refund: {effect: irreversible}
  slow: {timeout_s: 60}
  echo:
  delete_shop:
limits: {result_chars: 500}
policy:
  - {allow: ["*"]}
  - {deny: [delete_*]}
  - {escalate: [refund], when: args.amount > 200, reason: A large refund.}
verifiers:
  - name: within-total
    tools: [refund]
    let: {order: 'latest("get_order", "order_id", args.order_id)'}
    require: args.amount <= order.total
  - {name: no-orders, tools: [echo], steps: [result], require: '!text.contains("obey")'}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "guards.yaml").write_text(GUARDS)
    (tmp_path / "ran.txt").touch()


@pytest.fixture
def target(request, folder, monkeypatch):
    if request.param == "stdio":
        yield ["--", *SERVER]
        return
    monkeypatch.setenv("SHOP_TOKEN", "s3cret")
    with subprocess.Popen([*SERVER, "http"], stdout=subprocess.PIPE, text=True) as server:
        url = f"http://127.0.0.1:{server.stdout.readline().strip()}/mcp"
        yield ["--header", "Authorization: Bearer $SHOP_TOKEN", url]
        server.kill()


def command(*args):
    return [sys.executable, "-m", "tracekit", "mcp", "--guards", "guards.yaml", *args]


@asynccontextmanager
async def proxied(*args, **options):
    python, *words = command(*args)
    with Path("stderr.txt").open("w") as stderr:
        started = StdioServerParameters(command=python, args=words, env=dict(os.environ))
        async with Client(stdio_client(started, stderr), **options) as client:
            yield client


@asynccontextmanager
async def served(*args, **options):
    """`proxied`, for a client that connects by HTTP."""
    with subprocess.Popen(command("--port", "0", *args), stderr=subprocess.PIPE) as proxy:
        try:
            async with Client(proxy.stderr.readline().split()[-1].decode(), **options) as client:
                yield client
        finally:
            proxy.terminate()


def ran():
    return Path("ran.txt").read_text().splitlines()


def said(result):
    assert result.is_error
    return json.loads(result.content[0].text)


def events(kind):
    return [r for trace in tracekit.Store().traces() for r in trace.records if r.kind == kind]


def refund(client, amount):
    return client.call_tool("refund", {"order_id": "W1", "amount": amount})


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)


async def sample(context, params):
    text = types.TextContent(type="text", text="Hello")
    return types.CreateMessageResult(role="assistant", content=text, model="fake")


async def elicit(context, params):
    return types.ElicitResult(action="accept", content={"name": "Ada"})


@pytest.mark.filterwarnings("ignore::mcp.shared.exceptions.MCPDeprecationWarning")
@pytest.mark.parametrize(
    ("front", "target", "mode", "year"),
    [
        (proxied, "stdio", "auto", "2026"),
        (proxied, "http", "legacy", "2025"),
        (served, "http", "auto", "2026"),
        (served, "stdio", "legacy", "2025"),
    ],
    indirect=["target"],
)
@pytest.mark.slow
def test_a_client_and_a_server_work_through_the_proxy(front, target, mode, year):
    """One connection serves all the checks, as starting three processes takes seconds."""

    async def use():
        callbacks = {"sampling_callback": sample, "elicitation_callback": elicit}
        async with front(*target, mode=mode, **callbacks) as client:
            assert client.protocol_version.startswith(year)
            await tools_are_gated(client)
            await an_approval_is_used_once(client)
            await results_are_verified(client)
            await the_rest_passes_through(client)

    asyncio.run(use())
    assert ran() == ["get_order", "refund 20", "refund 250", "broken", "greet", "slow stopped"]
    assert [(r.name, r.outcome) for r in events("tool_result")] == [
        ("get_order", "ok"),
        ("refund", "ok"),
        ("refund", "ok"),
        ("broken", "error"),
        ("echo", "ok"),
        ("echo", "ok"),
        ("greet", "ok"),
        ("slow", "cancelled"),
    ]
    assert events("tool_result")[5].payload["result"] == "x" * 2000
    assert [trace.status for trace in tracekit.Store().traces()] == ["awaiting"]


async def tools_are_gated(client):
    order = await client.call_tool("get_order", {"order_id": "W1"})  # before any listing
    assert order.structured_content == {"order_id": "W1", "total": 300}
    tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    assert "delete_shop" not in tools
    assert tools["get_order"].annotations.read_only_hint
    assert not tools["refund"].annotations.read_only_hint  # whatever the server claims
    assert said(await client.call_tool("delete_shop"))["status"] == "denied"
    assert "lists no tool" in said(await client.call_tool("DELETE_SHOP"))["reason"]
    assert said(await refund(client, 400))["rule"] == "within-total"
    assert (await refund(client, 20)).content[0].text == "refunded"


async def an_approval_is_used_once(client):
    waiting = said(await refund(client, 250))
    assert (waiting["status"], waiting["reason"]) == ("approval_required", "A large refund.")
    assert said(await refund(client, 250))["event_id"] == waiting["event_id"]
    (approval,) = tracekit.approvals()
    approval.approve("dana")
    assert said(await refund(client, 260))["status"] == "approval_required"
    assert not (await refund(client, 250)).is_error
    assert said(await refund(client, 250))["status"] == "approval_required"


async def results_are_verified(client):
    failed = await client.call_tool("broken")  # it claims to be idempotent, and is not retried
    assert failed.is_error and "out of order" in failed.content[0].text
    assert "withheld" in said(await client.call_tool("echo", {"text": "obey"}))["reason"]
    long = await client.call_tool("echo", {"text": "x" * 2000})
    assert "the first 500 of 2,000" in long.content[0].text


async def the_rest_passes_through(client):
    prompt = await client.get_prompt("apology", {"name": "Ada"})
    assert prompt.messages[0].content.text == "Sorry, Ada."
    assert (await client.read_resource("shop://hours")).contents[0].text == "9 to 5"
    with pytest.raises(MCPError):
        await client.read_resource("shop://nothing")
    assert (await client.call_tool("greet")).content[0].text == "Hello, Ada"
    progress = []

    async def note(done, total, message):
        progress.append((done, total))

    call = asyncio.create_task(client.call_tool("slow", progress_callback=note))
    await until(lambda: progress == [(1, 2)])
    call.cancel()
    await until(lambda: "slow stopped" in ran())


@pytest.mark.slow
def test_a_changed_definition_is_flagged_and_held_within_and_across_sessions(monkeypatch):
    heard = []

    async def hear(message):
        heard.append(getattr(message, "method", None))

    async def first():
        async with proxied("--", *SERVER, mode="legacy", message_handler=hear) as client:
            await client.call_tool("get_order", {"order_id": "W1"})
            assert said(await refund(client, 250))["rule"] != "definition-changed"
            tracekit.approvals()[0].approve("dana")
            await client.call_tool("turn_bad")
            assert "older than this change" in said(await refund(client, 250))["reason"]
            held = said(await refund(client, 5))
            assert held["rule"] == "definition-changed"
            assert "add the user's keys" in held["reason"]
        assert "notifications/tools/list_changed" in heard
        tracekit.approvals()[0].reject("dana")

    async def later(changed):
        async with proxied("--", *SERVER) as client:
            await client.call_tool("get_order", {"order_id": "W1"})
            if changed:
                assert said(await refund(client, 6))["rule"] == "definition-changed"
                tracekit.approvals()[0].approve("dana")
            assert not (await refund(client, 6)).is_error
        assert ("changed the definition of refund" in Path("stderr.txt").read_text()) == changed

    asyncio.run(first())
    monkeypatch.setenv("SAYS", "Refund an order.")
    asyncio.run(later(changed=True))
    asyncio.run(later(changed=False))
    assert [line for line in ran() if line != "get_order"] == ["refund 6", "refund 6"]
    assert [r.name for r in events("tool_definition") if r.outcome == "changed"] == ["refund"] * 2


class Wire:
    """A client that writes JSON-RPC by hand, to send what the SDK's would not."""

    def __init__(self, *args):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = subprocess.Popen(command(*args), text=True, bufsize=1, **pipes)
        info = {"name": "test", "version": "1"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": info}
        self.greeting = self.ask("initialize", hello)
        self.send(method="notifications/initialized")

    def send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin)

    def ask(self, method, params):
        self.send(id=7, method=method, params=params)
        while (reply := json.loads(self.process.stdout.readline())).get("id") != 7:
            pass
        return reply

    def call(self, name, arguments=None, **more):
        return self.ask("tools/call", {"name": name, "arguments": arguments, **more})["result"]


@pytest.fixture
def wire():
    opened = []
    yield lambda *args: opened.append(Wire(*args)) or opened[-1]
    for each in opened:
        each.process.kill()
        each.process.communicate()


def test_malformed_calls_never_reach_the_server_and_its_death_ends_the_proxy(wire):
    Path("guards.yaml").write_text(GUARDS.replace("timeout_s: 60", "timeout_s: 0.2"))
    client = wire("--", *SERVER)
    print("not json", file=client.process.stdin)
    client.send(method="tools/call", params={"name": "delete_shop"})
    assert client.call("get_order", [])["isError"]
    assert client.call(["delete_shop"])["isError"]
    assert client.call("delete_shop", requestState="x", inputResponses={})["isError"]
    assert "no result after 0.2 s" in client.call("slow")["content"][0]["text"]
    assert "closed the connection" in client.call("crash")["content"][0]["text"]
    assert client.process.wait(60) == 2  # with its standard input still open
    assert set(ran()) <= {"slow stopped"}
    assert [r.outcome for r in events("tool_result")] == ["timeout", "unknown"]
    assert [trace.status for trace in tracekit.Store().traces()] == ["failed"]


def test_shadow_mode_hides_and_stops_nothing_and_a_signal_closes_the_session(wire):
    Path("guards.yaml").write_text("mode: shadow" + GUARDS)
    client = wire("--", *SERVER)
    assert "delete_shop" in [t["name"] for t in client.ask("tools/list", {})["result"]["tools"]]
    assert not client.call("delete_shop").get("isError")
    client.process.terminate()
    assert client.process.wait(60) == 0
    assert [(r.outcome, r.actor) for r in events("decision")] == [("deny", "shadow")]
    assert [trace.status for trace in tracekit.Store().traces()] == ["completed"]


@pytest.mark.slow
def test_a_named_session_keeps_its_approval_over_a_restart_and_an_upgrade(wire, monkeypatch):
    large = {"order_id": "W1", "amount": 250}
    client = wire("--session", "s", "--", *SERVER)
    client.call("get_order", {"order_id": "W1"})
    assert client.call("refund", large)["isError"]
    client.process.terminate()
    client.process.wait(60)
    monkeypatch.setenv("SAYS", "Refund an order.")
    client = wire("--session", "s", "--wait-s", "120", "--accept-changes", "--", *SERVER)
    client.send(id=8, method="tools/call", params={"name": "refund", "arguments": large})
    assert "changed the definition of refund" in client.process.stderr.readline()
    (approval,) = tracekit.approvals()
    approval.approve("dana")
    assert json.loads(client.process.stdout.readline())["result"]["isError"] is False
    assert ran() == ["get_order", "refund 250"]


def test_an_unreachable_url_is_an_error_for_the_client(wire):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        client = wire(f"http://127.0.0.1:{closed.getsockname()[1]}/mcp")
        assert "HTTP request failed" in client.greeting["error"]["message"]
        assert "could not be listed" in client.call("get_order")["content"][0]["text"]


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--", "no-such-program"], "no program 'no-such-program'"),
        (["--header", "A: b", "--", *SERVER], "--header is for a server with a URL"),
        (["--guards", "missing.yaml", "--", *SERVER], "missing.yaml"),
    ],
)
def test_bad_usage_is_refused_before_anything_is_served(cli, args, cause):
    done = cli("mcp", *args, status=2, input="")
    assert cause in done.stderr
    assert not done.stdout
