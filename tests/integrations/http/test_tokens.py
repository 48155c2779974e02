import pytest

import tracekit
from tests.integrations.http.serving import APPROVER, BACKEND, DOCUMENT, serving
from tracekit import TracekitError
from tracekit.integrations.http.tokens import Tokens


def every_route(session_id):
    for template, operations in DOCUMENT["paths"].items():
        path = template.format(session_id=session_id, event_id=f"{session_id}:2")
        yield from ((method.upper(), path) for method in operations)


def test_no_route_answers_without_a_token_or_to_another_sessions(server, agent):
    other = server.open()
    routes = list(every_route(agent.id))
    assert len(routes) == 19
    for method, path in routes:
        for token, status in [(None, 401), ("wrong", 401), (other.token, 403), ("tks_0", 403)]:
            server.using(token).send(method, path, status)


def test_only_the_approvers_token_answers_and_it_takes_no_steps(server, agent, approver):
    waiting = agent.refund(amount=900)
    for sender in (agent, server):
        for verb in ("approve", "reject"):
            assert "TRACEKIT_APPROVER_TOKEN" in sender.answer(waiting, verb, 403)["error"]
        sender.get("/v1/approvals", 403)
        sender.get("/v1/sessions", 403)
    assert agent.statuses() == ["awaiting"]
    agent.using(APPROVER).post("calls", 403, tool="lookup", arguments={})
    approver.post("/v1/sessions", 403, name="mine")


def test_a_python_session_is_out_of_the_backends_reach_but_not_the_approvers(
    server, approver, store
):
    @tracekit.tool
    def refund(order_id: str, amount: float):
        return "paid"

    settings = {"guards": store.path.parent / "guards.yaml", "store": store, "role": "support"}
    with tracekit.session("python", id="in/python", **settings):
        with pytest.raises(tracekit.ApprovalRequired) as waiting:
            refund("W1", 900)
        server.get("/v1/sessions/in%2Fpython/events", 403)
        server.post("/v1/sessions/in%2Fpython/calls", 403, tool="lookup", arguments={})
        assert approver.get("/v1/sessions/in%2Fpython")["status"] == "awaiting"
        approver.answer({"event_id": waiting.value.event_id.replace("/", "%2F")})
        assert refund("W1", 900) == "paid"


def test_an_agent_is_not_shown_the_text_of_its_guards(agent):
    agent.post("finish")
    assert "Over 200" not in str(list(agent.events()))
    assert "Over 200" in str(list(agent.using(APPROVER).events()))


def test_loopback_needs_no_token_except_to_answer(tmp_path):
    with serving(tmp_path, TRACEKIT_APPROVER_TOKEN=APPROVER) as server:
        agent, other = server.open(), server.open()
        anyone = agent.using(None)
        waiting = anyone.refund(amount=900)
        assert next(anyone.events())[1]["kind"] == "session_start"
        anyone.answer(waiting, status=401)
        agent.answer(waiting, status=403)
        agent.using(other.token).get("events", 403)
        for page in ({"Origin": "https://example.com"}, {"Host": "example.com"}):
            anyone.send("GET", "events", 403, headers=page)
        assert agent.using(APPROVER).answer(waiting)["status"] == "approved"


def test_the_two_tokens_must_differ():
    with pytest.raises(TracekitError, match="approve its own calls"):
        Tokens(BACKEND, BACKEND)


def test_the_document_is_published(server):
    assert server.using(None).request("GET", "/openapi.json").json() == DOCUMENT
