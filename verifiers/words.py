"""Finds a value in what was said and returned earlier."""

import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import lru_cache, partial
from itertools import islice
from typing import Any

from tracekit.events.encoding import parse_result
from tracekit.events.history import Call, Entry, History, Said
from tracekit.verifiers.paths import leaves

Test = Callable[[Entry], bool]

_WORD = re.compile(r"(?<![\w.])\d{1,3}(?:,\d{3})+(?:\.\d+)?(?!\w)|(?<!\w)\d+\.\d+(?!\w)|\w+")
ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]++@[\w.-]++|(?<![\w.-])(?:[\w-]++\.)+[^\W\d]{2,}+")
_NAME_WORD = re.compile(r"[A-Z]+(?![^\W\d_A-Z])|[^\W\d_][^\W\d_A-Z]*")
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uff66-\uff9f]")
"""The scripts that put no space between a word and the next, or between a name and its ending."""
_NEGATIVE = re.compile(r"(?<![\w)])[-\N{MINUS SIGN}][$€£¥]?\d[\d,.]*")
_RECENT = 100
_LONGEST_REMEMBERED = 20_000


def words(text: str) -> list[str]:
    """A text's words in one spelling each, so that 1,200.50 is 1200.5 and W1 is not in W10."""
    found = _WORD.findall(_apart(text.casefold()))
    return [_plain_number(word) if "." in word or "," in word else word for word in found]


def _apart(text: str) -> str:
    """A text in which each sign of an unspaced script is a word of its own."""
    return text if text.isascii() else _UNSPACED.sub(r" \g<0> ", text)


def continues_word(char: str) -> bool:
    """Whether a character makes one word with the letter or digit beside it."""
    return char.isalnum() and (char.isascii() or not _UNSPACED.match(char))


@lru_cache(maxsize=4096)
def name_words(name: str) -> tuple[str, ...]:
    """The words of a tool's or a field's name: `getOrder` and `get_order` give the same."""
    return tuple(word.lower() for word in _NAME_WORD.findall(name))


def _plain_number(word: str) -> str:
    whole, _, part = word.replace(",", "").partition(".")
    return f"{whole}.{part.rstrip('0')}".rstrip(".")


def spelling(value: Any) -> str:
    return format(Decimal(repr(value)), "f") if isinstance(value, float) else str(value)


def words_of(entry: Entry) -> str:
    """The words that the model could read in an entry, each with a space on either side."""
    text = _readable(entry)
    return _remembered(text) if len(text) <= _LONGEST_REMEMBERED else _spaced(text)


def _readable(entry: Entry) -> str:
    if isinstance(entry, Said):
        return entry.text
    return (entry.result_text or "") if entry.status in ("ok", "error") else ""


def _unescaped(text: str) -> str:
    return "\n".join(map(spelling, leaves(parse_result(text), keys=True)))


def _spaced(text: str) -> str:
    return f" {' '.join(words(_unescaped(text)))} "


_remembered = lru_cache(maxsize=1024)(_spaced)


def find(value: Any, history: History, among: Test, also: Test = bool) -> Entry | None:
    """The newest of some entries that holds a string or a number, word for word."""
    wanted = words(spelling(value))
    if not wanted:
        return None
    phrase = f" {' '.join(wanted)} "
    candidates = _candidates(max(wanted, key=len), history)
    return next((e for e in candidates if among(e) and phrase in words_of(e) and also(e)), None)


def find_exact(value: Any, history: History, among: Test) -> Entry | None:
    """As `find`, but a minus sign counts, and so do the signs within an address or a host.

    ann@lee-corp.com has the words of ann.lee@corp.com, and belongs to someone else.
    """
    text = spelling(value).casefold()
    addresses = ADDRESS.findall(text) if "." in text or "@" in text else []
    patterns = [_whole(address.rstrip(".")) for address in addresses]
    if isinstance(value, int | float) and value < 0:
        digits = ",?".join(map(re.escape, words(text)[0]))
        patterns.append(rf"(?<!\w)[-\N{{MINUS SIGN}}][$€£¥]?{digits}")
    elif isinstance(value, int | float) and value > 0:
        return find(value, history, among, partial(_holds_unsigned, words(text)[0]))
    if not patterns:
        return find(value, history, among)

    def holds(entry: Entry) -> bool:
        plain = _apart(_unescaped(_readable(entry)).casefold())
        return all(re.search(pattern, plain) for pattern in patterns)

    return find(value, history, among, holds)


def _holds_unsigned(number: str, entry: Entry) -> bool:
    plain = _apart(_unescaped(_readable(entry)))
    return not _NEGATIVE.search(plain) or number in words(_NEGATIVE.sub(" ", plain))


def _whole(address: str) -> str:
    # A host may come after the name of a machine in it, but an email address starts where it does.
    start = r"(?<![\w+-])(?<!\w\.)" if "@" in address else r"(?<![\w-])"
    return rf"{start}{re.escape(address)}(?![.-]?\w)"


def _candidates(word: str, history: History) -> Iterator[Entry]:
    """Recent entries are read directly, so that a short session never pays for an index."""
    entries = history.matching("all", lambda entry: (True,), True)
    yield from islice(entries, _RECENT)
    if next(entries, None) is not None:
        yield from history.matching("words", lambda entry: set(words_of(entry).split()), word)


def is_evidence(entry: Entry) -> bool:
    """Whether an entry is something other than the agent's own words or a call that failed."""
    return entry.ok if isinstance(entry, Call) else entry.role != "assistant"
