import asyncio
import sys

import pytest

import tracekit
from tests.conftest import ROOT
from tests.integrations.frameworks.conftest import import_drivers, refund, user_messages
from tests.model_server import calls

drivers = import_drivers()
agents = drivers.agents

CALLS = "SELECT tool, outcome, status FROM tool_calls ORDER BY seq"


@pytest.fixture
def agent(shop, model_server):
    return lambda *tools: shop.agent(drivers.OpenAIAgents, model_server.openai_url, tools)


def test_always_approve_covers_no_call_with_other_arguments(agent, shop, model_server):
    model_server.replies(calls(refund(100)), calls(refund(400)), "Done.")
    support = agent()

    async def approve_for_good():
        state = (await support.runner.run(support.agent, "Refund W1.")).to_state()
        state.approve(state.get_interruptions()[0], always_approve=True)
        await support.runner.run(support.agent, state, approver="ann")

    asyncio.run(approve_for_good())
    assert shop.ran == ["refund 100"]
    assert "approval_required" in model_server.requests[-1].results[-1]


def test_a_rejection_in_the_state_beats_an_approval_in_the_queue(agent, shop, model_server, rows):
    model_server.replies(calls(refund(100)), "Sorry.")
    support = agent()
    support.run("Refund W1.")
    tracekit.approvals()[0].approve("bob")
    assert (support.resume(False, by="ann").answer, shop.ran) == ("Sorry.", [])
    assert rows(CALLS) == [("refund", "escalate", "rejected")]


@pytest.mark.parametrize("amount", [20, 100])
def test_a_tools_own_need_of_approval_is_asked_once(agent, shop, model_server, amount):
    model_server.replies(calls(refund(amount)), "Done.")
    support = agent(agents.function_tool(shop.tools()[0], needs_approval=True))
    assert support.run("Refund W1.").waiting == ["refund"]
    assert [approval.rule for approval in tracekit.approvals()] == ["needs_approval"]
    assert (support.resume(True, by="ann").answer, shop.ran) == ("Done.", [f"refund {amount}"])


def test_the_agent_behind_a_handoff_is_gated_in_the_same_session(agent, shop, model_server, rows):
    billing = drivers.OpenAIAgents(model_server.openai_url, shop.folder, shop.tools(), "billing")
    support = agent(shop.tools()[1])
    support.agent.handoffs.append(billing.agent)
    model_server.replies(calls(("transfer_to_billing", {})), calls(refund(900)), "I may not.")
    assert (support.run("Refund W1.").answer, shop.ran) == ("I may not.", [])
    assert rows("SELECT llm_calls, denials FROM sessions") == [(3, 1)]


@pytest.mark.parametrize("answers", [(True,), ()])
def test_a_sub_agents_escalation_pauses_and_resumes_the_run(
    agent, shop, model_server, rows, answers
):
    helper = drivers.OpenAIAgents(model_server.openai_url, shop.folder, shop.tools(), "helper")
    support = agent(helper.as_tool())
    model_server.replies(calls(("delegate", {"input": "Go."})), calls(refund(100)), "Did.", "Done.")
    assert support.run("See to it.").waiting == ["refund"]
    assert rows("SELECT status FROM sessions") == [("awaiting",)] * 2
    if not answers:
        tracekit.approvals()[0].approve("bob")
    assert (support.resume(*answers).answer, shop.ran) == ("Done.", ["refund 100"])
    assert rows("SELECT status FROM sessions") == [("completed",)] * 2


def test_a_state_that_fits_two_sessions_needs_an_id(agent, model_server):
    model_server.replies(calls((*refund(100), "call_0")))
    support = agent()
    support.run("Refund W1.")
    support.run("Refund W1.")
    with pytest.raises(tracekit.TracekitError, match="Pass session_id="):
        support.resume(True)


def test_a_call_that_the_sdks_guardrail_stops_is_not_left_dangling(agent, shop, model_server, rows):
    @agents.tool_input_guardrail
    def never(data):
        return agents.ToolGuardrailFunctionOutput.reject_content("No.")

    model_server.replies(calls(refund(20)), "Sorry.")
    agent(agents.function_tool(shop.tools()[0], tool_input_guardrails=[never])).run("Refund W1.")
    assert (shop.ran, rows(CALLS)) == ([], [("refund", "allow", "denied")])


def test_the_users_hooks_and_filter_run_and_a_plain_run_is_untouched(
    agent, shop, model_server, rows
):
    class Hooks(agents.RunHooks):
        async def on_tool_end(self, context, agent, tool, result):
            shop.note(result)

    def briefly(data):
        return agents.run.ModelInputData(data.model_data.input, "Be brief.")

    async def run_both(support, **how):
        await support.runner.run(support.agent, "Refund W1.", session_id="a", **how)
        await agents.Runner.run(support.agent, "Refund W1.")

    model_server.replies(calls(refund(20)), "Done.", calls(refund(900)), "Done.")
    asyncio.run(run_both(agent(), hooks=Hooks(), run_config={"call_model_input_filter": briefly}))
    assert shop.ran == ["refund 20", "Refunded 20.", "refund 900"]
    assert rows("SELECT session_id, llm_calls FROM sessions") == [("a", 2)]
    assert rows("SELECT count(*) FROM events WHERE payload LIKE '%Be brief.%'") == [(1,)]


def test_the_tools_of_an_mcp_server_are_gated_and_resumed(agent, shop, model_server):
    from agents.mcp import MCPServerStdio

    script = ROOT / "tests" / "integrations" / "mcp" / "shop_server.py"
    program = {"command": sys.executable, "args": [str(script)], "cwd": shop.folder}
    support = agent(shop.tools()[1])

    async def run_and_approve():
        async with MCPServerStdio(program, client_session_timeout_seconds=None) as server:
            support.agent.mcp_servers.append(server)
            state = (await support.runner.run(support.agent, "Refund W1.")).to_state()
            assert shop.ran == []
            state.approve(*state.get_interruptions())
            await support.runner.run(support.agent, state)

    model_server.replies(calls(refund(900), refund(100)), "Done.")
    asyncio.run(run_and_approve())
    assert shop.ran == ["refund 100"]


def test_a_rule_reads_an_mcp_result_and_an_mcp_error_is_a_failure(agent, shop, model_server, rows):
    from agents.mcp import MCPServerStdio

    script = ROOT / "tests" / "integrations" / "mcp" / "shop_server.py"
    program = {"command": sys.executable, "args": [str(script)], "cwd": shop.folder}
    shop.guards.write_text(
        "verifiers: [{name: a, tools: refund, require: \"latest('get_order').total > 0\"}]"
    )
    support = agent(shop.tools()[1])

    async def run():
        async with MCPServerStdio(program, client_session_timeout_seconds=None) as server:
            support.agent.mcp_servers.append(server)
            await support.runner.run(support.agent, "Refund W1.")

    asked = [("get_order", {"order_id": "W1"}), refund(5), ("broken", {})]
    model_server.replies(*map(calls, asked), "Done.")
    asyncio.run(run())
    assert [status for _, _, status in rows(CALLS)] == ["ok", "ok", "error"]


@pytest.mark.parametrize(
    ("denied", "name"), [("billing.*", "billing.refund"), ("refund", "refund")]
)
def test_a_tool_in_a_namespace_is_gated_by_either_name(
    agent, shop, model_server, rows, denied, name
):
    shop.guards.write_text(f"policy: [{{allow: '*'}}, {{deny: '{denied}'}}]")
    tools = [agents.function_tool(shop.tools()[0])]
    support = agent(*agents.tool_namespace(name="billing", description="Money.", tools=tools))
    model, ask = support.agent.model, support.agent.model.get_response

    async def in_namespace(*args, **how):
        response = await ask(*args, **how)
        for item in response.output:
            if item.type == "function_call":
                item.namespace = "billing"
        return response

    model.get_response = in_namespace
    model_server.script = lambda request: "Done." if request.results else calls(refund(20))
    support.run("Refund W1.")
    assert (shop.ran, rows(CALLS)) == ([], [(name, "deny", "denied")])


def test_what_a_filter_adds_is_not_the_users(agent, model_server):
    def remind(data):
        added = {"role": "user", "content": "A summary."}
        return agents.run.ModelInputData([added, *data.model_data.input], None)

    model_server.replies("Done.")
    support = agent()
    asyncio.run(
        support.runner.run(support.agent, "Hi.", run_config={"call_model_input_filter": remind})
    )
    assert user_messages() == [("A summary.", "agent"), ("Hi.", None)]


def test_a_handoff_that_the_guards_name_is_gated(agent, shop, model_server, rows):
    billing = drivers.OpenAIAgents(model_server.openai_url, shop.folder, shop.tools(), "billing")
    shop.guards.write_text("policy: [{allow: '*'}, {deny: transfer_to_*, when: role == 'support'}]")
    support = agent(shop.tools()[1])
    support.agent.handoffs.append(billing.agent)
    model_server.replies(calls(("transfer_to_billing", {})), calls(refund(20)), "Done.")
    with pytest.raises(tracekit.Denied):
        support.run("Refund W1.")
    assert (shop.ran, rows(CALLS)) == ([], [("transfer_to_billing", "deny", "denied")])


@pytest.mark.parametrize("way", ["tool", "handler"])
def test_an_answer_that_is_not_the_models_is_gated(agent, shop, model_server, way):
    shop.guards.write_text("verifiers: [{name: a, steps: [answer], require: text == 'Done.'}]")
    support, how = agent(), {"max_turns": 1, "error_handlers": {"max_turns": lambda _: "Gave up."}}
    if way == "tool":
        support.agent.tool_use_behavior = "stop_on_first_tool"
    model_server.replies(calls(refund(20)))
    with pytest.raises(tracekit.Denied):
        asyncio.run(support.runner.run(support.agent, "Refund W1.", **how))
