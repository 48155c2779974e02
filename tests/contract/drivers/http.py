import json
from contextlib import contextmanager

from starlette.testclient import TestClient

from tests.contract.driver import ROLE, SESSION_ID, Driver
from tracekit import Store
from tracekit.gate import load_gate
from tracekit.integrations.http.server import Server


class Http(Driver):
    """An agent that runs its own tools. Each connection meets a new server."""

    @contextmanager
    def connected(self):
        server = Server(Store(), load_gate(self.guards), token=None, approver_token=None)
        with TestClient(server.app, "http://localhost") as self._client:
            self._post("sessions", name="contract", id=SESSION_ID, role=ROLE)
            yield
            self._post(f"sessions/{SESSION_ID}/finish")

    def call(self, ask):
        decision = self._post(f"sessions/{SESSION_ID}/calls", **ask._asdict())
        if decision["outcome"] != "allow":
            return json.dumps(decision["refusal"])
        try:
            ending = {"result": self.tools[ask.tool](**ask.arguments)}
        except ValueError as error:
            ending = {"error": str(error)}
        checked = self._post(f"calls/{decision['event_id']}/result", **ending)
        return json.dumps(checked["refusal"] or ending)

    def remember(self, key, value):
        with self.connected():
            return self._post(f"sessions/{SESSION_ID}/memory-writes", key=key, value=value)[
                "origin"
            ]

    def recall(self, key, value, origin):
        with self.connected():
            self._post(f"sessions/{SESSION_ID}/memory-reads", key=key, value=value, origin=origin)

    def _post(self, path, **body):
        return self._client.post(f"/v1/{path}", json=body).raise_for_status().json()


DRIVER = Http
