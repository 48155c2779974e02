"""Has Inspect run an agent on its mock model, and says what Inspect's own reader finds in the log.

Run by Inspect's Python, with the folder for the logs as its argument.
"""

import json
import sys

from inspect_ai import Task, eval
from inspect_ai.agent import as_tool, react
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log, write_eval_log
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import model_graded_qa
from inspect_ai.tool import ToolError, tool

LONG = "paid " * 100  # Inspect keeps a text of this length as an attachment


@tool
def get_order():
    async def execute(order_id: str):
        """Look up an order.

        Args:
            order_id: The order's id.
        """
        if order_id != "W1":
            raise ToolError("no such order")
        return LONG

    return execute


def scripted(*steps):
    outputs = [
        ModelOutput.from_content("mockllm", step)
        if isinstance(step, str)
        else ModelOutput.for_tool_call("mockllm", *step)
        for step in steps
    ]
    for output in outputs:
        output.usage = ModelUsage(
            input_tokens=10, input_tokens_cache_read=90, output_tokens=5, total_tokens=105
        )
    return get_model("mockllm/model", custom_outputs=outputs, memoize=False)


clerk = react(name="clerk", description="Finds orders.", tools=[get_order()])
model = scripted(
    ("get_order", {"order_id": "W9"}),
    "Let me think.",
    ("clerk", {"input": "Find W1"}),
    ("get_order", {"order_id": "W1"}),
    ("submit", {"answer": "It is paid."}),
    ("submit", {"answer": "W1 is paid."}),
)
task = Task(
    name="orders",
    dataset=[Sample(input="Is W1 paid?", target="yes")],
    solver=react(tools=[get_order(), as_tool(clerk)]),
    scorer=model_graded_qa(model=scripted("GRADE: C")),
)
[log] = eval(task, model=model, log_dir=sys.argv[1], display="none")
log = read_eval_log(log.location)
write_eval_log(log, f"{sys.argv[1]}/copy.json")
[sample] = log.samples
print(
    json.dumps(
        {
            "status": log.status,
            "uuid": sample.uuid,
            "model_calls": sum(event.event == "model" for event in sample.events),
            "tools": sorted(event.function for event in sample.events if event.event == "tool"),
        }
    )
)
