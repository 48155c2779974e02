import json
import socket
import threading
from contextlib import contextmanager

import pytest

pytest.importorskip("mcp", reason="needs the mcp extra")

import uvicorn
from mcp.server.mcpserver import MCPServer
from starlette.testclient import TestClient

from tests.contract.driver import ROLE, SESSION_ID, Driver
from tracekit.harness.door import open_session
from tracekit.integrations.mcp import http
from tracekit.integrations.mcp.target import Upstream

HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "contract", "version": "1"},
}


class Mcp(Driver):
    """The proxy's HTTP side, in front of the SDK's own server on a thread."""

    def __init__(self, tools, guards, request):
        super().__init__(tools, guards, request)
        shop = MCPServer("shop", log_level="CRITICAL")
        for tool in tools:
            shop.add_tool(tool)
        listener = socket.create_server(("127.0.0.1", 0))
        self._url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        app = shop.streamable_http_app(json_response=True, stateless_http=True)
        self._server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()

    @contextmanager
    def connected(self):
        def begin(_):
            return open_session("mcp", id=SESSION_ID, guards=self.guards, role=ROLE, resends=False)

        with TestClient(http.application(Upstream([self._url]), begin, None)) as self._client:
            self._ask("initialize", HELLO)
            yield

    def call(self, ask):
        result = self._ask("tools/call", {"name": ask.tool, "arguments": ask.arguments})
        return "\n".join(block["text"] for block in result["content"])

    def close(self):
        self._server.should_exit = True
        self._thread.join()

    def _ask(self, method, params):
        request = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}
        response = self._client.post("/mcp", json=request)
        if method == "initialize":
            self._client.headers["mcp-session-id"] = response.headers["mcp-session-id"]
        return json.loads(response.text.rpartition("data: ")[2])["result"]


DRIVER = Mcp
