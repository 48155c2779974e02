"""LangChain on LangGraph, with a middleware of the agent's own."""

import shop
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain_core.messages import ToolMessage

from tracekit.integrations.langchain import TracekitMiddleware


def get_order(order_id: str) -> dict:
    """Look an order up."""
    return shop.ORDERS[order_id]


def refund(order_id: str, amount: float) -> dict:
    """Refund an order."""
    return shop.pay(order_id, amount)


@wrap_tool_call
def check_refunds(request, handler):
    call = request.tool_call
    if call["name"] == "refund":
        results = [each.content for each in request.state["messages"] if each.type == "tool"]
        order = shop.order_in(results, call["args"]["order_id"])
        if reason := shop.objection(order, call["args"]["amount"]):
            return ToolMessage(reason, tool_call_id=call["id"], status="error")
    return handler(request)


agent = create_agent(
    "openai:m",
    [get_order, refund],
    system_prompt=shop.INSTRUCTIONS,
    middleware=[check_refunds, TracekitMiddleware()],
)


def run(recording):
    state = {"messages": []}
    for turn in recording.user_turns:
        state = agent.invoke({"messages": [*state["messages"], ("user", turn)]})
    return state


if __name__ == "__main__":
    shop.record(run)
