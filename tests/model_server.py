"""A scripted model on loopback. It speaks OpenAI's two APIs and Anthropic's, streamed or not.

    with ModelServer() as server:
        client = openai.OpenAI(base_url=server.openai_url, api_key="none")
        server.replies(calls(("refund", {"amount": 5})), "Done.")

With no script it calls the first tool on offer once, and then answers in text.
"""

import contextlib
import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest

from tests.model_wire import WIRES, Call, Reply


def calls(*asked, text=None):
    """A reply that asks for calls, each given as (tool, arguments) or (tool, arguments, id)."""
    return Reply(text, tuple(Call(*call) for call in asked))


class Request(NamedTuple):
    path: str
    body: dict

    @property
    def tools(self):
        """The schema of each tool on offer, by its name."""
        offered = [tool.get("function", tool) for tool in self.body.get("tools") or ()]
        return {t["name"]: t.get("parameters") or t.get("input_schema") or {} for t in offered}

    @property
    def items(self):
        """What was said, with each of Anthropic's tool results as an item of its own."""
        said = self.body.get("messages") or self.body.get("input")
        for item in [{"role": "user", "content": said}] if isinstance(said, str) else said:
            parts = item["content"] if isinstance(item.get("content"), list) else []
            yield from [part for part in parts if part.get("type") == "tool_result"] or [item]

    @property
    def results(self):
        """The text of each tool result since the user last spoke."""
        found = []
        for item in self.items:
            if item.get("role") == "tool" or item.get("type", "").endswith(("_result", "_output")):
                result = item.get("content", item.get("output"))
                found.append(result if isinstance(result, str) else json.dumps(result))
            elif item.get("role") == "user":
                found = []
        return found


def call_once_then_answer(request):
    if request.results or not request.tools or request.body.get("tool_choice") == "none":
        return "All done."
    name, schema = next(iter(request.tools.items()))
    return calls((name, plausible(schema, schema)))


def plausible(schema, root):
    """A value that fits a JSON Schema."""
    if "$ref" in schema:
        return plausible(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return plausible(options[0], root)
    if "enum" in schema or "const" in schema:
        return schema.get("enum", [schema.get("const")])[0]
    kind = schema.get("type", "string")
    if kind == "object":
        return {
            key: plausible(schema["properties"][key], root) for key in schema.get("required", ())
        }
    if kind == "array":
        return [plausible(schema.get("items", {}), root)]
    return {"integer": 20, "number": 20.0, "boolean": True, "null": None}.get(str(kind), "W1")


class ModelServer(ThreadingHTTPServer):
    """`script` is given a `Request`, and returns a text, a `Reply` or an HTTP error's status."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.anthropic_url = f"http://127.0.0.1:{self.server_port}"
        self.openai_url = f"{self.anthropic_url}/v1"
        self.script = call_once_then_answer
        self.requests = []
        self.closing = threading.Event()
        self.numbers = itertools.count(1)

    @property
    def environment(self):
        """The variables that point the vendors' clients here."""
        return {
            "OPENAI_BASE_URL": self.openai_url,
            "OPENAI_API_KEY": "none",
            "ANTHROPIC_BASE_URL": self.anthropic_url,
            "ANTHROPIC_API_KEY": "none",
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
            "LANGSMITH_TRACING": "false",
        }

    def replies(self, *replies):
        """Give these in turn, and the last one from then on."""
        waiting = list(replies)
        self.script = lambda request: waiting.pop(0) if len(waiting) > 1 else waiting[0]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        request = Request(self.path.partition("?")[0], body)
        self.server.requests.append(request)
        wire = WIRES.get(request.path.rpartition("/")[2])
        reply = self.server.script(request) if wire else 404
        with contextlib.suppress(OSError):  # the client has hung up
            if isinstance(reply, int):
                return self._send(reply, {"error": {"type": "error", "message": "Scripted fault."}})
            number = next(self.server.numbers)
            reply = (Reply(reply) if isinstance(reply, str) else reply).with_ids(number)
            if not body.get("stream"):
                return self._send(200, wire.whole(reply, body, number))
            return self._stream(wire.events(reply, body, number), reply)

    def _send(self, status, answer):
        data = json.dumps(answer).encode()
        self._begin(status, "application/json", "content-length", str(len(data)))
        self.wfile.write(data)

    def _stream(self, events, reply):
        self._begin(200, "text/event-stream", "transfer-encoding", "chunked")
        for event in events:
            kind = f"event: {event['type']}\n" if "type" in event else ""
            text = event if isinstance(event, str) else json.dumps(event)
            data = f"{kind}data: {text}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
            if reply.stop_after is not None and reply.stop_after in text:
                if reply.hang:
                    self.server.closing.wait()
                return
        self.wfile.write(b"0\r\n\r\n")

    def _begin(self, status, kind, *framing):
        self.send_response(status)
        for header in (("content-type", kind), ("retry-after-ms", "1"), framing):
            self.send_header(*header)
        self.send_header("connection", "close")
        self.end_headers()

    def log_message(self, *args):
        pass


@pytest.fixture
def model_server():
    with ModelServer() as server:
        yield server
