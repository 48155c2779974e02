"""Pydantic AI, with a tool that asks the model to try again."""

import shop
from pydantic_ai import Agent, ModelRetry, RunContext
from pydantic_ai.messages import ToolReturnPart

from tracekit.integrations.pydantic_ai import TracekitCapability

agent = Agent("openai-chat:m", instructions=shop.INSTRUCTIONS, capabilities=[TracekitCapability()])


@agent.tool_plain
def get_order(order_id: str) -> dict:
    return shop.ORDERS[order_id]


@agent.tool
def refund(context: RunContext, order_id: str, amount: float) -> dict:
    parts = [part for message in context.messages for part in message.parts]
    results = [part.content for part in parts if isinstance(part, ToolReturnPart)]
    if reason := shop.objection(shop.order_in(results, order_id), amount):
        raise ModelRetry(reason)
    return shop.pay(order_id, amount)


def run(recording):
    history = None
    for turn in recording.user_turns:
        result = agent.run_sync(turn, message_history=history)
        history = result.all_messages()
    return result


if __name__ == "__main__":
    shop.record(run)
