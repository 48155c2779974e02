"""Servers that race, die, stop and share a journal."""

import resource
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import pytest
import requests
from starlette.testclient import TestClient

from tests.conftest import ROOT
from tests.integrations.http.serving import APPROVER, TOKENS, serving
from tracekit import Store
from tracekit.gate import load_gate
from tracekit.integrations.http.server import Server
from tracekit.store import disk


def race(clients, work):
    start = threading.Barrier(len(clients))

    def run(client):
        start.wait()
        return work(client)

    with ThreadPoolExecutor(len(clients)) as pool:
        return list(pool.map(run, clients))


def outcomes(replies):
    return sorted(reply["outcome"] for reply in replies)


def test_twenty_clients_racing_for_one_refund_get_one(agent):
    assert outcomes(race([agent] * 20, lambda each: each.refund())) == ["allow"] + ["deny"] * 19


@pytest.mark.slow
def test_a_killed_server_loses_nothing_acknowledged_and_once_still_holds(tmp_path):
    replies, enough = {}, threading.Event()

    def refund_until_killed(agent):
        with suppress(requests.RequestException):
            for number in count():
                order = f"W{number}"
                replies[agent, order] = None
                replies[agent, order] = agent.refund(order, key=order)
                agent.finish(replies[agent, order], result=order)
                finished.add(replies[agent, order]["event_id"])
                if len(finished) >= 40:
                    enough.set()

    finished = set()
    with ThreadPoolExecutor(8) as pool, serving(tmp_path) as server:
        agents = [server.open() for _ in range(8)]
        waiting = agents[0].refund("big", 900)
        assert "APPROVER_TOKEN is set" in server.answer(waiting, status=403)["error"]
        running = pool.map(refund_until_killed, agents)
        assert enough.wait(120)
        server.process.kill()
        list(running)
    with serving(tmp_path) as server:
        for (agent, order), reply in replies.items():
            retried = agent.at(server).refund(order, key=order)
            assert retried["outcome"] == "allow"
            assert reply in (None, retried)
            assert agent.at(server).refund(order)["outcome"] == "deny"
        calls = [call for agent in agents for call in agent.at(server).get()["calls"]]
        assert finished <= {call["event_id"] for call in calls if call["status"] == "ok"}
        assert sum(call["status"] in ("ok", "running") for call in calls) == len(replies)
        assert server.get(f"/v1/approvals/{waiting['event_id']}")["status"] == "pending"

        # Told to stop, it ends the streams that would otherwise keep it up.
        stream = agents[0].at(server).events()
        next(stream)
        server.process.terminate()
        assert list(stream)
        assert server.process.stderr.read() == ""


def test_a_request_is_synced_once_before_its_reply_whatever_the_setting(monkeypatch):
    monkeypatch.setenv("TRACEKIT_SYNC", "0")
    synced, sync = [], disk.sync
    server = Server(Store(), load_gate(lambda step: True), token=None, approver_token=None)
    with TestClient(server.app, "http://localhost") as client:
        client.post("/v1/sessions", json={"name": "synced", "id": "s"})
        monkeypatch.setattr(disk, "sync", lambda fd: (sync(fd), synced.append(fd)))
        for path, body in [
            ("sessions/s/calls", {"tool": "look", "arguments": {}}),
            ("calls/s:2/result", {"result": 1}),
            ("sessions/s/messages", {"text": "Hi"}),
            ("sessions/s/model-calls", {"model": "m", "messages": []}),
            ("sessions/s/answers", {"text": "Done."}),
        ]:
            synced.clear()
            reply = client.post(f"/v1/{path}", json=body, headers={"Idempotency-Key": path})
            assert (reply.status_code, len(synced)) == (200, 1)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_call_that_the_disk_cannot_take_is_not_allowed_and_can_be_retried(server, agent):
    limits = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1, limits[1]))
    try:
        refused = agent.refund(key="k", status=503)
    finally:
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limits)
    assert str(server.store_path) not in refused["error"]
    assert agent.refund(key="k")["outcome"] == "allow"
    assert agent.statuses() == ["running"]


def test_two_servers_share_a_postgresql_journal(tmp_path, postgres_url):
    shared = {**TOKENS, "TRACEKIT_JOURNAL": postgres_url}
    with serving(tmp_path, **shared) as one, serving(tmp_path, **shared) as two:
        opened = race([one, two], lambda each: each.open(key="open", input="Hi"))
        assert opened[0].id == opened[1].id
        here, there = opened
        stream, clients = there.events(), opened * 10
        assert outcomes(race(clients, lambda each: each.refund())) == ["allow"] + ["deny"] * 19
        retries = race(clients, lambda each: each.refund("W2", key="same"))
        assert retries == [{**retries[0], "outcome": "allow"}] * 20

        asked = here.post("model-calls", model="m", messages=[])
        there.post(f"/v1/model-calls/{asked['event_id']}/result", message="Hi")
        waiting = here.refund("W3", 900)
        two.using(APPROVER).answer(waiting)
        assert outcomes(race(clients, lambda each: each.refund("W3", 900))).count("allow") == 1

        # More sessions than a server keeps open: the first is let go, and taken up again.
        for _ in range(33):
            one.open()
        assert here.refund("W2", key="same") == retries[0]
        one.process.kill()
        there.finish(waiting, result="paid")
        there.post("finish")
        streamed = [event["event_id"] for _, event in stream]
    records = Store(tmp_path / "store", journal=postgres_url).load(here.id).records
    assert streamed == [record.event_id for record in records]
    assert sum(record.kind == "input" for record in records) == 1


@pytest.mark.service
@pytest.mark.service
@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_the_node_example_runs(tmp_path):
    example = ROOT / "examples" / "node"
    guards = (example / "guards.yaml").read_text()
    with serving(tmp_path, guards, TRACEKIT_APPROVER_TOKEN=APPROVER) as server:
        command = ["node", example / "agent.mjs", server.url]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as node:
            try:
                first, repeat, waiting = (node.stdout.readline() for _ in range(3))
                server.using(APPROVER).answer({"event_id": waiting.split()[-1]})
                last = node.communicate(timeout=120)[0]
            finally:
                node.kill()
    assert "refunded 20 for W1" in first
    assert '"status":"denied"' in repeat
    assert "refunded 900 for W2" in last
    assert [trace.status for trace in Store().traces()] == ["completed"]
