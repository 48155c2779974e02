"""The OpenAI Agents SDK on the Responses API, with a guardrail of the SDK's own."""

import asyncio
import json

import agents
import shop

from tracekit.integrations.openai_agents import TracekitRunner


@agents.tool_input_guardrail
def check_refund(data):
    args = json.loads(data.context.tool_arguments)
    if reason := shop.objection(shop.ORDERS.get(args["order_id"]), args["amount"]):
        return agents.ToolGuardrailFunctionOutput.reject_content(reason)
    return agents.ToolGuardrailFunctionOutput.allow()


@agents.function_tool
def get_order(order_id: str) -> str:
    return json.dumps(shop.ORDERS[order_id])


@agents.function_tool(tool_input_guardrails=[check_refund])
def refund(order_id: str, amount: float) -> str:
    return json.dumps(shop.pay.__wrapped__(order_id, amount))


agent = agents.Agent(
    "support", model="m", instructions=shop.INSTRUCTIONS, tools=[get_order, refund]
)


async def run(recording):
    said = []
    for turn in recording.user_turns:
        result = await TracekitRunner().run(agent, [*said, {"role": "user", "content": turn}])
        said = result.to_input_list()
    return result


if __name__ == "__main__":
    shop.record(lambda recording: asyncio.run(run(recording)))
