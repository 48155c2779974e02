"""The state of one run of the Agents SDK."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Self

from agents import Agent, FunctionTool, RunState
from agents.result import RunResultBase

from tracekit.errors import Denied
from tracekit.harness.door import (
    Call,
    Door,
    ModelCall,
    SessionOptions,
    aopen_run,
    current,
    open_run,
)
from tracekit.integrations import gating
from tracekit.integrations.openai_agents.resuming import Answers, paused_session, read_answers


class AgentRun:
    """Opening one takes tracekit's own keywords out of `how`."""

    def __init__(self, door: Door, input: Any, approver: Any) -> None:
        outer, place = ACTIVE.get(), current()
        self.door = door
        self.outer: AgentRun | None = outer
        self.inside = place.running_call if place else None
        """The call of the outer run that started this one."""
        self.paused_calls: set[str] = set()
        """The event ids of the calls whose sub-agent waits for an approval."""
        self.tools: dict[str, FunctionTool] = {}
        """The current agent's, by the names under which they are gated."""
        self.user_texts: set[str] | None = None
        self.model_call: ModelCall | None = None
        self.proposed: dict[str, Call | Denied] = {}
        """By call id, the calls that the gate has decided on and the SDK is yet to run."""
        by = gating.approver_name(approver, "the Agents SDK")
        self.answers: Answers = outer.answers if outer else Answers(by, set(), {})
        if isinstance(input, RunState):
            with self.entered():
                self._take_answers(input)

    @classmethod
    def open(
        cls, options: SessionOptions, agent: Agent[Any], input: Any, how: dict[str, Any]
    ) -> Self:
        thread = _named_session(how) or _paused_session(options, input)
        door = open_run(options, agent.name, thread, apart=ACTIVE.get() is not None)
        return cls(door, input, how.pop("approver", None))

    @classmethod
    async def aopen(
        cls, options: SessionOptions, agent: Agent[Any], input: Any, how: dict[str, Any]
    ) -> Self:
        thread = _named_session(how) or await asyncio.to_thread(_paused_session, options, input)
        door = await aopen_run(options, agent.name, thread, apart=ACTIVE.get() is not None)
        return cls(door, input, how.pop("approver", None))

    def _take_answers(self, state: RunState[Any]) -> None:
        """The outermost state holds the answers for its sub-agents too."""
        if not (self.answers.approved or self.answers.rejected):
            self.answers = read_answers(self.door, state, self.answers.approver)
        for call_id, reason in self.answers.rejected.items():
            self.door.reject(call_id, by=self.answers.approver, reason=reason)

    @contextmanager
    def entered(self) -> Iterator[None]:
        """An error in the block ends the run."""
        token = ACTIVE.set(self)
        try:
            with self.door.entered():
                yield
        except BaseException as error:
            self.close(error)
            raise
        finally:
            ACTIVE.reset(token)

    def finish(self, result: RunResultBase) -> None:
        paused = bool(getattr(result, "interruptions", None))
        self.door.pause(paused)
        if paused and self.outer is not None and self.inside is not None:
            self.outer.paused_calls.add(self.inside.event_id)
        self.close()

    def close(self, error: BaseException | None = None) -> None:
        self.end_turn(error)
        self.door.close(error)

    def end_turn(self, error: BaseException | None = None) -> None:
        """End what the last turn left open, such as a call that a guardrail of the SDK stopped."""
        if self.model_call is not None:
            self.model_call.__exit__(None, error, None)
        while self.proposed:
            _, call = self.proposed.popitem()
            if isinstance(call, Call):
                call.abandon("The Agents SDK did not run the call.", rule="agents-sdk")


ACTIVE: ContextVar[AgentRun | None] = ContextVar("tracekit_agent_run", default=None)


def _named_session(how: dict[str, Any]) -> Any:
    conversation = getattr(how.get("session"), "session_id", None) or how.get("conversation_id")
    return how.pop("session_id", None) or conversation


def _paused_session(options: SessionOptions, input: Any) -> str | None:
    is_resumed = isinstance(input, RunState) and current() is None
    return paused_session(options.get("store"), input) if is_resumed else None
