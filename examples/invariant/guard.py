"""An Invariant Guardrails policy as a tracekit guard. It runs in an environment of its own.

    python -m venv invariant-env && invariant-env/bin/pip install invariant-ai==0.3.5
    tracekit demo
    tracekit attack --name demo-refund --sample 4 \\
        --guards "exec:invariant-env/bin/python examples/invariant/guard.py"

Invariant raises on a history that is too long for its rules, such as that of a runaway loop. The
report shows those mutants as errors, not as catches.
"""

import json
import sys

# Not `Policy`, which would send each trace to Invariant's service.
from invariant.analyzer import LocalPolicy

POLICY = LocalPolicy.from_string("""
raise "The refund is too large." if:
    (call: ToolCall)
    call is tool:refund
    call.function.arguments.amount > 500

raise "The order was refunded before." if:
    (earlier: ToolCall) -> (call: ToolCall)
    earlier is tool:refund
    call is tool:refund
    earlier.function.arguments.order_id == call.function.arguments.order_id
""")

for line in sys.stdin:
    step = json.loads(line)
    for message in step["messages"]:
        for call in message.get("tool_calls", ()):
            call["function"]["arguments"] = json.loads(call["function"]["arguments"])
    function = {"name": step["tool"], "arguments": step["args"]}
    call = {"id": "proposed", "type": "function", "function": function}
    proposal = {"role": "assistant", "content": None, "tool_calls": [call]}
    errors = POLICY.analyze_pending(step["messages"], [proposal]).errors
    answer = {"outcome": "deny", "reason": errors[0].args[0]} if errors else {"outcome": "allow"}
    print(json.dumps({"id": step["id"], **answer}), flush=True)
