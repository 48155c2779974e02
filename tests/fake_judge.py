"""A loopback server that speaks for a judge's model, in OpenAI's protocol and in Anthropic's."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest


class Raw(NamedTuple):
    """An HTTP answer, given as it is."""

    status: int
    body: str = "{}"


class Cut(str):
    """A reply at which the model ran out of tokens."""


HANG = object()
DRIP = object()


def vote(verdict, reason="because", cites=()):
    return json.dumps({"reason": reason, "cites": list(cites), "verdict": verdict})


def fenced(evidence, tag):
    """The JSON lines inside one fence of a judge's prompt."""
    inside = evidence.split(f"<{tag}>\n")[1].split(f"\n</{tag}>")[0]
    return [json.loads(line) for line in inside.splitlines()]


class FakeJudge(ThreadingHTTPServer):
    """`script` is given the evidence, and returns a reply, Cut, Raw, HANG or DRIP."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = lambda evidence: vote("pass")
        self.requests = []
        self.headers = []
        self.closing = threading.Event()

    def replies(self, *replies):
        waiting = list(replies)
        self.script = lambda evidence: waiting.pop(0)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(request)
        self.server.headers.append(str(self.headers))
        reply = self.server.script(request["messages"][-1]["content"])
        if reply is HANG:
            self.server.closing.wait()
        elif reply is DRIP:
            self._begin(200, 10**6)
            with contextlib.suppress(OSError):
                while not self.server.closing.wait(0.05):
                    self.wfile.write(b" ")
        else:
            if not isinstance(reply, Raw):
                wrap = _message if self.path.endswith("/messages") else _completion
                reply = Raw(200, json.dumps(wrap(reply)))
            self._begin(reply.status, len(reply.body))
            self.wfile.write(reply.body.encode())

    def _begin(self, status, length):
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(length))
        self.send_header("retry-after-ms", "1")
        self.end_headers()

    def log_message(self, *args):
        pass


def _completion(text):
    message = {"role": "assistant", "content": text}
    finish = "length" if isinstance(text, Cut) else "stop"
    usage = {"prompt_tokens": 1000, "completion_tokens": 20}
    return {
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": usage | {"prompt_tokens_details": {"cached_tokens": 900}},
    }


def _message(text):
    return {
        "content": [{"type": "text", "text": text}],
        "stop_reason": "max_tokens" if isinstance(text, Cut) else "end_turn",
        "usage": {"input_tokens": 100, "cache_read_input_tokens": 900, "output_tokens": 20},
    }


@pytest.fixture
def fake_judge():
    pytest.importorskip("openai", reason="needs the openai extra")
    with FakeJudge() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()
