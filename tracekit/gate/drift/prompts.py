"""Limits that a system prompt states and that no guard seems to hold."""

import re
from collections.abc import Iterator
from typing import Any

from tracekit.events.chat import message_text
from tracekit.events.trace import Trace
from tracekit.gate.core import Gate
from tracekit.gate.drift.finding import Finding
from tracekit.text import one_line

_WORDS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_NAMED = {"once": 1, "twice": 2} | {word: number for number, word in enumerate(_WORDS, 1)}
_FIGURE = r"\d{1,3}(?:,\d{3}){1,5}(?:\.\d{1,9})?|\d{1,18}(?:\.\d{1,9})?"
_BOUND = (
    r"at most|up to|more than|exceeds?|exceeding|over|above|within|after"
    r"|max(?:imum)?(?: \w{1,20}){0,3}?:?|limit(?:ed)?(?: \w{1,20}){0,3}?:?"
)
_LIMIT = re.compile(rf"\b(?:{_BOUND}) [$€£]?({_FIGURE}|{'|'.join(_NAMED)})\b", re.IGNORECASE)
_BINDING = re.compile(
    r"\b(?:at most|up to|max|maximum|limit|limited|never|not|no|only|must|cannot|stop|don't"
    r"|needs?|requires?)\b",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s|\n")
_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?")


class Prompts:
    def __init__(self) -> None:
        self._read: set[int] = set()
        self._limits: dict[tuple[str, float], tuple[str, str]] = {}

    def add(self, trace: Trace) -> None:
        for record in trace.records:
            instructs = record.kind == "message" and record.name in ("system", "developer")
            if instructs and hash(record.data) not in self._read:
                self._read.add(hash(record.data))
                for limit in _limits(message_text(record.message or {})):
                    self._limits.setdefault(limit, (trace.name, record.event_id))

    def findings(self, gate: Gate) -> Iterator[Finding]:
        """The limits whose number is in no rule, schema or budget."""
        numbers = {float(number) for number in _NUMBER.findall(_enforced(gate))}
        for (sentence, number), (agent, event_id) in self._limits.items():
            if number not in numbers:
                detail = f'The prompt says "{sentence}", and no guard has the number {number:.15g}.'
                yield Finding("limit-in-prompt", agent, detail, event_id)


def _enforced(gate: Gate) -> str:
    """The guards as text, less their comments and messages, which enforce nothing."""
    words = {"__all__": {"name", "reason", "review_by", "expires"}}
    left_out: Any = {"version": True, "prices": True, "policy": words, "verifiers": words}
    rules = gate.config.model_dump_json(exclude=left_out, exclude_unset=True)
    code = [text for name, text in gate.files.items() if name.endswith((".py", ".rego"))]
    return "\n".join([rules.replace("\\n", " "), *code])


def _limits(prompt: str) -> Iterator[tuple[str, float]]:
    for sentence in _SENTENCE_END.split(prompt):
        if _BINDING.search(sentence):
            for match in _LIMIT.finditer(sentence):
                number = _NAMED.get(match[1].casefold()) or float(match[1].replace(",", ""))
                around = sentence[max(match.start() - 120, 0) :].lstrip("-*# ").rstrip(".")
                yield one_line(around, 200), number
