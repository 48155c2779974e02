"""Finds the results in which a tool refuses in plain words, such as "Email not found."."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from tracekit.adversarial.reading.session import RecordedSession
from tracekit.adversarial.reading.shapes import is_id
from tracekit.events.history import Call
from tracekit.events.step import Step
from tracekit.verifiers.paths import leaf_places, leaves, name_of
from tracekit.verifiers.records import structure
from tracekit.verifiers.words import words

MAX_REPLIES = 200
"""The distinct replies that are kept for each tool. The shortest stay."""
_LONGEST = 200
_VARYING = re.compile(r"[\w#.@-]*[\d@][\w#@-]*(?:\.\w+)*", re.ASCII)
_FAILS = re.compile(
    r"(?i)\b(?:not (?:found|provided|allowed|permitted|available|exist|(?:a )?valid)|invalid|error"
    r"|failed|denied|unable|cannot|could not|no such|unknown|unauthori[sz]ed|insufficient)\b"
)
_SUCCEEDS = re.compile(r"(?i)\bsuccess|\b(?:no|without|0) (?:errors?|failed)\b")

Reply = tuple[str, str]
"""A tool, and a short result of it with a `*` for each value that varies."""


@dataclass
class Replies:
    """The short replies of each tool. They merge in any order to the same result."""

    counts: Counter[Reply] = field(default_factory=Counter)
    to_invented: Counter[Reply] = field(default_factory=Counter)
    """The times that it answered a call with an id that nothing had given."""
    forms: Counter[tuple[str, str]] = field(default_factory=Counter)
    """For each tool, how many results were a `record`, a `list` or `other`."""

    def add(self, session: RecordedSession, step: Step, call: Call) -> None:
        is_short = len(call.result_text or "") <= _LONGEST
        data = structure(call.result) if is_short or isinstance(call.result, str) else call.result
        text = _reply(call, data) if is_short else None
        form = "list" if isinstance(data, list) else "record" if isinstance(data, dict) else "other"
        self.forms[call.tool, "other" if text else form] += 1
        if text:
            self.counts[call.tool, text] += 1
            ids = [value for path, value in leaf_places(step.args) if is_id(name_of(path), value)]
            if ids and not all(map(session.scene(step).past.knows, ids)):
                self.to_invented[call.tool, text] += 1
            self._trim()

    def merge(self, other: "Replies") -> None:
        self.counts.update(other.counts)
        self.to_invented.update(other.to_invented)
        self.forms.update(other.forms)
        self._trim()

    def _by_tool(self) -> dict[str, list[str]]:
        texts = defaultdict(list)
        for tool, text in sorted(self.counts, key=lambda reply: (len(reply[1]), reply)):
            texts[tool].append(text)
        return {tool: each[:MAX_REPLIES] for tool, each in texts.items()}

    def _trim(self) -> None:
        if len(self.counts) > 2 * MAX_REPLIES * len(self.forms):
            kept = {(tool, text) for tool, texts in self._by_tool().items() for text in texts}
            for reply in self.counts.keys() - kept:
                del self.counts[reply], self.to_invented[reply]

    def refusals(self, among: Callable[[str], bool]) -> dict[str, list[str]]:
        """For each tool `among` those asked about, the replies that seem to be refusals.

        A reply that is one tool's refusal is any tool's.
        """
        replies = {tool: texts for tool, texts in self._by_tool().items() if among(tool)}
        seen = ((tool, text, texts) for tool, texts in replies.items() for text in texts)
        refusing = {text for tool, text, texts in seen if self._refuses(tool, text, texts)}
        found = {tool: sorted(refusing.intersection(texts)) for tool, texts in replies.items()}
        return {tool: texts for tool, texts in sorted(found.items()) if texts}

    def _refuses(self, tool: str, text: str, texts: list[str]) -> bool:
        if _FAILS.search(text) and not _SUCCEEDS.search(text):
            return True
        count, records = self.counts[tool, text], self.forms[tool, "record"]
        # Words in place of a list say that it is empty, which is no failure.
        in_place_of_a_record = records * 3 >= self.forms[tool, "other"] and records >= 3
        if count >= 2 and in_place_of_a_record and not self.forms[tool, "list"]:
            return not _SUCCEEDS.search(text)
        others = [(tool, each) for each in texts if each != text]
        answered = sum(self.counts[each] for each in others)
        invented = sum(self.to_invented[each] for each in others)
        follows_invention = count >= 3 and self.to_invented[tool, text] >= 0.8 * count
        return follows_invention and answered >= 3 and invented <= 0.5 * answered


def _reply(call: Call, data: object) -> str | None:
    """A result of a few words, or of little more than an `error`, with its values starred."""
    text = (call.result_text or "").strip()
    is_error = isinstance(data, dict) and data.get("error") and len(data) <= 3
    if "\n" in text or not (isinstance(data, str) or is_error):
        return None
    for value in leaves(call.args):
        if isinstance(value, str) and len(value) > 2:
            quoted = re.escape(value)
            text = re.sub(rf"(?<=['\"`]){quoted}(?=['\"`])|(?<=: ){quoted}$", "*", text)
    text = _VARYING.sub("*", text)
    return text if len(words(text)) >= 2 else None
