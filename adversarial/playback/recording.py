"""What the function that `--agent` names is given."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from typing import Any

from tracekit.adversarial.playback.script import Script
from tracekit.events.encoding import snapshot


class Recording:
    """How a recorded session began. In an attack, the user's words may carry the fault."""

    def __init__(self, script: Script, ask: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
        self.user_turns: list[str] = script.user_turns
        """Every message of the user, in order."""
        self.input: str = self.user_turns[0] if self.user_turns else ""
        """The first of them."""
        self.role: str | None = script.role
        self.context: dict[str, Any] = deepcopy(dict(script.context))
        self.tools: list[dict[str, Any]] = snapshot(script.tools)
        """The recorded definitions, in OpenAI's chat form."""
        self._ask = ask

    def reply(
        self, messages: Sequence[Mapping[str, Any]], tools: Iterable[Any] = ()
    ) -> dict[str, Any]:
        """The model's recorded reply, for an agent whose client is not OpenAI's or Anthropic's.

        Messages, tools and the reply are in OpenAI's chat form.
        """
        return self._ask({"messages": list(messages), "tools": tools})
