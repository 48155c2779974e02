import socket
from itertools import islice
from urllib.parse import urlsplit

import tracekit


def test_events_come_live_and_resume_after_the_last_one_seen(agent, store):
    stream = agent.events()
    seen = list(islice(stream, 2))
    call = agent.call("lookup", text="two\n\ndata: lines")
    seen.append(next(stream))
    assert seen[-1][1]["event_id"] == call["event_id"]
    stream.close()
    agent.finish(call, result=1)
    stream = agent.events(after=seen[-1][0])
    agent.post("finish")
    seen += stream
    records = store.load(agent.id).records
    assert [event["event_id"] for _, event in seen] == [record.event_id for record in records]
    assert list(agent.events(after=call["event_id"])) == seen[3:]
    at_end = agent.request("GET", "events", headers={"Last-Event-ID": seen[-1][0]})
    assert at_end.status_code == 204
    for wrong in ("soon", "-1", "99", "other:1"):
        refused = agent.send("GET", "events", 400, headers={"Last-Event-ID": wrong})
        assert refused["field"] == "Last-Event-ID"


def test_events_of_another_process_come_too(agent, store):
    agent.refund(amount=900)
    stream = agent.events()
    (approval,) = (each for each in tracekit.approvals(store) if each.session_id == agent.id)
    approval.approve("ann")
    assert any(event["kind"] == "approval_answer" for _, event in stream)


def test_a_reader_that_reads_nothing_holds_up_no_agent(agent):
    address = urlsplit(agent.url)
    with socket.socket() as reader:
        reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        reader.connect((address.hostname, address.port))
        head = f"Host: localhost\r\nAuthorization: Bearer {agent.token}\r\n\r\n"
        reader.sendall(f"GET /v1/sessions/{agent.id}/events HTTP/1.1\r\n{head}".encode())
        assert reader.recv(12) == b"HTTP/1.1 200"
        for _ in range(12):  # more than the buffers between the two can hold
            agent.finish(agent.call("fetch"), result="." * 2**20)
        agent.post("finish")
    assert sum(event["kind"] == "tool_result" for _, event in agent.events()) == 12
