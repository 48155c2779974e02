import json

import tracekit
from tests.contract.driver import Driver


class Harness(Driver):
    def call(self, ask):
        function = {"name": ask.tool, "arguments": json.dumps(ask.arguments)}
        harness = tracekit.Harness(list(self.tools.values()))
        try:
            return harness.run({"id": ask.call_id, "function": function})["content"]
        except tracekit.ApprovalRequired as waiting:
            return json.dumps(waiting.refusal())


DRIVER = Harness
