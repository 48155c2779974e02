import json
from contextlib import contextmanager

from tests.contract.driver import ROLE, SESSION_ID, Driver
from tracekit.integrations.claude_code.events import handle


class Hook(Driver):
    """Does with the hook's replies what Claude Code does, in a mode that shows no prompt."""

    @contextmanager
    def connected(self):
        self.request.getfixturevalue("monkeypatch").delenv("CLAUDE_PROJECT_DIR", raising=False)
        yield
        self._send("SessionEnd")

    def call(self, ask):
        call = {"tool_name": ask.tool, "tool_input": ask.arguments, "tool_use_id": ask.call_id}
        if reply := self._send("PreToolUse", **call):
            return reply["hookSpecificOutput"]["permissionDecisionReason"]
        try:
            result = self.tools[ask.tool](**ask.arguments)
        except ValueError as error:
            self._send("PostToolUseFailure", **call, error=str(error))
            return str(error)
        if reply := self._send("PostToolUse", **call, tool_response=result):
            result = [reply["hookSpecificOutput"]["updatedToolOutput"], reply["reason"]]
        return json.dumps(result)

    def _send(self, name, **fields):
        event = {"session_id": SESSION_ID, "hook_event_name": name, "permission_mode": "auto"}
        return handle({**event, **fields}, guards=str(self.guards), store=None, role=ROLE)


DRIVER = Hook
