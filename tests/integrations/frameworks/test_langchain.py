import pytest

import tracekit
from tests.integrations.frameworks.conftest import import_drivers, refund
from tests.model_server import calls

drivers = import_drivers()

from langchain.agents import create_agent  # noqa: E402
from langchain.agents.middleware import HumanInTheLoopMiddleware  # noqa: E402
from langgraph.types import Command  # noqa: E402

ASK = {"messages": [("user", "Refund W1.")]}


@pytest.fixture(params=[drivers.LangChain, drivers.LangGraph])
def support(request, shop, model_server):
    return shop.agent(request.param, model_server.openai_url)


def test_a_thread_is_one_session_over_its_turns(support, model_server, rows):
    model_server.replies("Hello.", calls(refund(20)), "Done.")
    support.run("Hi.")
    support.run("Refund W1.")
    assert rows("SELECT session_id, status, llm_calls FROM sessions") == [
        ("thread-1", "completed", 3)
    ]
    assert rows("SELECT count(*) FROM events WHERE name = 'user'") == [(2,)]


@pytest.mark.parametrize("answer", [True, {"approve": True}, {"approve": "other:1"}])
def test_a_resume_value_that_names_no_request_approves_nothing(support, shop, model_server, answer):
    model_server.replies(calls(refund(100)), "Done.")
    support.run("Refund W1.")
    assert "__interrupt__" in support.invoke(Command(resume=answer))
    assert (shop.ran, len(tracekit.approvals())) == ([], 1)


def test_an_answer_is_not_handed_on_to_another_call_of_the_node(shop, model_server):
    support = shop.agent(drivers.LangGraph, model_server.openai_url)
    model_server.replies(calls(refund(100), refund(200)), "Done.")
    support.run("Refund W1.")
    assert (support.resume(True, by="ann").waiting, shop.ran) == (["refund"], ["refund 100"])
    assert (support.resume(False, by="ann").answer, shop.ran) == ("Done.", ["refund 100"])


def test_an_approval_does_not_cover_arguments_that_were_edited_since(shop, model_server):
    support = shop.agent(drivers.LangGraph, model_server.openai_url)
    model_server.replies(calls(refund(100)), "Done.")
    state = support.invoke(ASK)
    reply, [asked] = state["messages"][-1], state["__interrupt__"]
    reply.tool_calls[0]["args"]["amount"] = 400
    support.graph.update_state(support.config, {"messages": [reply]}, as_node="think")
    state = support.invoke(Command(resume={"approve": asked.value["event_id"], "by": "ann"}))
    assert (shop.ran, state["__interrupt__"][0].value["arguments"]["amount"]) == ([], 400)


def test_a_withheld_answer_is_not_kept_in_the_thread(support, model_server):
    model_server.replies("Dear {{name}},")
    with pytest.raises(tracekit.Denied):
        support.run("Write to me.")
    assert [m.type for m in support.graph.get_state(support.config).values["messages"]] == ["human"]


def test_leaving_a_stream_of_updates_closes_the_session(support, model_server, rows):
    model_server.replies(calls(refund(20)), "Done.")
    updates = support.graph.stream(ASK, support.config)
    next(updates)
    updates.close()
    assert rows("SELECT status FROM sessions") == [("cancelled",)]


def test_a_sub_agents_escalation_pauses_and_resumes_the_whole_graph(shop, model_server, rows):
    url = model_server.openai_url
    helper = drivers.LangChain(url, shop.folder, shop.tools(), name="helper")
    support = shop.agent(drivers.LangChain, url, [helper.as_tool()])
    model_server.replies(calls(("delegate", {"input": "Go."})), calls(refund(100)), "Did.", "Done.")
    assert support.run("See to it.").waiting == ["refund"]
    assert rows("SELECT status FROM sessions") == [("awaiting",)] * 2
    assert (support.resume(True, by="ann").answer, shop.ran) == ("Done.", ["refund 100"])
    assert rows("SELECT status FROM sessions") == [("completed",)] * 2


def test_a_sub_agent_without_the_middleware_cannot_run_its_tools(shop, model_server, monkeypatch):
    # Other tests have decorated a function of this name, which would be taken to gate itself.
    monkeypatch.setattr("tracekit.integrations.langchain.listener.is_decorated", lambda name: False)

    class Bare(drivers.LangChain):
        def compile(self, model, tools, middleware):
            return create_agent(model, tools)

    url = model_server.openai_url
    support = shop.agent(drivers.LangChain, url, [Bare(url, shop.folder, shop.tools()).as_tool()])
    model_server.replies(calls(("delegate", {"input": "Go."})), calls(refund(900)), "Done.")
    with pytest.raises(tracekit.TracekitError, match="refund would run ungated"):
        support.run("See to it.")
    assert shop.ran == []


def test_a_pause_of_other_middleware_is_no_end_of_the_session(shop, model_server, rows):
    class Reviewed(drivers.LangChain):
        def compile(self, model, tools, middleware):
            both = [HumanInTheLoopMiddleware({"refund": True}), middleware]
            return create_agent(model, tools, middleware=both, checkpointer=self.saver)

    support = shop.agent(Reviewed, model_server.openai_url)
    model_server.replies(calls(refund(20)), "Done.")
    support.invoke(ASK)
    assert rows("SELECT status FROM sessions") == [("awaiting",)]
    support.invoke(Command(resume={"decisions": [{"type": "approve"}]}))
    assert rows("SELECT status, tool_calls FROM sessions") == [("completed", 1)]


def test_another_graph_in_the_process_is_left_alone(shop, model_server, rows):
    class Bare(drivers.LangChain):
        def compile(self, model, tools, middleware):
            return create_agent(model, tools)

    model_server.replies(calls(refund(900)), "Done.")
    shop.agent(Bare, model_server.openai_url).invoke(ASK)
    assert (shop.ran, rows("SELECT name FROM sessions")) == (["refund 900"], [])
