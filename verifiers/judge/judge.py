"""The judge as a verifier."""

from collections.abc import Callable
from pathlib import Path

from tracekit.errors import GuardsError, TracekitError
from tracekit.events.step import Step
from tracekit.events.verdict import Verdict
from tracekit.verifiers.judge.clients import require_client
from tracekit.verifiers.judge.prompt import Prompt, instructions
from tracekit.verifiers.judge.settings import JudgeSettings
from tracekit.verifiers.judge.transcript import transcript
from tracekit.verifiers.judge.voting import poll


def _read(name: str) -> str:
    return Path(name).read_text(encoding="utf-8-sig")


class Judge:
    """Asks a model about each step that it is called with. Any fault gives an error verdict."""

    def __init__(self, settings: JudgeSettings, *, read: Callable[[str], str] = _read) -> None:
        """`read` gives the text of the policy document, and is called once."""
        require_client(settings.provider)
        self.settings = settings
        policy = None if settings.policy is None else read(settings.policy)
        if policy is not None and (not policy.strip() or "\0" in policy):
            raise GuardsError(
                f"The judge's policy {settings.policy} is empty, or is not UTF-8 text."
            )
        self._instructions = instructions(settings.criterion, policy)

    def __call__(self, step: Step) -> Verdict:
        try:
            prompt = self.prompt(step)
        except TracekitError as error:
            return Verdict.error(f"The judge was not asked: {error}.")
        return poll(self.settings, prompt)

    def prompt(self, step: Step) -> Prompt:
        """What the model would be sent. A step too long to be shown whole is a TracekitError."""
        return Prompt(self._instructions, transcript(step, self.settings.max_session_chars))
