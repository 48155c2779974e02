"""The OpenAPI document, made from the table of routes."""

import inspect
import re
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaMode, models_json_schema

from tracekit.integrations.http.asked import MAX_KEY_CHARS
from tracekit.integrations.http.bodies import MAX_DEPTH, MAX_VALUES, Json
from tracekit.integrations.http.replies import Refused, Reply
from tracekit.integrations.http.routes import OPERATIONS, Operation
from tracekit.integrations.http.tokens import Sender
from tracekit.integrations.listening import MAX_BODY_BYTES

_SCHEMAS = "#/components/schemas/"
_ABOUT = (
    "Records an agent's steps and decides on them. A reply comes once its events are on disk. "
    f"A body holds at most {MAX_BODY_BYTES >> 20} MiB, {MAX_VALUES:,} values and {MAX_DEPTH} "
    "levels of nesting. On loopback, a server without TRACEKIT_SERVE_TOKEN asks for a token only "
    "to answer an approval."
)
_TOKENS = {
    Sender.BACKEND: "For the program that starts agents. It reaches the sessions opened over HTTP.",
    Sender.AGENT: "For an agent. Opening a session gives it, and it reaches that session alone.",
    Sender.APPROVER: "For whoever answers approvals. It reads every session, and takes no steps.",
}
_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A request that is sent again with its key gets its first reply.",
    "schema": {"type": "string", "minLength": 1, "maxLength": MAX_KEY_CHARS},
}


def document() -> Json:
    models: list[tuple[type[BaseModel], JsonSchemaMode]] = [(Refused, "serialization")]
    paths: dict[str, Json] = {}
    for operation in OPERATIONS:
        paths.setdefault(operation.path, {})[operation.method.lower()] = _described(operation)
        if operation.method == "POST":
            models.append((operation.takes, "validation"))
        if issubclass(operation.gives, Reply):
            models.append((operation.gives, "serialization"))
    schemas = models_json_schema(models, ref_template=_SCHEMAS + "{model}")[1]["$defs"]
    tokens = {
        sender.value: {"type": "http", "scheme": "bearer", "description": about}
        for sender, about in _TOKENS.items()
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "tracekit", "version": version("agent-tracekit"), "description": _ABOUT},
        "paths": dict(sorted(paths.items())),
        "components": {"schemas": schemas, "securitySchemes": tokens},
    }


def _described(operation: Operation) -> Json:
    parameters: list[Json] = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in re.findall(r"\{(\w+)\}", operation.path)
    ]
    responses = {"default": {"description": "Refused.", "content": _content(Refused)}}
    described: Json = {
        "operationId": operation.handler.__name__,
        "description": inspect.getdoc(operation.handler),
        "parameters": parameters,
        "responses": responses,
        "security": [
            {} if each is Sender.ANYONE else {each.value: []}
            for each in Sender
            if each in operation.senders
        ],
    }
    schema = operation.takes.model_json_schema()
    if operation.method == "POST":
        parameters.append(_KEY)
        body = {"required": "required" in schema, "content": _content(operation.takes)}
        described["requestBody"] = body
    else:
        fields = schema["properties"].items()
        parameters += [{"name": name, "in": "query", "schema": each} for name, each in fields]
    if issubclass(operation.gives, Reply):
        responses["200"] = {"description": "Done.", "content": _content(operation.gives)}
    else:
        parameters.append({"name": "Last-Event-ID", "in": "header", "schema": {"type": "string"}})
        events = {"text/event-stream": {"schema": {"type": "string"}}}
        responses["200"] = {"description": "The events.", "content": events}
        responses["204"] = {"description": "The session has ended, and no event is left."}
    return described


def _content(model: type[Any]) -> Json:
    return {"application/json": {"schema": {"$ref": _SCHEMAS + model.__name__}}}
