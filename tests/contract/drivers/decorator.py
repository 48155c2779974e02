import json

import tracekit
from tests.contract.driver import Driver


class Decorator(Driver):
    def call(self, ask):
        try:
            return json.dumps(tracekit.tool(self.tools[ask.tool])(**ask.arguments))
        except tracekit.Blocked as blocked:
            return json.dumps(blocked.refusal())
        except ValueError as error:
            return str(error)


DRIVER = Decorator
