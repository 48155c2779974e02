"""An editor on the protocol package. It only notes what it is asked to write and run."""

import asyncio
import json
import socket
from contextlib import asynccontextmanager

import acp
from acp import schema

from tests.integrations.acp.scripted_agent import ScriptedAgent
from tracekit import Store
from tracekit.harness.door import open_session
from tracekit.integrations.acp import proxy
from tracekit.integrations.acp.peer import Peer
from tracekit.integrations.acp.relay import Relay


class Editor:
    def __init__(self, *answers, text="the text"):
        self.answers, self.text = list(answers), text
        """The kind of option to choose at each prompt. With None, the prompt stays open."""
        self.prompts, self.updates, self.done = [], [], []
        self.is_shown, self.is_gone = asyncio.Event(), asyncio.Event()

    def on_connect(self, agent):
        self.agent = agent

    async def start(self, cwd, load=None):
        await self.agent.initialize(acp.PROTOCOL_VERSION)
        if load:
            await self.agent.load_session(cwd=str(cwd), session_id=load, mcp_servers=[])
        self.id = load or (await self.agent.new_session(str(cwd), mcp_servers=[])).session_id

    async def play(self, *steps, attached=()):
        prompt = [schema.TextContentBlock(text=json.dumps(steps)), *attached]
        response = await self.agent.prompt(session_id=self.id, prompt=prompt)
        self.stop_reason = response.stop_reason
        return [each for each in response.field_meta["outcomes"] if each is not None]

    async def request_permission(self, session_id, tool_call, options, **_):
        self.prompts.append((tool_call.title, [option.kind for option in options]))
        if (kind := self.answers.pop(0)) is None:
            self.is_shown.set()
            try:
                await asyncio.Future()
            finally:
                self.is_gone.set()
        chosen = next((option.option_id for option in options if option.kind == kind), kind)
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(option_id=chosen))

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def read_text_file(self, path, **_):
        if "absent" in path:
            raise acp.RequestError.resource_not_found(path)
        return acp.ReadTextFileResponse(content=self.text)

    async def write_text_file(self, path, **_):
        self.done.append(path)

    async def create_terminal(self, command, args=None, **_):
        self.done.append(" ".join([command, *(args or [])]))
        return acp.CreateTerminalResponse(terminal_id="t")

    async def wait_for_terminal_exit(self, **_):
        return acp.WaitForTerminalExitResponse(exit_code=0)

    async def terminal_output(self, **_):
        return acp.TerminalOutputResponse(output=self.text, truncated=False)

    async def release_terminal(self, **_):
        return None

    async def ext_method(self, method, params):
        waited = {"prompt_is_shown": self.is_shown, "prompt_is_gone": self.is_gone}
        if method in waited:
            await waited[method].wait()
        return {"echo": params}


@asynccontextmanager
async def relayed(**settings):
    """The relay in this process. Gives the streams of the editor and of the agent."""
    ends = [await asyncio.open_connection(sock=s) for _ in range(2) for s in socket.socketpair()]
    editor, to_editor, to_agent, agent = ends

    def begin(session_id, cwd):
        return open_session("acp", id=session_id, context={"cwd": cwd}, resends=False, **settings)

    peer, stop = Peer("agent", *to_agent), asyncio.Event()
    relay = Relay(Peer("editor", *to_editor), peer, Store(), begin)
    running = asyncio.create_task(proxy.connect(relay, peer, stop))
    try:
        yield editor, agent
    finally:
        stop.set()
        await running
        for _, writer in ends:
            writer.close()


@asynccontextmanager
async def connected(editor, agent=None, **settings):
    async with relayed(**settings) as (editor_streams, agent_streams):
        serving = asyncio.create_task(acp.run_agent(agent or ScriptedAgent(), *agent_streams[::-1]))
        connection = acp.connect_to_agent(editor, *editor_streams[::-1])
        yield editor
    await connection.close()
    await serving
