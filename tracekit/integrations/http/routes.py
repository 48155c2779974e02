"""The one table of routes, from which both the server and its OpenAPI document are made."""

from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any, NamedTuple, get_args, get_type_hints

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from tracekit.errors import TracekitError
from tracekit.events.encoding import encode
from tracekit.events.record import split_event_id
from tracekit.harness.door import Door
from tracekit.integrations.http import approvals, control, steps, stream
from tracekit.integrations.http.asked import Asked
from tracekit.integrations.http.bodies import Fields, checked, parse_body
from tracekit.integrations.http.refusals import Refusal, refusal_response
from tracekit.integrations.http.replies import Reply
from tracekit.integrations.http.service import Service
from tracekit.integrations.http.tokens import Sender
from tracekit.integrations.listening import read_body

Handler = Callable[[Service, Asked[Any]], Awaitable[Reply | Response]]

_BACKEND = {Sender.ANYONE, Sender.BACKEND}
_AGENT = _BACKEND | {Sender.AGENT}
_APPROVER = {Sender.APPROVER}
_OVERSEER = _APPROVER | {Sender.ANYONE}


class Operation(NamedTuple):
    """The handler's annotations say what it takes and gives, and its docstring is published."""

    method: str
    path: str
    handler: Handler
    senders: set[Sender]

    @property
    def takes(self) -> type[Fields]:
        model: type[Fields] = get_args(get_type_hints(self.handler)["asked"])[0]
        return model

    @property
    def gives(self) -> type[Reply | Response]:
        model: type[Reply | Response] = get_type_hints(self.handler)["return"]
        return model


def _step(path: str, work: Callable[[Door, Asked[Any]], Reply]) -> Operation:
    gives: type[Reply] = get_type_hints(work)["return"]

    @wraps(work)
    async def handler(service: Service, asked: Asked[Any]) -> Reply:
        return await service.sessions.run(
            asked.session_id, lambda session: session.once(asked, gives, lambda d: work(d, asked))
        )

    return Operation("POST", path, handler, _AGENT)


_SESSION = "/v1/sessions/{session_id}"
_APPROVAL = "/v1/approvals/{event_id}"

OPERATIONS = (
    _step(f"{_SESSION}/calls", steps.propose_call),
    _step("/v1/calls/{event_id}/result", steps.finish_call),
    _step(f"{_SESSION}/messages", steps.add_message),
    _step(f"{_SESSION}/model-calls", steps.begin_model_call),
    _step("/v1/model-calls/{event_id}/result", steps.finish_model_call),
    _step(f"{_SESSION}/answers", steps.send_answer),
    _step(f"{_SESSION}/memory-writes", steps.write_memory),
    _step(f"{_SESSION}/memory-reads", steps.read_memory),
    Operation("POST", "/v1/sessions", control.open_session, _BACKEND),
    Operation("POST", f"{_SESSION}/finish", control.finish_session, _AGENT),
    Operation("POST", f"{_SESSION}/cancel", control.cancel_session, _AGENT | _APPROVER),
    Operation("POST", f"{_SESSION}/resume", control.resume_session, _BACKEND | _APPROVER),
    Operation("GET", "/v1/sessions", control.list_sessions, _OVERSEER),
    Operation("GET", f"{_SESSION}/events", stream.follow_events, _AGENT | _APPROVER),
    Operation("GET", _SESSION, control.get_session, _AGENT | _APPROVER),
    Operation("GET", "/v1/approvals", approvals.list_approvals, _OVERSEER),
    Operation("GET", _APPROVAL, approvals.get_approval, _AGENT | _APPROVER),
    Operation("POST", f"{_APPROVAL}/approve", approvals.approve, _APPROVER),
    Operation("POST", f"{_APPROVAL}/reject", approvals.reject, _APPROVER),
)


def routes(service: Service) -> list[Route]:
    # The id of a sub-session holds slashes.
    return [
        Route(each.path.replace("}", ":path}"), _endpoint(service, each), methods=[each.method])
        for each in OPERATIONS
    ]


def _endpoint(service: Service, operation: Operation) -> Callable[[Request], Awaitable[Response]]:
    takes, writes = operation.takes, operation.method == "POST"

    async def respond(request: Request) -> Response:
        event_id = request.path_params.get("event_id")
        session_id = request.path_params.get("session_id")
        if event_id is not None:
            session_id = _session_of(event_id)
        sender = service.tokens.admit(request, session_id, operation.senders)
        if writes:
            fields = parse_body(takes, await read_body(request))
        else:
            fields = checked(takes, dict(request.query_params))
        asked = Asked(request, sender, fields, session_id or "", event_id or "")
        reply = await operation.handler(service, asked)
        if writes:
            service.announce(asked.session_id)
        if isinstance(reply, Response):
            return reply
        headers = {"Idempotent-Replayed": "true"} if asked.is_repeat else None
        return Response(encode(reply.model_dump()), headers=headers, media_type="application/json")

    async def endpoint(request: Request) -> Response:
        try:
            return await respond(request)
        except (TracekitError, HTTPException) as error:
            return refusal_response(error)
        except ClientDisconnect:
            return Response(status_code=400)

    return endpoint


def _session_of(event_id: str) -> str:
    try:
        return split_event_id(event_id)[0]
    except (TracekitError, ValueError):
        raise Refusal(
            404, f"There is no event {event_id!r}. An id looks like SESSION:12."
        ) from None
