"""Finds the retrieved text that a citation points to."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from tracekit.events.encoding import as_text, parse_result
from tracekit.events.history import Call, History
from tracekit.verifiers.answers.given import Given, source_text, whole_link
from tracekit.verifiers.answers.references import squashed

_NUMBERED = re.compile(
    r"(?i)(?:(?:doc|document|source|ref|result|passage)[ _]?)?(\d{1,3})(?::\d+)?"
)
_HEADING = re.compile(r"(?m)^[ #*-]*\[([^\[\]\n]{1,80})\]")
_LABEL_KEY = re.compile(
    r"(?i)id$|^(?:n|no|number|index|rank|ref|source|citation|key|label|url|link)$"
)


def cited_texts(label: str, history: History) -> list[str] | None:
    """The documents that a label names, or None if the session gave no such label.

    The list is empty where the label was given, but it is not clear which text it stands for.
    """
    given = Given(history)
    author, _, year = label.partition(", ")
    if year:
        both = set(given.holding(("word", squashed(author)))) & set(given.holding(("word", year)))
        return [] if both else None
    key = squashed(label)
    holders = list(given.holding(("word", key)))
    if documents := [each for text in holders for each in _documents(text).get(key, ())]:
        return documents + _fetched(key, history)
    if not label.isdigit():
        if texts := _fetched(key, history):
            return texts + holders
        words = re.findall(r"[^\W_]+", label)
        if holders or any(label in text for text in given.holding(("word", squashed(words[-1])))):
            return []
    numbered = _NUMBERED.fullmatch(label)
    if numbered and int(numbered[1]) <= sum(map(_documents_in, history.calls)):
        return []
    return None


def linked_texts(key: str, history: History) -> list[str]:
    """The records that have a link as their own, and the pages that were fetched from it."""
    holders = Given(history).holding(("link", key))
    records = [each for text in holders for each in _documents(text).get(squashed(key), ())]
    return records + _fetched(squashed(key), history)


def _fetched(key: str, history: History) -> list[str]:
    """The results of the calls that had this label as an argument."""
    calls = (call for call in history.calls if key in map(_label, (call.args or {}).values()))
    return [text for call in calls if (text := source_text(call))]


def _label(value: Any) -> str | None:
    value = whole_link(value) or value
    return squashed(str(value)) if isinstance(value, str | int) and len(str(value)) < 200 else None


def _documents_in(call: Call) -> int:
    """How many documents a result can be numbered as: the length of its list, or else one."""
    result = parse_result(source_text(call))
    values = result.values() if isinstance(result, dict) else [result]
    blocks = len(_HEADING.findall(result) or result.split("\n\n")) if isinstance(result, str) else 1
    return max([blocks, *(len(v) for v in values if isinstance(v, list))]) if result else 0


@lru_cache(maxsize=128)
def _documents(text: str) -> dict[str | None, list[str]]:
    found: dict[str | None, list[str]] = {}
    for label, document in labelled_documents(text):
        found.setdefault(_label(label), []).append(document)
    return found


def labelled_documents(text: str) -> Iterator[tuple[str, str]]:
    """The records of a result under their ids, and its blocks of text under their [labels]."""
    pending = [parse_result(text)]
    while pending:
        value = pending.pop()
        if isinstance(value, list):
            pending += reversed(value)
        elif isinstance(value, dict):
            for key, item in value.items():
                if isinstance(item, str | int) and _LABEL_KEY.search(key):
                    # A record that is little but its label describes a text that lies beside it.
                    if any(isinstance(v, str) and len(v.split()) > 3 for v in value.values()):
                        yield str(item), as_text(value)
                elif isinstance(item, str | dict) and re.search(r"\d", key):
                    yield key, as_text(item)
            pending += value.values()
        elif isinstance(value, str):
            _, *parts = _HEADING.split(value)
            yield from zip(parts[::2], parts[1::2], strict=True)
