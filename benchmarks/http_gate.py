"""Gated calls a second over HTTP, from 1 and 32 clients. Usage: [SECONDS] a round, 2 if none.

A call is two requests, the proposal and the result, under five guards. It is held against bare
routes on the same server, which parse each body and make the same two synced appends on a thread,
with no token, no validation and no gate. The two take turns, and each figure is a median of five.
Every client has a session of its own. Clients write to raw sockets, so that they cost little.
"""

import asyncio
import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tracekit.events.builder import TraceBuilder
from tracekit.gate import load_gate
from tracekit.integrations.http.server import Server
from tracekit.store import Store
from tracekit.store.writer import Writer

GUARDS = """
tools: {refund: {effect: irreversible}}
policy:
  - {allow: refund, roles: [support]}
  - {deny: refund, when: context.fraud_review}
  - {escalate: refund, when: args.amount > 200}
verifiers:
  - {tools: refund, require: args.amount > 0}
  - {tools: refund, once: order_id}
"""
TOKEN = "benchmark"
ROUNDS = 5
NUMBERS = count()


def serve(folder: Path) -> None:
    store = Store(folder / "store")
    sessions: dict[str, tuple[Writer, TraceBuilder]] = {}

    def append(name: str, body: dict[str, Any]) -> str:
        if "name" in body:
            sessions[name] = store.open(name, own=False), TraceBuilder(name)
        writer, events = sessions[name]
        written = len(events.records)
        writer.lock()
        if "name" in body:
            events.start(body["name"])
        elif "tool" in body:
            call = events.call(body["tool"], body["arguments"])
            for rule in ("positive", "once"):
                events.about(call, "verdict", {}, outcome="passed", rule=rule)
            events.about(call, "decision", {"reason": ""}, outcome="allow")
        else:
            events.result(events.records[-4], body["result"])
        writer.append(events.records[written:], sync=True)
        writer.unlock()
        return events.records[written].event_id

    async def bare(request: Request) -> Response:
        body = await request.json()
        name = request.path_params.get("id", f"bare-{next(NUMBERS)}").partition(":")[0]
        event_id = await run_in_threadpool(append, name, body)
        return JSONResponse({"session_id": name, "event_id": event_id, "outcome": "allow"})

    (folder / "guards.yaml").write_text(GUARDS)
    server = Server(store, load_gate(folder / "guards.yaml"), token=TOKEN, approver_token=None)
    paths = ("/bare/sessions/{id}/calls", "/bare/calls/{id}/result", "/bare/sessions")
    server.app.routes[:0] = [Route(path, bare, methods=["POST"]) for path in paths]
    server.app.routes.append(Route("/processor", lambda _: JSONResponse(time.process_time())))
    server.serve_at("127.0.0.1", 0, lambda url: print(url.rpartition(":")[2], flush=True))


async def client(
    port: int, prefix: str, keyed: bool, start: asyncio.Barrier, seconds: float
) -> int:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    token = TOKEN

    async def post(path: str, **body: Any) -> Any:
        data = json.dumps(body)
        key = f"Idempotency-Key: {next(NUMBERS)}\r\n" if keyed else ""
        head = (
            f"Host: localhost\r\nAuthorization: Bearer {token}\r\n{key}Content-Length: {len(data)}"
        )
        writer.write(f"POST /{prefix}/{path} HTTP/1.1\r\n{head}\r\n\r\n{data}".encode())
        headers = await reader.readuntil(b"\r\n\r\n")
        assert headers.startswith(b"HTTP/1.1 200"), headers
        size = int(headers.partition(b"content-length: ")[2].split()[0])
        return json.loads(await reader.readexactly(size))

    opened = await post("sessions", name="support", role="support", context={"fraud_review": False})
    token, calls = opened.get("token", TOKEN), 0
    await start.wait()
    deadline = time.perf_counter() + seconds
    while time.perf_counter() < deadline:
        arguments = {"order_id": f"W{calls}", "amount": 20}
        path = f"sessions/{opened['session_id']}/calls"
        decision = await post(path, tool="refund", arguments=arguments)
        assert decision["outcome"] == "allow", decision
        await post(f"calls/{decision['event_id']}/result", result={"status": "refunded"})
        calls += 1
    writer.close()
    return calls


def processor_s(port: int) -> float:
    """The time that the server has used."""
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/processor")
        return float(connection.getresponse().read())


async def one_round(
    port: int, prefix: str, keyed: bool, clients: int, seconds: float
) -> tuple[float, float]:
    """Calls a second, and the server's processor time for each in microseconds."""
    start = asyncio.Barrier(clients + 1)
    done = asyncio.gather(*(client(port, prefix, keyed, start, seconds) for _ in range(clients)))
    await start.wait()
    used_s, began = processor_s(port), time.perf_counter()
    calls = sum(await done)
    return calls / (time.perf_counter() - began), (processor_s(port) - used_s) / calls * 1e6


def measure(port: int, clients: int, seconds: float) -> None:
    ways = {"bare": ("bare", False), "gated": ("v1", False), "gated, with keys": ("v1", True)}
    rounds: dict[str, list[tuple[float, float]]] = {name: [] for name in ways}
    for _ in range(ROUNDS):
        for name, (prefix, keyed) in ways.items():
            rounds[name].append(asyncio.run(one_round(port, prefix, keyed, clients, seconds)))
    bare = statistics.median(rate for rate, _ in rounds["bare"])
    for name, found in rounds.items():
        rate, used_us = map(statistics.median, zip(*found, strict=True))
        print(
            f"{clients:>2} at once, {name}: {rate:,.0f} calls a second, {rate / bare:.2f} of bare, "
            f"{used_us:,.0f} µs of processor each"
        )


def main(seconds: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "benchmarks.http_gate", "serve", folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
            try:
                assert server.stdout is not None
                port = int(server.stdout.readline())
                for clients in (1, 32):
                    measure(port, clients, seconds)
            finally:
                server.kill()


if __name__ == "__main__":
    if sys.argv[1:2] == ["serve"]:
        serve(Path(sys.argv[2]))
    else:
        main(float(sys.argv[1]) if sys.argv[1:] else 2)
