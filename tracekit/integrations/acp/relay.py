"""Passes messages between editor and agent in order, and picks out those to record or gate."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from acp import AGENT_METHODS, PROTOCOL_VERSION

from tracekit.errors import TracekitError
from tracekit.events.encoding import as_text, clean_text
from tracekit.harness.door import Door
from tracekit.integrations.acp.peer import Json, Peer, key_of, log, own_failure, part
from tracekit.integrations.acp.requests import CANCEL_REQUEST, GATED, UPDATE, GatedRequest
from tracekit.integrations.acp.session import AgentSession
from tracekit.store import Store
from tracekit.text import printable

_INITIALIZE, _PROMPT, _CANCEL, _LOAD = (
    AGENT_METHODS[name]
    for name in ("initialize", "session_prompt", "session_cancel", "session_load")
)
_STARTING = {AGENT_METHODS["session_new"], AGENT_METHODS["session_fork"]}
_RESUMING = {_LOAD, AGENT_METHODS["session_resume"]}
_ENDING = {AGENT_METHODS["session_close"], AGENT_METHODS["session_delete"]}

OpenSession = Callable[[str, str], Door]
"""Opens or resumes the session with an id, whose workspace is a folder."""


class Relay:
    def __init__(self, editor: Peer, agent: Peer, store: Store, open_session: OpenSession) -> None:
        self._editor, self._agent = editor, agent
        self._store, self._open_session = store, open_session
        self._worker = ThreadPoolExecutor(1, "tracekit-acp")
        self._sessions: dict[str, AgentSession] = {}
        self._sub_agents: dict[str, AgentSession] = {}
        """A sub-agent's calls are its parent's, so that the guards count them together."""
        self._unanswered: dict[str, Json] = {}
        """The editor's requests."""
        self._gated: dict[asyncio.Task[None], GatedRequest] = {}

    async def from_editor(self) -> None:
        async for message in self._editor.messages():
            method, params = message.get("method"), part(message, "params")
            if method == _CANCEL:
                self._cancel_turn(params)
            elif method == _INITIALIZE and _is_newer(params):
                params["protocolVersion"] = PROTOCOL_VERSION
            elif method == _PROMPT and (session := self._session_of(params)):
                try:
                    await session.run(partial(session.prompt, params))
                except TracekitError as error:
                    await self._editor.send(own_failure(message, error))
                    continue
            if method is not None and "id" in message:
                self._unanswered[key_of(message)] = message
            await self._agent.send(message)

    async def from_agent(self) -> None:
        async for message in self._agent.messages():
            method, params = message.get("method"), part(message, "params")
            if method in GATED:
                await self._gate(message)
                continue
            if method == CANCEL_REQUEST:
                for request in self._gated.values():
                    if key_of(request.message) == key_of({"id": params.get("requestId")}):
                        request.cancel()
            elif method is None and (asked := self._unanswered.pop(key_of(message), None)):
                message = await self._answered(asked, message)
            await self._editor.send(message)
            if method == UPDATE:
                await self._record_update(params)

    async def close(self, error: BaseException | None) -> None:
        for task in self._gated:
            task.cancel()
        await asyncio.gather(*self._gated, return_exceptions=True)
        closing = [each.run(partial(each.close, error)) for each in self._sessions.values()]
        try:
            await asyncio.gather(*closing)
        finally:
            self._worker.shutdown()

    def _session_of(self, params: Json) -> AgentSession | None:
        name = as_text(params.get("sessionId"))
        return self._sessions.get(name) or self._sub_agents.get(name)

    def _cancel_turn(self, params: Json) -> None:
        for request in self._gated.values():
            if request.session is self._session_of(params):
                request.cancel()

    async def _gate(self, message: Json) -> None:
        if "id" not in message:
            log.warning("The agent sent %s with no id. It was not passed on.", message["method"])
            return
        try:
            session = self._session_of(part(message, "params")) or await self._early(message)
        except TracekitError as error:
            await self._agent.send(own_failure(message, error))
            return
        request = GatedRequest(message, session, self._editor)
        task = asyncio.create_task(self._respond(request))
        self._gated[task] = request
        task.add_done_callback(self._gated.pop)
        await asyncio.sleep(0)  # its first work is queued before that of the next message

    async def _respond(self, request: GatedRequest) -> None:
        try:
            response = await request.response()
        except Exception as error:  # the agent is refused, and never left waiting
            log.error("%s", printable(f"{request.message['method']}: {error!r}"))
            response = own_failure(request.message, error)
        await self._agent.send(response)

    async def _early(self, message: Json) -> AgentSession:
        """The session of a request that the agent sends while it is still setting that up."""
        name = as_text(part(message, "params").get("sessionId"))
        for asked in self._unanswered.values():
            is_resumed = asked["method"] in _RESUMING and _named(asked) == name
            if is_resumed or asked["method"] in _STARTING:
                return await self._open(name, asked)
        raise TracekitError(f"The editor has opened no session {name!r}.")

    async def _answered(self, asked: Json, response: Json) -> Json:
        """Record the agent's response, and give what the editor is to get."""
        method, result = asked["method"], part(response, "result")
        session = self._sessions.get(_named(asked))
        try:
            if method == _PROMPT and session is not None:
                await session.run(partial(session.end_turn, response))
                await self._warn_user(session, _named(asked))
            elif "error" in response:
                pass
            elif method == _INITIALIZE and _is_newer(result):
                raise TracekitError(f"Only version {PROTOCOL_VERSION} of the protocol is gated.")
            elif method in _STARTING:
                await self._open(as_text(result.get("sessionId")), asked)
            elif method in _RESUMING:
                await self._open(_named(asked), asked)
            elif method in _ENDING and session is not None:
                await self._sessions.pop(_named(asked)).run(session.close)
        except TracekitError as error:
            return own_failure(asked, error)
        return response

    async def _open(self, name: str, asked: Json) -> AgentSession:
        cwd = as_text(part(asked, "params").get("cwd", "."))

        def work() -> Door:
            stored = _stored_id(self._store, name, is_new=asked["method"] in _STARTING)
            return self._open_session(stored, cwd)

        if name not in self._sessions:
            door = await asyncio.wrap_future(self._worker.submit(work))
            self._sessions[name] = AgentSession(door, cwd, self._worker)
        return self._sessions[name]

    async def _record_update(self, params: Json) -> None:
        name, update = as_text(params.get("sessionId")), part(params, "update")
        session = self._session_of(params)
        # An agent that loads a session sends its whole history again.
        loading = (_named(each) for each in self._unanswered.values() if each["method"] == _LOAD)
        if session is None or name in loading:
            return
        if update.get("sessionUpdate") == "subagent_update":
            self._sub_agents[as_text(update.get("sessionId"))] = session
        try:
            await session.run(
                partial(session.update, update, of_sub_agent=name in self._sub_agents)
            )
        except TracekitError as error:
            log.error("An update was not recorded: %s", printable(str(error)))
        await self._warn_user(session, name)

    async def _warn_user(self, session: AgentSession, name: str) -> None:
        while session.warnings:
            said = printable(f"\n\n{session.warnings.pop(0)}\n\n")
            chunk = {
                "sessionUpdate": "agent_message_chunk",
                "content": {"type": "text", "text": said},
            }
            await self._editor.notify(UPDATE, {"sessionId": name, "update": chunk})


def _named(request: Json) -> str:
    return as_text(part(request, "params").get("sessionId"))


def _is_newer(fields: Json) -> bool:
    """A later version of the protocol could have ways to act that the gate does not know."""
    version = fields.get("protocolVersion")
    return isinstance(version, int) and version > PROTOCOL_VERSION


def _stored_id(store: Store, name: str, *, is_new: bool) -> str:
    """The agent's own id, with the time after it if an agent has used that id before."""
    name = clean_text(name)
    taken = [each for each in store.ids() if each == name or each.startswith(f"{name}~")]
    return f"{name}~{time.time_ns()}" if is_new and taken else max(taken, default=name)
