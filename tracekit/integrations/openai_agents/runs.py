"""The state of one run of the Agents SDK."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from agents import Agent, FunctionTool, RunState
from agents.result import RunResultBase

from tracekit.errors import Denied
from tracekit.harness.admission import Admitted
from tracekit.harness.execution import ToolFailed, finish
from tracekit.harness.model_calls import ModelCall
from tracekit.harness.runtime import BLOCKING, Attempt, complete
from tracekit.harness.scope import SCOPE, current_session
from tracekit.integrations import gating
from tracekit.integrations.openai_agents.resuming import Answers, paused_session, read_answers
from tracekit.integrations.runs import Run, SessionOptions


class AgentRun(Run):
    """It takes its own keywords out of `how`."""

    def __init__(
        self, options: SessionOptions, agent: Agent[Any], input: Any, how: dict[str, Any]
    ) -> None:
        outer, scope = ACTIVE.get(), SCOPE.get()
        approver = gating.approver_name(how.pop("approver", None), "the Agents SDK")
        thread = how.pop("session_id", None) or _conversation(how)
        resumed = isinstance(input, RunState)
        if resumed and thread is None and current_session() is None:
            thread = paused_session(options.get("store"), input)
        super().__init__(options, agent.name, thread, apart=outer is not None)
        self.outer: AgentRun | None = outer
        self.inside = scope.call if scope else None
        """The call of the outer run that started this one."""
        self.paused_calls: set[int | None] = set()
        self.tools: dict[str, FunctionTool] = {}
        self.model_call: ModelCall | None = None
        self.admitted: dict[str, Admitted | Denied] = {}
        self.answers: Answers = outer.answers if outer else Answers(approver, set(), {})
        if resumed:
            with self.entered():
                self._take_answers(input)

    def _take_answers(self, state: RunState[Any]) -> None:
        """The outermost state holds the answers for its sub-agents too."""
        if not (self.answers.approved or self.answers.rejected):
            self.answers = read_answers(self.session, state, self.answers.approver)
        for call_id, reason in self.answers.rejected.items():
            gating.reject(self.session, call_id, self.answers.approver, reason)

    @contextmanager
    def entered(self) -> Iterator[None]:
        """An error in the block ends the run."""
        token = ACTIVE.set(self)
        try:
            with super().entered():
                yield
        except BaseException as error:
            self.close(error)
            raise
        finally:
            ACTIVE.reset(token)

    def finish(self, result: RunResultBase) -> None:
        self.session.paused = bool(getattr(result, "interruptions", None))
        if self.session.paused and self.outer is not None:
            self.outer.paused_calls.add(self.inside)
        self.close()

    def close(self, error: BaseException | None = None) -> None:
        self.tidy(error)
        super().close(error)

    def tidy(self, error: BaseException | None = None) -> None:
        """End what the last turn left open, such as a call that a guardrail of the SDK stopped."""
        if self.model_call is not None:
            self.model_call.__exit__(None, error, None)
        while self.admitted:
            _, admitted = self.admitted.popitem()
            if isinstance(admitted, Admitted) and admitted.earlier is None:
                stopped = Attempt(error=ToolFailed("The Agents SDK did not run the call."))
                complete(finish(self.session, BLOCKING, admitted.call, stopped))


ACTIVE: ContextVar[AgentRun | None] = ContextVar("tracekit_agent_run", default=None)


def _conversation(how: dict[str, Any]) -> Any:
    return getattr(how.get("session"), "session_id", None) or how.get("conversation_id")
