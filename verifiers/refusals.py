"""Results that report a failure in plain words, such as "Email not found.", as tools declare."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from glob import escape

from tracekit.events.history import Call, Entry
from tracekit.events.step import Step


class Refusals:
    """For each tool, the texts with which it refuses. A `*` in one stands for any text."""

    def __init__(self, declared: Mapping[str, Sequence[str]] | None = None) -> None:
        self.declared = {tool: tuple(texts) for tool, texts in (declared or {}).items() if texts}
        self._patterns = {
            tool: ["*".join(map(escape, text.strip().split("*"))) for text in texts]
            for tool, texts in self.declared.items()
        }
        self._name = tuple(self.declared.items())

    def match(self, tool: str, text: str | None) -> bool:
        patterns = self._patterns.get(tool, ())
        return text is not None and any(fnmatchcase(text.strip(), each) for each in patterns)

    def covers(self, call: Call) -> bool:
        """Whether a call that is on record as a success was refused."""
        return call.tool in self.declared and call.ok and self.match(call.tool, call.result_text)

    def applied(self, step: Step) -> Step:
        """The step with each refusal in it counted as a failed call, or itself if it has none."""
        if not self.declared:
            return step
        if step.kind == "result" and not step.failed and self.match(step.tool, step.text):
            step = step._replace(failed=True)
        history = step.history.converted(self._name, self._as_failure)
        return step if history is step.history else step._replace(history=history)

    def _as_failure(self, entry: Entry) -> Entry:
        if isinstance(entry, Call) and self.covers(entry):
            return entry.now("error", entry.result, entry.result_text)
        return entry
