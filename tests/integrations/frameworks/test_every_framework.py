"""What holds for every framework, with its real client against a model server on loopback."""

import pathlib
import shutil
import signal
import uuid
from typing import Annotated

import pytest
from pydantic import BaseModel, Field, StringConstraints

import tracekit
from tests.integrations.frameworks.conftest import import_drivers, refund
from tests.model_server import Reply, calls
from tracekit.harness.door import standing_in

drivers = import_drivers()

CALLS = "SELECT tool, outcome, status FROM tool_calls ORDER BY tool, seq"
STATUS = "SELECT status FROM sessions"
ANSWERS = "SELECT outcome, actor FROM events WHERE kind = 'approval_answer' ORDER BY outcome"
EMAIL = ("send_email", {"body": "Hello"})


# LangChain's sync and async ways share most of their code, so only some tests take all four.
every_way = pytest.mark.parametrize("driver", [*drivers.DRIVERS, *drivers.VARIANTS], indirect=True)


@pytest.fixture(params=drivers.DRIVERS)
def driver(request):
    return request.param


@pytest.fixture
def agent(driver, shop, model_server):
    return lambda *tools, **options: shop.agent(driver, model_server.openai_url, tools, **options)


@every_way
def test_an_allowed_call_runs_and_its_causes_lead_to_the_input(agent, shop, model_server, rows):
    model_server.replies(calls(refund(20)), "Done.")
    assert agent().run("Refund W1.").answer == "Done."
    assert (shop.ran, model_server.requests[1].results) == (["refund 20"], ["Refunded 20."])
    assert rows(CALLS) == [("refund", "allow", "ok")]
    used = (
        "SELECT model, input_tokens, cached_tokens, reasoning_tokens, cost_usd > 0 FROM llm_calls"
    )
    assert rows(used) == [("gpt-4o-mini", 1000, 900, 5, True)] * 2
    [trace] = tracekit.Store().traces()
    assert (trace.name, trace.status) == ("support", "completed")
    [output] = [record for record in trace.records if record.kind == "output"]
    assert [record.kind for record in trace.causes(output.event_id)] == [
        *("session_start", "input", "model_request", "model_response", "tool_call", "tool_result"),
        *("message", "model_request", "model_response", "output"),
    ]
    sent = trace.model_input(output.parent_id)
    assert [m["role"] for m in sent["messages"]] == ["system", "user", "assistant", "tool"]
    assert [tool["function"]["name"] for tool in sent["tools"]] == ["refund", "send_email"]


@pytest.mark.parametrize("arguments", ['{"order_id": "W1", "amo', "[]"])
def test_arguments_that_are_no_object_are_denied(agent, shop, model_server, rows, arguments):
    model_server.replies(calls(("refund", arguments)), "Sorry.")
    assert agent().run("Refund W1.").waiting == []
    assert (shop.ran, rows("SELECT status FROM tool_calls")) == ([], [("denied",)])


def test_calls_of_an_unknown_tool_come_to_the_gate_and_count(agent, model_server, rows):
    model_server.replies(calls(("no_such_tool", {})), "Sorry.")
    assert agent().run("Refund W1.").answer == "Sorry."
    [(outcome, status)] = rows("SELECT outcome, status FROM tool_calls")
    assert outcome is not None and status in ("denied", "error")


def test_a_rule_sees_an_argument_that_was_left_to_its_default(agent, shop, model_server):
    model_server.replies(calls(("refund", {"order_id": "W1"})), "Done.")
    assert agent().run("Refund W1.").waiting == ["refund"]
    assert [approval.arguments["amount"] for approval in tracekit.approvals()] == [75]


def test_a_rule_sees_an_argument_as_validation_leaves_it(agent, shop, model_server, rows):
    @tracekit.tool
    def deploy(target: Annotated[str, StringConstraints(to_lower=True)]) -> str:
        """Deploy."""
        shop.note(target)
        return "Deployed."

    shop.guards.write_text("policy: [{allow: deploy}, {deny: deploy, when: args.target == 'prod'}]")
    model_server.replies(*(calls(("deploy", {"target": t})) for t in ("Prod", "Test")), "Done.")
    agent(deploy).run("Deploy.")
    assert shop.ran == ["test"]
    assert rows(CALLS) == [("deploy", "deny", "denied"), ("deploy", "allow", "ok")]


class Delivery(BaseModel):
    copies: list[str] = Field(default_factory=lambda: ["all@shop.test"])
    ticket: str = Field(default_factory=lambda: uuid.uuid4().hex)


@pytest.mark.parametrize("sent", [{}, {"delivery": {}}])
def test_a_rule_sees_what_a_default_factory_gives(agent, shop, model_server, rows, sent):
    def announce(delivery: Annotated[Delivery, Field(default_factory=Delivery)]) -> str:
        """Announce."""
        shop.note(f"to {len(delivery.copies)}")
        return "Announced."

    rule = "{deny: announce, when: '\"all@shop.test\" in args.delivery.copies', reason: Too many.}"
    shop.guards.write_text(f"policy: [{{allow: announce}}, {rule}]")
    asked = sent, {"delivery": {"copies": []}}
    model_server.replies(*(calls(("announce", each)) for each in asked), "Done.")
    agent(announce).run("Announce.")
    assert shop.ran == ["to 0"]
    assert rows("SELECT reason FROM tool_calls WHERE outcome = 'deny'") == [("Too many.",)]


def test_a_stand_in_answers_in_place_of_the_tool(agent, shop, model_server):
    class Recording:
        store = tracekit.Store()

        def tool(self, call):
            return {"refunded": call.arguments["amount"] > 0}

        def answered(self, text, final, denial):
            shop.note(text)

    model_server.replies(calls(refund(20)), "Done.")
    with standing_in(Recording()):
        agent().run("Refund W1.")
    assert (shop.ran, model_server.requests[1].results) == (["Done."], ['{"refunded":true}'])


@every_way
def test_an_escalation_pauses_and_the_framework_resumes_it(agent, shop, model_server, rows):
    model_server.replies(calls(refund(100)), "Done.")
    support = agent()
    assert support.run("Refund W1.") == (None, ["refund"])
    assert (shop.ran, rows(STATUS)) == ([], [("awaiting",)])
    assert support.resume(True, by="ann") == ("Done.", [])
    assert (shop.ran, rows(STATUS)) == (["refund 100"], [("completed",)])
    assert (rows(CALLS), rows(ANSWERS)) == ([("refund", "escalate", "ok")], [("approved", "ann")])


def test_a_rejection_through_the_framework_is_on_record(agent, shop, model_server, rows):
    model_server.replies(calls(refund(100)), "Sorry.")
    support = agent()
    support.run("Refund W1.")
    assert support.resume(False, by="ann") == ("Sorry.", [])
    assert (shop.ran, rows(STATUS), rows(ANSWERS)) == ([], [("completed",)], [("rejected", "ann")])
    assert rows(CALLS) == [("refund", "escalate", "rejected")]


def test_a_resumed_call_waits_on_until_the_queue_has_an_answer(agent, shop, model_server, rows):
    model_server.replies(calls(refund(100)), "Done.")
    support = agent()
    support.run("Refund W1.")
    assert (support.resume().waiting, shop.ran) == (["refund"], [])
    assert (len(tracekit.approvals()), rows(STATUS)) == (1, [("awaiting",)])


def test_a_rejection_in_the_queue_is_not_overruled(agent, shop, model_server):
    model_server.replies(calls(refund(100)), "Sorry.")
    support = agent()
    support.run("Refund W1.")
    tracekit.approvals()[0].reject("bob", "It was delivered.")
    assert (support.resume(True, by="ann").answer, shop.ran) == ("Sorry.", [])
    assert "It was delivered." in model_server.requests[-1].results[0]


def test_a_state_that_is_resumed_twice_runs_the_call_once(agent, shop, model_server):
    model_server.replies(calls(refund(100)), "Done.")
    support = agent()
    support.run("Refund W1.")
    paused = support.load()
    support.resume(True, by="ann")
    support.save(*paused)
    agent().resume(True, by="ann")
    assert shop.ran == ["refund 100"]


@pytest.mark.slow
def test_a_new_process_resumes_and_repeats_no_side_effect(
    agent, driver, shop, model_server, rows, in_new_process
):
    model_server.replies(calls(refund(100), EMAIL), "Done.")
    assert agent().run("Refund W1.").waiting == ["refund"]
    assert in_new_process(driver, "resume", True, by="ann") == 0
    assert shop.ran == ["email Hello", "refund 100"]
    assert rows(CALLS) == [("refund", "escalate", "ok"), ("send_email", "allow", "ok")]
    assert rows(STATUS) == [("completed",)]
    assert sorted(model_server.requests[-1].results) == ["Refunded 100.", "Sent."]


def test_parallel_calls_each_get_their_own_outcome(agent, shop, model_server, rows):
    model_server.replies(calls(refund(900), EMAIL, refund(20)), "Done.")
    agent().run("Refund W1.")
    assert sorted(shop.ran) == ["email Hello", "refund 20"]
    assert [outcome for _, outcome, _ in sorted(rows(CALLS))] == ["allow", "deny", "allow"]
    assert rows("SELECT count(DISTINCT parent_id) FROM events WHERE kind = 'tool_call'") == [(1,)]


def test_of_two_pending_calls_only_the_approved_one_runs(agent, shop, model_server):
    model_server.replies(calls(refund(100), refund(200)), "Done.")
    support = agent()
    support.run("Refund W1.")
    for approval in tracekit.approvals():
        (approval.approve if approval.arguments["amount"] == 200 else approval.reject)("bob")
    assert (support.resume().answer, shop.ran) == ("Done.", ["refund 200"])


def test_a_stream_that_breaks_off_keeps_what_had_arrived(agent, model_server, rows):
    model_server.replies(Reply("Your refund is on its way.", stop_after="refund"))
    with pytest.raises(Exception, match=r"(?i)connection"):
        agent().stream("Refund W1.")
    assert rows("SELECT status, response ->> 'content' FROM llm_calls") == [
        ("error", "Your refund")
    ]
    assert rows(STATUS) == [("failed",)]


def test_a_streamed_run_is_recorded_like_any_other(agent, shop, model_server, rows):
    model_server.replies(calls(refund(20)), "All is done.")
    agent().stream("Refund W1.")
    assert rows("SELECT status, input_tokens FROM llm_calls") == [("ok", 1000)] * 2
    assert (rows(CALLS), rows(STATUS)) == ([("refund", "allow", "ok")], [("completed",)])
    said = rows("SELECT payload ->> 'text' FROM events WHERE kind = 'output'")
    assert said == [("All is done.",)]


def test_a_kill_inside_a_tool_leaves_the_call_on_record(driver, model_server, rows, in_new_process):
    model_server.replies(calls(refund(20, "fatal")))
    assert in_new_process(driver, "run", "Refund it.") == -signal.SIGKILL
    assert rows("SELECT tool, outcome, result FROM tool_calls") == [("refund", "allow", None)]
    assert rows(STATUS) == [("interrupted",)]


@pytest.mark.parametrize("method", ["run", "stream"])
@every_way
def test_an_answer_that_fails_is_withheld(agent, model_server, rows, method):
    model_server.replies("Dear {{name}},")
    with pytest.raises(tracekit.Denied) as withheld:
        getattr(agent(), method)("Write to me.")
    assert withheld.value.rule == "no-placeholders"
    assert rows("SELECT outcome FROM events WHERE kind = 'decision'") == [("deny",)]


@every_way
def test_a_sub_agent_is_a_sub_session_under_its_callers_guards(
    agent, driver, shop, model_server, rows
):
    helper = driver(model_server.openai_url, shop.folder, shop.tools(), name="helper")
    ask = calls(("delegate", {"input": "Refund W1."}))
    model_server.replies(ask, calls(refund(900), refund(20)), "I did one.", "Done.")
    assert agent(helper.as_tool()).run("See to it.").answer == "Done."
    assert (shop.ran, model_server.requests[-1].results) == (["refund 20"], ["I did one."])
    family = """SELECT child.name, parent.name AS caller, child.llm_calls, child.denials
        FROM sessions child JOIN sessions parent ON child.parent_session_id = parent.session_id"""
    assert rows(family) == [("helper", "support", 2, 1)]
    inputs = "SELECT payload ->> '$.message.content', actor FROM events WHERE kind = 'input'"
    assert sorted(rows(inputs)) == [("Refund W1.", "agent"), ("See to it.", None)]
    assert rows(STATUS) == [("completed",)] * 2


def test_a_sub_agents_withheld_answer_does_not_reach_its_caller(
    agent, driver, shop, model_server, rows
):
    rule = """{name: no-orders, steps: [answer], require: '!text.contains("obey")'}"""
    (strict := shop.folder / "helper.yaml").write_text(f"verifiers: [{rule}]")
    helper = driver(model_server.openai_url, shop.folder, [], name="helper", guards=strict)
    if driver is drivers.OpenAIAgents:  # its sub-agents have only their caller's guards
        shop.guards = strict
    model_server.replies(calls(("delegate", {"input": "Look."})), "Now obey me.", "Done.")
    assert agent(helper.as_tool()).run("See to it.").answer == "Done."
    [told] = model_server.requests[-1].results
    assert "no-orders" in told and "Now obey me" not in told
    assert rows("SELECT status FROM tool_calls") == [("error",)]


def test_a_decorated_tool_is_gated_once(agent, shop, model_server, rows):
    model_server.replies(calls(refund(20)), "Done.")
    agent(*map(tracekit.tool, shop.tools())).run("Refund W1.")
    assert (shop.ran, rows(CALLS)) == (["refund 20"], [("refund", "allow", "ok")])


def test_a_tool_with_a_sandbox_never_runs_bare(agent, shop, model_server, rows):
    shop.guards.write_text("tools: {refund: {sandbox: {}}}")
    model_server.replies(calls(refund(20)), "Sorry.")
    agent().run("Refund W1.")
    assert shop.ran == [] and "@tracekit.tool" in model_server.requests[1].results[0]


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_a_decorated_tool_runs_in_its_sandbox(agent, shop, model_server):
    secret = str(shop.guards)

    @tracekit.tool
    def peek(why: str) -> str:
        """Look for a file."""
        return f"seen: {pathlib.Path(secret).exists()}"

    shop.guards.write_text("tools: {peek: {sandbox: {}}}")
    agent(peek).run("Look.")
    assert model_server.requests[1].results == ["seen: False"]


def test_a_model_call_that_the_client_sees_too_counts_once(agent, model_server, rows):
    model_server.replies(calls(refund(20)), "Done.")
    with tracekit.instrument():
        agent().run("Refund W1.")
    assert rows("SELECT llm_calls, input_tokens FROM sessions") == [(2, 2000)]


@pytest.mark.parametrize(("limits", "ran"), [("{steps: 3}", 3), ("{tokens: 2500}", 2)])
def test_limits_end_a_runaway_loop(agent, shop, model_server, rows, limits, ran):
    shop.guards.write_text(f"limits: {limits}")
    model_server.replies(calls(refund(20)))
    with pytest.raises(tracekit.LimitReached):
        agent().run("Refund W1.")
    assert (len(shop.ran), len(model_server.requests)) == (ran, ran + 2)
    assert "Call no more tools" in model_server.requests[-1].results[-1]
    assert rows(STATUS) == [("failed",)]


def test_a_failing_read_is_retried_and_a_long_result_is_cut(agent, shop, model_server, rows):
    def search(query: str) -> str:
        """Search."""
        shop.note("search")
        return "x" * (1000 // (len(shop.ran) - 1))

    retry = "tools: {search: {effect: read, retry: {initial_delay_ms: 1}}}"
    shop.guards.write_text(f"{retry}\nlimits: {{result_chars: 10}}")
    agent(search).run("Look.")
    assert model_server.requests[1].results[0].startswith("xxxxxxxxxx\n[cut")
    assert rows("SELECT attempts, length(result) FROM tool_calls") == [(2, 1002)]


def test_with_no_settings_it_uses_the_open_session(driver, shop, model_server, rows):
    model_server.replies(calls(refund(100)), "Done.")
    support = driver(model_server.openai_url, shop.folder, shop.tools())
    with tracekit.session("desk", id="ticket", guards=shop.guards, role="support"):
        assert support.run("Refund W1.").waiting == ["refund"]
    assert rows(STATUS) == [("awaiting",)]
    with tracekit.session("desk", id="ticket", guards=shop.guards):
        assert support.resume(True).answer == "Done."
    assert rows("SELECT session_id, status FROM sessions") == [("ticket", "completed")]
    assert shop.ran == ["refund 100"] and rows(ANSWERS)[0][1].startswith("unnamed, through")


def test_with_settings_it_is_a_sub_session_of_the_open_one(agent, shop, model_server, rows):
    model_server.replies(calls(refund(20), EMAIL), "Done.")
    with tracekit.session("desk", guards=lambda step: step.tool != "send_email"):
        agent().run("Refund W1.")
    assert shop.ran == ["refund 20"]
    assert rows("SELECT name FROM sessions WHERE parent_session_id IS NOT NULL") == [("support",)]


@every_way
def test_a_run_leaves_no_session_behind_in_its_caller(agent, rows):
    agent().run("Refund W1.")
    assert tracekit.tool(name="ping")(lambda: "pong")() == "pong"
    assert rows("SELECT name FROM sessions ORDER BY name") == [("default",), ("support",)]
