"""What the contract asks of a way into the harness.

To add one, write a file in `drivers/` with a subclass of `Driver` named `DRIVER`. Most need only
`call`, and `connected` if something has to be started.
"""

import itertools
from contextlib import contextmanager
from typing import NamedTuple

import tracekit
from tests.model_server import calls

SESSION_ID = "contract"
ROLE = "support"


class Ask(NamedTuple):
    tool: str
    arguments: dict
    call_id: str | None = None


class Driver:
    can_withhold = True
    """False if tracekit hears of a result only after the model has."""

    def __init__(self, tools, guards, request):
        self.tools = {tool.__name__: tool for tool in tools}
        self.guards = guards
        self.request = request
        self._ids = (f"call_{number}" for number in itertools.count())

    @contextmanager
    def connected(self):
        """Open the session `SESSION_ID`, or resume it, with the guards and `ROLE`."""
        with tracekit.session("contract", id=SESSION_ID, guards=self.guards, role=ROLE) as session:
            yield session

    def call(self, ask):
        """Make one call, and give the text that the agent is told: a result, error or refusal."""
        raise NotImplementedError

    def play(self, *asks):
        """Make these calls in turn, in one connection. Gives what the agent was told of each."""
        self.last = asks[-1]
        with self.connected():
            return [self.call(self.with_id(ask)) for ask in asks]

    def remember(self, key, value):
        """Write to memory in the session, and give the origin."""
        with Driver.connected(self) as session:
            return session.memory("write", key, value)

    def recall(self, key, value, origin):
        """Read from memory in the session. Where a way in has no memory, its host program does."""
        with Driver.connected(self) as session:
            session.memory("read", key, value, origin=origin)

    def resume(self):
        """In a new connection, go on with the last call, which was left waiting for approval."""
        return self.play(self.last)[0]

    def with_id(self, ask):
        return ask._replace(call_id=ask.call_id or next(self._ids))

    def close(self):
        """Stop what the driver has started."""


class FrameworkDriver(Driver):
    """An agent of a framework, whose scripted model asks for the calls."""

    framework: type

    def __init__(self, tools, guards, request):
        super().__init__(tools, guards, request)
        self._model = request.getfixturevalue("model_server")
        self._agent = self.framework(self._model.openai_url, guards.parent, tools)

    def play(self, *asks):
        self._model.replies(*(calls(self.with_id(ask)) for ask in asks), "Done.")
        return self._told(lambda: self._agent.run("Go on."))

    def resume(self):
        return "".join(self._told(self._agent.resume)[-1:])

    def _told(self, run):
        self._model.requests.clear()
        with self.connected():
            run()
        return self._model.requests[-1].results if self._model.requests else []
