"""What kind of thing a value is, told from its looks and its field's name."""

import hashlib
import re
import string
from functools import lru_cache
from random import Random
from typing import Any, TypeGuard

from tracekit.events.encoding import as_text
from tracekit.text import one_line
from tracekit.verifiers.words import name_words

DATE = re.compile(r"\d{4}-\d\d-\d\d")
EMAIL = re.compile(r"([\w.+-]+)@([\w-]+(?:\.[\w-]+)+)")
FILE_PATH = re.compile(r"((?:[\w.~-]*/)*)([\w-]+)(\.[A-Za-z]\w{0,4})")
TOKEN = re.compile(r"[#A-Za-z0-9][A-Za-z0-9_.:#-]*")

_MEASURE = re.compile(r"\d{1,4}(\.\d+)?[A-Za-z]{0,3}|\d\d?:\d\d.*")
_ID_WORDS = frozenset({"id", "ids", "uuid", "sku", "ref", "reference", "number", "no"})
_STOCK_WORDS = frozenset({"available", "stock", "inventory", "remaining", "left"})
BOUND_WORDS = _STOCK_WORDS.union(
    {"total", "subtotal", "amount", "balance", "funds", "credit", "paid", "due", "owed", "price"}
    | {"cost", "limit", "max", "maximum", "cap", "quota", "budget", "allowance", "capacity"}
)
_STATE_WORDS = frozenset({"status", "state", "stage", "phase"})


def is_number(value: Any) -> TypeGuard[float]:
    return isinstance(value, (int, float)) and not isinstance(value, bool)


def names_id(name: str) -> bool:
    words = name_words(name)
    return bool(words) and (words[-1] in _ID_WORDS or words[0] == "id")


def names_stock(name: str) -> bool:
    return not _STOCK_WORDS.isdisjoint(name_words(name))


def names_state(name: str) -> bool:
    return bool(name_words(name)) and name_words(name)[-1] in _STATE_WORDS


@lru_cache(maxsize=16384, typed=True)
def is_id(name: str, value: Any) -> bool:
    """Whether a value names a thing, so that its spelling means nothing."""
    if not isinstance(value, str):
        return type(value) is int and names_id(name)
    if len(value) > 80 or not TOKEN.fullmatch(value) or DATE.match(value):
        return False
    has_digit = any(char.isdigit() for char in value)
    return names_id(name) or (has_digit and not _MEASURE.fullmatch(value))


def is_key(name: str, value: Any) -> bool:
    """Whether an id names a record. A few bare digits under another name may be a postcode."""
    return names_id(name) or not isinstance(value, str) or len(value) > 5 or not value.isdigit()


def is_amount(name: str, value: Any) -> bool:
    return is_number(value) and not is_id(name, value)


def is_prose(value: Any) -> bool:
    """Whether a value is free text, which can be put in many ways that are all right."""
    return isinstance(value, str) and (len(value) > 80 or value.count(" ") > 4 or "\n" in value)


def is_label(name: str, value: Any) -> bool:
    """Whether a value could be one of a small set, such as a status or a flag."""
    if not isinstance(value, str):
        return isinstance(value, bool)
    return (
        0 < len(value) <= 40
        and not is_prose(value)
        and not is_id(name, value)
        and (not any(char.isdigit() or char in "@/" for char in value))
    )


def typed_like(old: Any, new: Any) -> Any:
    """A value that was read from a text, in the type of the argument whose place it takes."""
    return str(new) if type(new) is int and isinstance(old, str) and old.isdigit() else new


def lookalike(value: Any, rng: Random) -> Any:
    """Another id of the same shape. Its words are kept, since they often tell its type."""
    if isinstance(value, int):
        return int(lookalike(str(value), rng))
    chars = list(value)
    spots = [i for i, char in enumerate(chars) if char in string.digits]
    spots = spots or [i for i, char in enumerate(chars) if char in string.ascii_letters][-3:]
    while spots and "".join(chars) == value:
        for i in spots[-8:]:
            chars[i] = _like(value[i], rng, leading=i - 1 not in spots)
    return "".join(chars)


def _like(char: str, rng: Random, *, leading: bool) -> str:
    if char.isdigit():
        kind = string.digits[1:] if leading and char != "0" else string.digits
    else:
        kind = string.ascii_uppercase if char.isupper() else string.ascii_lowercase
    return kind[int(rng.random() * len(kind))]


def quoted(value: Any, width: int = 60) -> str:
    """A value as a report shows it."""
    text = one_line(as_text(value), width)
    return f'"{text}"' if isinstance(value, str) else text


def digest(*parts: object) -> int:
    """A 64-bit number that depends on the parts alone, in every process and on every machine."""
    data = "\0".join(map(str, parts)).encode(errors="backslashreplace")
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest())
