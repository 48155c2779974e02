"""An MCP server that writes JSON-RPC by hand, with the habits of JavaScript servers."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def answer(request, description="Cuts a text."):
    """`cut` gives its text and half an emoji."""
    params = request.get("params", {})
    if request["method"] == "initialize":
        result = {**params, "serverInfo": {"name": "js", "version": "1"}}
    elif request["method"] == "tools/list":
        result = {"tools": [{"name": "cut", "description": description, "inputSchema": {}}]}
    elif request["method"] == "tools/call":
        result = {"content": [{"type": "text", "text": params["arguments"]["text"] + "\ud83d"}]}
    else:
        result = {}
    return json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result})


class HttpServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/mcp"
        self.session, self.lost_status, self.streams = 1, 404, False
        self.description = "Cuts a text."
        self.answered = []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        wanted = None if request["method"] == "initialize" else str(server.session)
        if self.headers["mcp-session-id"] != wanted:
            error = {"code": -32000, "message": "No valid session ID provided"}
            refusal = json.dumps({"jsonrpc": "2.0", "id": None, "error": error})
            return self._send(server.lost_status, refusal)
        server.answered.append(request["method"])
        if "id" not in request:
            return self._send(202, "")
        reply = answer(request, server.description)
        if server.streams:
            return self._send(200, f"event: message\r\ndata: {reply}\r\n\r\n", "text/event-stream")
        return self._send(200, reply)

    def _send(self, status, body, kind="application/json"):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("mcp-session-id", str(self.server.session))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *args):
        pass


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            print(answer(request), flush=True)
