"""Patterns that find a text both as a page shows it and as the store holds it.

The store holds JSON, and often JSON text within JSON, where `é` may be spelt `\\u00e9`. The
patterns keep to what both Python and DuckDB understand.
"""

import json
import re
import unicodedata
from typing import Any

from tracekit.events.encoding import as_text, clean_text, parse_result

_MOST_TERMS = 12
_LONGEST_TERM = 200
_TERM = re.compile(r'["“”]([^"“”]+)["“”]|(\S+)')
_BACKSLASHES = r"\\{1,8}"
_SPACE = rf"(?:\s|\xa0|{_BACKSLASHES}(?:[nrt]|u00a0|u001b\[[0-9;]*m))+"
_ONE_SPELLING = re.compile("[0-9A-HJ-Za-hj-z]+")
_TURKISH_I = "iI\N{LATIN CAPITAL LETTER I WITH DOT ABOVE}\N{LATIN SMALL LETTER DOTLESS I}"


def search_patterns(search: str) -> list[str]:
    """One for each word or quoted phrase, in any case."""
    return list(map(_phrase, _terms(search)))


def quick_patterns(search: str) -> list[str]:
    """For each of `search_patterns`, a plain part of it. It rules most texts out far faster."""
    runs = (_ONE_SPELLING.findall(term) for term in _terms(search))
    return [f"(?i){max(found, key=len, default='')}" for found in runs]


def _terms(search: str) -> list[str]:
    found = _TERM.findall(unicodedata.normalize("NFC", clean_text(search)))
    terms = [(phrase.strip() or word)[:_LONGEST_TERM] for phrase, word in found]
    return list(filter(None, terms))[:_MOST_TERMS]


def value_pattern(value: str) -> str:
    """For Python alone: a value that stands by itself, so that W1 is not found in W10."""
    if number := re.fullmatch(r"(-?)(\d+)(?:\.(\d*?)0*)?", value):
        sign, whole, part = number.groups()
        fraction = rf"\.{part}0*" if part else r"(?:\.0+)?"
        body = ("[-\N{MINUS SIGN}]\\D?" if sign else "") + ",?".join(whole) + fraction
        return rf"(?<![0-9A-Za-z.]){body}(?![0-9]|\.[0-9])"
    return rf"(?<![0-9A-Za-z]){_phrase(value)}(?![0-9A-Za-z])"


def searched_text(value: Any) -> str:
    """The keys, strings and numbers of a payload, with any JSON text in it read as JSON."""
    value = parse_result(value)
    if isinstance(value, dict):
        return " ".join(f"{key}: {searched_text(item)}" for key, item in value.items())
    return " ".join(map(searched_text, value)) if isinstance(value, list) else as_text(value)


def _phrase(term: str) -> str:
    words = unicodedata.normalize("NFC", term[:_LONGEST_TERM]).split()
    return "(?i:" + _SPACE.join("".join(map(_character, word)) for word in words) + ")"


def _character(character: str) -> str:
    if _ONE_SPELLING.fullmatch(character):
        return character
    cases = {*_TURKISH_I} if character in _TURKISH_I else {character.lower(), character.upper()}
    forms = {character, *cases, *(unicodedata.normalize("NFD", case) for case in cases)}
    spellings = {spelling for form in forms for spelling in _spellings(form)}
    return f"(?:{'|'.join(sorted(spellings, key=lambda each: (-len(each), each)))})"


def _spellings(text: str) -> list[str]:
    if text.isascii() and text.isalnum():
        return [text]
    if text == "\\":
        return [_BACKSLASHES]
    plain = "".join(rf"\x{ord(each):02x}" if each.isascii() else each for each in text)
    escapes = rf"\u{ord(text):04x}" if text.isascii() else json.dumps(text)[1:-1]
    return [plain, escapes.replace("\\", _BACKSLASHES), *[_BACKSLASHES + plain] * (text in '"/')]
