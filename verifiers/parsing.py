"""What the verifiers that parse text share: their errors, and how they go through arguments."""

from abc import abstractmethod
from typing import Any

from tracekit.events.step import Step
from tracekit.events.verdict import Verdict
from tracekit.verifiers.options import Builtin, OneOrMore
from tracekit.verifiers.paths import values_at

_PASSED = Verdict.passed()


class Unreadable(ValueError):
    """A text cannot be parsed, or could be parsed in more than one way."""


class TooLarge(ValueError):
    """A text is past a limit of size or nesting. No setting lets it through."""


def check_length(text: str, limit: int) -> None:
    if len(text) > limit:
        raise TooLarge(f"it has {len(text):,} characters, and the limit is {limit:,}")


class TextVerifier(Builtin):
    """A verifier that parses each value of some arguments."""

    args: OneOrMore[str]
    """Arguments, or dotted paths into them. A call must have at least one."""

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.args

    @abstractmethod
    def judge(self, value: Any, step: Step) -> Verdict:
        """The verdict on one argument's value. It may raise `Unreadable` or `TooLarge`."""

    def reads(self, step: Step) -> Any:
        return self._values(step)

    def _values(self, step: Step) -> list[tuple[str, Any]]:
        found = ((path, value) for path in self.args for value in values_at(step.args, path))
        return [(path, value) for path, value in found if value is not None]

    def __call__(self, step: Step) -> Verdict:
        values = self._values(step)
        if not values:
            return Verdict.failed(f"the call has no {' or '.join(self.args)} to check")
        outcome = _PASSED
        for path, value in values:
            try:
                verdict = self.judge(value, step)
            except TooLarge as error:  # an error, because `escalate` does not soften those
                return Verdict.error(f"{path} is too large to check: {error}")
            except Unreadable as error:
                verdict = Verdict.failed(f"{path} cannot be read: {error}")
            if not verdict and (outcome or outcome.escalates):
                outcome = verdict
        return outcome


def texts_in(value: Any) -> list[str]:
    """A text, or each text of a list."""
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise Unreadable("it is neither text nor a list of texts")
    return items
