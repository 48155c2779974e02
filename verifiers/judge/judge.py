"""The judge as a verifier."""

from pathlib import Path

from tracekit.errors import GuardsError, TracekitError
from tracekit.events.step import Step
from tracekit.events.verdict import Verdict
from tracekit.verifiers.judge.clients import require_client
from tracekit.verifiers.judge.prompt import Prompt, instructions
from tracekit.verifiers.judge.settings import JudgeSettings
from tracekit.verifiers.judge.transcript import transcript
from tracekit.verifiers.judge.voting import poll


class Judge:
    """Asks a model about each step that it is called with. Any fault gives an error verdict.

    The policy document is read once, relative to `folder`, and `files` holds its text.
    """

    def __init__(self, settings: JudgeSettings, *, folder: Path = Path()) -> None:
        require_client(settings.provider)
        self.settings = settings
        self.files = {settings.policy: _read(folder / settings.policy)} if settings.policy else {}
        self._instructions = instructions(settings.criterion, self.files.get(settings.policy or ""))

    def __call__(self, step: Step) -> Verdict:
        try:
            prompt = self.prompt(step)
        except TracekitError as error:
            return Verdict.error(f"The judge was not asked: {error}.")
        return poll(self.settings, prompt)

    def prompt(self, step: Step) -> Prompt:
        """What the model would be sent. A step too long to be shown whole is a TracekitError."""
        return Prompt(self._instructions, transcript(step, self.settings.max_session_chars))


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise GuardsError(f"The judge's policy {path} cannot be read: {error}") from None
