"""One of the agent's sessions as it is recorded."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import chdir
from dataclasses import dataclass
from typing import Any, TypeVar

from tracekit.errors import Denied
from tracekit.events.encoding import as_text
from tracekit.harness.door import Call, Door
from tracekit.integrations.acp.calls import give_up, report
from tracekit.integrations.acp.peer import Json, objects, part
from tracekit.integrations.acp.tools import AgentTools

T = TypeVar("T")

_ANSWER = "agent_message_chunk"


@dataclass
class Terminal:
    call: Call
    exit_status: Any = None
    output: Json | None = None
    """What the agent was last given of it, or refused."""
    withheld: Denied | None = None


class AgentSession:
    """Its methods block, and are called through `run`."""

    def __init__(self, door: Door, cwd: str, worker: Executor) -> None:
        self.door, self.cwd, self._worker = door, cwd, worker
        self.tools = AgentTools(door, cwd)
        self.terminals: dict[str, Terminal] = {}
        self.warnings: list[str] = []
        """What the guards refused too late to stop, and the user has yet to be told."""
        self._chunk_kind, self._chunks = "", list[str]()

    async def run(self, work: Callable[[], T]) -> T:
        """One thread does all the work in the order of the messages, so a slow guard holds up no
        cancellation. Once begun, work is seen through."""
        return await asyncio.shield(asyncio.wrap_future(self._worker.submit(work)))

    def in_workspace(self, work: Callable[[], None]) -> None:
        """The gate takes the current folder for the workspace, and an editor starts us anywhere."""
        self.end_text()
        with chdir(self.cwd):
            work()

    def prompt(self, params: Json) -> None:
        self.end_text()
        blocks = objects(params, "prompt")
        self.door.message("\n".join(map(_text, blocks)), author="user")
        # The user chose to attach a file, but did not write what it says.
        for block in blocks:
            if isinstance(attached := part(block, "resource").get("text"), str):
                self.door.message(attached, author="tool")

    def update(self, update: Json, *, of_sub_agent: bool = False) -> None:
        kind = as_text(update.get("sessionUpdate"))
        if kind.endswith("_chunk") and part(update, "content"):
            kind = f"sub_{kind}" if of_sub_agent else kind
            if kind != self._chunk_kind:
                self.end_text()
            self._chunk_kind = kind
            self._chunks.append(_text(update["content"]))
        elif kind in ("tool_call", "tool_call_update"):
            if kind == "tool_call":
                self.end_text()
            self.warnings += self.tools.update(update)
        else:
            self.note(kind, {key: update[key] for key in update if key != "sessionUpdate"})

    def note(self, name: str, fields: Json) -> None:
        self.door.note("update", {"fields": fields}, name=name)

    def end_text(self, *, final: bool = False) -> None:
        """Record the chunks so far as one text."""
        text, self._chunks = "".join(self._chunks), []
        if text and self._chunk_kind != _ANSWER:
            self.note(self._chunk_kind.removesuffix("_chunk"), {"text": text})
        elif text:
            try:
                self.door.answer(text, final=final)
            except Denied as denied:
                self.warnings.append(f"tracekit refused this answer: {denied.reason}")

    def end_turn(self, response: Json) -> None:
        stop_reason = part(response, "result").get("stopReason")
        self.tools.end_turn({terminal.call.event_id for terminal in self.terminals.values()})
        self.end_text(final=stop_reason == "end_turn")
        if stop_reason != "end_turn":
            self.note("stop", part(response, "result") or part(response, "error"))

    def terminal_output(self, terminal: Terminal, output: Json) -> None:
        """Raises `Denied` if the output must be withheld."""
        if output != terminal.output:
            try:
                terminal.call.finish(output, again=True)
                terminal.withheld = None
            except Denied as denied:
                terminal.withheld = denied
            terminal.output = output
        if terminal.withheld is not None:
            raise terminal.withheld

    def release_terminal(self, terminal_id: str) -> None:
        if terminal := self.terminals.pop(terminal_id, None):
            if terminal.exit_status is None:
                give_up(terminal.call)
            else:
                report(terminal.call, {"exitStatus": terminal.exit_status}, failed=False)

    def close(self, error: BaseException | None = None) -> None:
        """A call that waits for a person stays in the queue of approvals."""
        try:
            self.end_text()
            for terminal_id in list(self.terminals):
                self.release_terminal(terminal_id)
            self.tools.end_turn(set())
            for call in self.door.calls(only_open=True):
                give_up(call)
        finally:
            self.door.close(error)


def _text(block: Json) -> str:
    if block.get("type") == "text":
        return as_text(block.get("text", ""))
    return as_text(
        block.get("uri") or part(block, "resource").get("uri") or f"[{block.get('type')}]"
    )
