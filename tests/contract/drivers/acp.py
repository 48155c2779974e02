import asyncio
import json

import pytest

pytest.importorskip("acp", reason="needs the acp extra")

from acp import schema

from tests.contract.driver import ROLE, SESSION_ID, Driver
from tests.integrations.acp.editor import Editor, connected
from tests.integrations.acp.scripted_agent import OPTIONS, ScriptedAgent


class AskingAgent(ScriptedAgent):
    """Asks permission for each call, runs its own tool, and reports the result."""

    def __init__(self, tools, asks):
        super().__init__()
        self.tools, self.asks, self.told = tools, asks, []

    async def work(self):
        for ask in self.asks:
            await self.call(*ask)

    async def call(self, tool, arguments, call_id):
        asked = schema.ToolCallUpdate(tool_call_id=call_id, name=tool, raw_input=arguments)
        answer = await self.editor.request_permission(self.id, asked, OPTIONS)
        if answer.outcome.option_id != "allow_once":
            self.told.append(json.dumps(answer.field_meta))
            return
        try:
            status, result = "completed", self.tools[tool](**arguments)
        except ValueError as error:
            status, result = "failed", str(error)
        self.told.append(json.dumps(result))
        await self.end(call_id, status, rawOutput=result)


class AbsentUser(Editor):
    """Allows what the agent asks. At a prompt of the guards, they close the editor."""

    async def request_permission(self, session_id, tool_call, options, **_):
        self.answers = [None if tool_call.title else "allow_once"]
        return await super().request_permission(session_id, tool_call, options)


class Acp(Driver):
    can_withhold = False

    def play(self, *asks):
        self.last = asks[-1]
        return asyncio.run(self._play([self.with_id(ask) for ask in asks]))

    async def _play(self, asks):
        agent = AskingAgent(self.tools, asks)
        async with connected(AbsentUser(), agent, guards=self.guards, role=ROLE) as editor:
            await editor.start(self.guards.parent, load=SESSION_ID)
            jobs = [
                asyncio.create_task(j) for j in (editor.play(["work", {}]), editor.is_shown.wait())
            ]
            done, _ = await asyncio.wait(jobs, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        await asyncio.gather(*(job for job in jobs if job.cancel()), return_exceptions=True)
        return agent.told or [""]


DRIVER = Acp
