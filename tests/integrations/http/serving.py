"""A real `tracekit serve`, and a client that holds each reply to the OpenAPI document."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from functools import cache

import jsonschema_rs
import orjson
import requests

from tracekit.integrations.http.openapi import document

BACKEND, APPROVER = "backend-secret", "approver-secret"
TOKENS = {"TRACEKIT_SERVE_TOKEN": BACKEND, "TRACEKIT_APPROVER_TOKEN": APPROVER}
GUARDS = """
tools:
  lookup: {effect: read}
  fetch: {effect: read, untrusted: true}
  refund: {effect: irreversible}
  email: {effect: irreversible}
limits: {tokens: 1000}
policy:
  - {allow: [lookup, fetch, refund, email], roles: [support]}
  - {deny: refund, when: 'context.?fraud.orValue(false)', reason: Under review.}
  - {escalate: refund, when: args.amount > 200, reason: Over 200.}
  - {deny: email, when: from_untrusted(args.to), reason: The address came from a page.}
verifiers:
  - {tools: refund, once: order_id}
  - {name: no-secrets-read, tools: lookup, steps: result, free_of: secrets}
  - {name: no-secrets-said, steps: answer, free_of: secrets}
"""
DOCUMENT = document()


@contextmanager
def serving(folder, guards=GUARDS, **environment):
    if not (path := folder / "guards.yaml").exists():
        path.write_text(guards)
    command = [sys.executable, "-m", "tracekit", "serve", "--guards", path, "--port", "0"]
    inherited = {name: value for name, value in os.environ.items() if "TRACEKIT" not in name}
    environment = {**inherited, "TRACEKIT_STORE": str(folder / "store"), **environment}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            ready = process.stderr.readline()
            assert ready.startswith("Gating agents"), ready + process.stderr.read()
            client = Client(ready.split()[-1], environment.get("TRACEKIT_SERVE_TOKEN"))
            client.process, client.store_path = process, folder / "store"
            yield client
        finally:
            process.kill()


class Client:
    def __init__(self, url, token=None, session_id=None):
        self.url, self.token, self.id = url, token, session_id

    def using(self, token):
        return Client(self.url, token, self.id)

    def at(self, server):
        return Client(server.url, self.token, self.id)

    def request(self, method, path, *, key=None, headers=None, **options):
        headers = {"Authorization": self.token and f"Bearer {self.token}", **(headers or {})}
        path = path if path.startswith("/") else f"/v1/sessions/{self.id}/{path}".rstrip("/")
        headers["Idempotency-Key"] = key
        return requests.request(method, self.url + path, headers=headers, timeout=120, **options)

    def send(self, method, path, status=200, **options):
        reply = self.request(method, path, **options)
        assert reply.status_code == status, reply.text
        _validator(method, reply.request.path_url.partition("?")[0], status).validate(reply.json())
        return reply.json()

    def get(self, path="", status=200, /, **query):
        return self.send("GET", path, status, params=query)

    def post(self, path, status=200, key=None, **body):
        return self.send("POST", path, status, key=key, json=body)

    def open(self, **fields):
        opened = self.post("/v1/sessions", **{"name": "support", "role": "support", **fields})
        return Client(self.url, opened["token"], opened["session_id"])

    def call(self, tool, key=None, call_id=None, status=200, **arguments):
        return self.post("calls", status, key, tool=tool, arguments=arguments, call_id=call_id)

    def refund(self, order_id="W1", amount=20, **options):
        return self.call("refund", order_id=order_id, amount=amount, **options)

    def finish(self, decision, status=200, **body):
        return self.post(f"/v1/calls/{decision['event_id']}/result", status, **body)

    def answer(self, decision, verb="approve", status=200, **body):
        path = f"/v1/approvals/{decision['event_id']}/{verb}"
        return self.post(path, status, **{"approver": "ann", **body})

    def statuses(self):
        return [call["status"] for call in self.get()["calls"]]

    def events(self, after=None):
        """Each event's id and data, as it comes."""
        reply = self.request("GET", "events", headers={"Last-Event-ID": after}, stream=True)
        assert reply.headers["Content-Type"].startswith("text/event-stream"), reply.text
        return _events(reply)


def _events(reply):
    with reply:
        for line in reply.iter_lines(None):
            if line.startswith(b"id: "):
                name = line[4:].decode()
            elif line.startswith(b"data: "):
                yield name, orjson.loads(line[6:])


def _validator(method, path, status):
    for template, operations in DOCUMENT["paths"].items():
        if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", template), path):
            responses = operations[method.lower()]["responses"]
            content = responses.get(str(status), responses["default"])["content"]
            return _compiled(content["application/json"]["schema"]["$ref"])
    raise AssertionError(f"{path} is not in the OpenAPI document")


@cache
def _compiled(reference):
    return jsonschema_rs.validator_for({"$ref": reference, "components": DOCUMENT["components"]})
