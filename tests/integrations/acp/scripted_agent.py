"""An agent on the protocol package. Its prompt is a JSON list of steps, and it reports on each."""

import asyncio
import json
import os

import acp
from acp import schema

OPTIONS = [
    schema.PermissionOption(option_id=kind, name=kind, kind=kind)
    for kind in ("allow_always", "allow_once", "reject_once")
]


class ScriptedAgent:
    def __init__(self):
        self.cancelled = asyncio.Event()

    def on_connect(self, editor):
        self.editor = editor

    async def initialize(self, protocol_version, **_):
        return acp.InitializeResponse(protocol_version=protocol_version)

    async def new_session(self, **_):
        return acp.NewSessionResponse(session_id="one")

    async def load_session(self, session_id, **_):
        self.id = session_id
        await self.tool("old", kind="execute", rawInput={"command": "ls"}, status="completed")

    async def cancel(self, **_):
        self.cancelled.set()

    async def ext_method(self, method, params):
        return await self.editor.ext_method(method, params)

    async def prompt(self, prompt, session_id, **_):
        self.id, outcomes = session_id, []
        self.cancelled.clear()
        for name, fields in json.loads(prompt[0].text):
            try:
                outcomes.append(await getattr(self, name)(**fields))
            except acp.RequestError as error:
                outcomes.append(f"error {error.code}: {error}")
        stop_reason = "cancelled" if self.cancelled.is_set() else "end_turn"
        return acp.PromptResponse(stop_reason=stop_reason, field_meta={"outcomes": outcomes})

    async def update(self, **update):
        notification = {"sessionId": self.id, "update": update}
        parsed = schema.SessionNotification.model_validate(notification)
        await self.editor.session_update(self.id, parsed.update)

    async def say(self, text, kind="agent_message_chunk"):
        for word in text.split(" "):
            await self.update(sessionUpdate=kind, content={"type": "text", "text": word + " "})

    async def tool(self, id, **fields):
        await self.update(sessionUpdate="tool_call", toolCallId=id, **{"title": id, **fields})

    async def end(self, id, status="completed", **fields):
        await self.update(sessionUpdate="tool_call_update", toolCallId=id, status=status, **fields)

    async def ask(self, id, **fields):
        call = schema.ToolCallUpdate.model_validate({"toolCallId": id, **fields})
        answer = await self.editor.request_permission(self.id, call, OPTIONS)
        return getattr(answer.outcome, "option_id", "cancelled")

    async def read(self, path):
        return (await self.editor.read_text_file(self.id, path)).content

    async def write(self, path, content):
        await self.editor.write_text_file(self.id, path, content)
        return "written"

    async def run(self, command, **fields):
        terminal = (await self.editor.create_terminal(self.id, command, **fields)).terminal_id
        try:
            await self.editor.wait_for_terminal_exit(self.id, terminal)
            return (await self.editor.terminal_output(self.id, terminal)).output
        finally:
            await self.editor.release_terminal(self.id, terminal)

    async def give_up_on_write(self, path):
        """Withdraws its request once the editor shows a prompt."""
        writing = asyncio.create_task(self.write(path, ""))
        await self.editor.ext_method("prompt_is_shown", {})
        writing.cancel()
        await self.editor.ext_method("prompt_is_gone", {})

    async def act_as(self, session_id):
        self.id = session_id

    async def wait_for_cancel(self):
        await self.cancelled.wait()

    async def crash(self):
        os._exit(3)


if __name__ == "__main__":
    asyncio.run(acp.run_agent(ScriptedAgent()))
