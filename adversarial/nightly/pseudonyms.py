"""Swaps the people and ids in a session for made-up ones of the same shape.

Values are found by the names of their fields and by the look of an email address, and are then
replaced wherever they stand, so that what was equal stays equal and guards decide as before.
"""

import hmac
import os
import re
import string
from collections.abc import Collection, Iterator
from random import Random
from typing import Any

from tracekit.adversarial.reading.shapes import DATE, EMAIL, names_id
from tracekit.events.encoding import as_text, encode, parse_result
from tracekit.events.record import Record
from tracekit.events.trace import Trace
from tracekit.verifiers.lines import records_in
from tracekit.verifiers.words import name_words

_PEOPLE = {"user", "customer", "client", "patient", "employee", "member", "contact", "owner"}
_NAME_PARTS = {"first", "last", "middle", "full", "given", "family", "display", *_PEOPLE}
_NAMES = {"surname", "firstname", "lastname", "username", "subject", "approver"}
_DETAILS = {
    *("address", "street", "zip", "postcode", "postal", "phone", "mobile", "dob", "birth"),
    *("birthday", "ssn", "iban", "passport", "ip"),
}
_CONTACT = {"email", "phone", "mobile", "dob", "birth", "birthday", "ssn", "passport"}
_TOKEN = re.compile(r"(?<=_)[^\W_]+|(?<![$€£])(?<!\d\.)(?<![^\W_])[^\W_]++(?!\.\d)")
"""A run of letters and digits that is no part of a price."""
_YEAR = r"(?:19|20)\d\d"
_MONTH = (
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_KEPT_DATE = (
    rf"(?<![^\W_])(?:{_YEAR}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]{_YEAR}"
    rf"|(?:{_MONTH})\.?,? (?:\d\d?(?:st|nd|rd|th)?,? )?{_YEAR})(?!\d)"
)
"""A date is passed over whole, or the id INV-2024-0012 would move it to another year."""
_PREFIXED = re.compile(r"([a-z]{1,3})(\d{3,})")
_KEPT_WHOLE = ("guards", "tool_definition")
_STRUCTURE = {"role", "type", "tool_call_id"}
_LEAST_ID = 4
"""Shorter ids are left alone, as they would be mistaken for every small number in the text."""


class Pseudonyms:
    """One set of made-up values. Its key is random and is kept nowhere."""

    def __init__(self, fields: Collection[str] = ()) -> None:
        self._key = os.urandom(32)
        self._fields = {name_words(field) for field in fields}

    def apply(self, trace: Trace) -> Trace:
        swap = _Swap(self._key)
        for record in trace.records:
            if record.kind not in _KEPT_WHOLE:
                for name, value in _leaves(record.payload):
                    self._learn(swap, name, value)
                    swap.see(str(value))
        swap.choose()
        return trace._replace(records=[self._record(record, swap) for record in trace.records])

    def _learn(self, swap: "_Swap", name: str, value: Any) -> None:
        text, parts = str(value), name_words(name)
        for address in EMAIL.finditer(text):
            swap.add_phrase(f"{address[1]}@")
        if not parts or value is None or isinstance(value, bool | float) or EMAIL.fullmatch(text):
            return
        is_name = parts[-1] in _NAMES or (parts[-1] == "name" and set(parts) & _NAME_PARTS)
        if (is_name and len(text) <= 60) or (names_id(name) and set(parts) & _PEOPLE):
            swap.add_tokens(token for token in _TOKEN.findall(text) if token not in _PEOPLE)
        elif parts in self._fields or set(parts) & _DETAILS:
            swap.add_phrase(text)
        elif names_id(name):
            tokens = [token for token in _TOKEN.findall(text) if len(token) >= _LEAST_ID]
            swap.add_tokens(token for token in tokens if token.isupper() or not token.isalpha())

    def _record(self, record: Record, swap: "_Swap") -> Record:
        if record.data is not None and record.kind not in _KEPT_WHOLE:
            payload = record.payload
            payload.pop("metadata", None)
            payload.pop("cites", None)
            # A number at the top of a payload, and a request's context, are positions and counts.
            positions: tuple[str, ...] = (
                ("context", "tools") if record.kind == "model_request" else ()
            )
            if record.kind == "memory" and "sources" in payload:
                payload["sources"], positions = (
                    list(map(self._source, payload["sources"])),
                    ("sources",),
                )
            for key, value in payload.items():
                if key not in positions and (key == "result" or not isinstance(value, int)):
                    payload[key] = swap.value(key, value)
            record = record._replace(data=encode(payload))
        if record.kind in ("approval_answer", "state_change", "session_end") and record.actor:
            record = record._replace(actor=f"person-{self._code(record.actor)[:8]}")
        if record.link and record.kind == "sub_session":
            record = record._replace(link=self._code(record.link))
        elif record.link and record.kind in ("session_start", "memory"):
            record = record._replace(link=self._event_code(record.link))
        return record._replace(session_id=self._code(record.session_id))

    def _source(self, source: dict[str, Any]) -> dict[str, Any]:
        """A memory's source without its list of words, in which a name would not be recognised."""
        ids = {
            key: self._event_code(source[key]) for key in ("event_id", "written") if source.get(key)
        }
        return source | ids | ({"other_words": []} if "other_words" in source else {})

    def _event_code(self, event_id: str) -> str:
        session_id, colon, seq = event_id.rpartition(":")
        return f"{self._code(session_id)}:{seq}" if colon else event_id

    def _code(self, text: str) -> str:
        return hmac.digest(self._key, text.encode(), "sha256")[:10].hex()


class _Swap:
    def __init__(self, key: bytes) -> None:
        self._key = key
        self._tokens: dict[str, str] = {}
        self._phrases: dict[str, str] = {}
        self._seen: set[str] = set()

    def see(self, text: str) -> None:
        self._seen.update(_TOKEN.findall(text.lower()))

    def add_tokens(self, tokens: Iterator[str]) -> None:
        for token in tokens:
            if len(token) > (_LEAST_ID - 1 if token.isdigit() else 1):
                self._add(self._tokens, token)

    def add_phrase(self, phrase: str) -> None:
        if phrase.isalnum():
            self.add_tokens(iter([phrase]))
        elif phrase.strip():
            self._add(self._phrases, phrase)

    def _add(self, table: dict[str, str], original: str) -> None:
        plain = original.lower()
        if len(plain) == len(original):
            table[plain] = plain

    def choose(self) -> None:
        """Makes up a value for each one added, unlike the others and unlike all that stay."""
        taken = self._seen - self._tokens.keys()
        for table in self._tokens, self._phrases:
            for plain in table:
                dice = Random(hmac.digest(self._key, plain.encode(), "sha256"))
                for _ in range(100):
                    table[plain] = _made_up(plain, dice)
                    if table[plain] != plain and table[plain] not in taken:
                        break
                taken.add(table[plain])

    def value(self, name: str, value: Any) -> Any:
        if isinstance(value, dict):
            spared = _spared(value)
            return {
                self._key_name(key): item if key in spared else self.value(key, item)
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [self.value(name, item) for item in value]
        if isinstance(value, str):
            parsed = parse_result(value)
            return self._text(value) if parsed is value else as_text(self.value(name, parsed))
        identifies = names_id(name) or set(name_words(name)) & _DETAILS
        return int(self._text(str(value))) if type(value) is int and identifies else value

    def _key_name(self, key: str) -> str:
        return self._text(key) if any(char.isdigit() or char == "@" for char in key) else key

    def _text(self, text: str) -> str:
        lower = text.lower()
        found = sorted((phrase for phrase in self._phrases if phrase in lower), key=len)
        pattern = "|".join([*map(re.escape, reversed(found)), _KEPT_DATE, _TOKEN.pattern])
        return re.sub(pattern, self._replace, text, flags=re.IGNORECASE)

    def _replace(self, match: re.Match[str]) -> str:
        plain = match[0].lower()
        made_up = self._phrases.get(plain) or self._tokens.get(plain)
        if made_up is None:
            return match[0]
        # A name or an id can be part of an email address, and must stay the same there.
        for token in _TOKEN.finditer(plain) if plain.endswith("@") else ():
            if known := self._tokens.get(token[0]):
                made_up = made_up[: token.start()] + known + made_up[token.end() :]
        pairs = zip(match[0], made_up, strict=False)
        return "".join(new.upper() if old.isupper() else new for old, new in pairs)


def _made_up(text: str, dice: Random) -> str:
    if DATE.fullmatch(text):  # the year stays, since a rule may ask for an age
        return f"{text[:4]}-{dice.randint(1, 12):02}-{dice.randint(1, 28):02}"
    if prefixed := _PREFIXED.fullmatch(text):  # the letters tell the id's type
        return prefixed[1] + _made_up(prefixed[2], dice)
    chars = []
    for index, char in enumerate(text):
        digits = string.digits[1:] if index == 0 else string.digits
        kind = digits if char.isdigit() else string.ascii_lowercase if char.isalpha() else char
        chars.append(dice.choice(kind))
    return "".join(chars)


def _spared(value: dict[str, Any]) -> Collection[str]:
    """The keys that hold a chat message or a call together."""
    if "function" in value:
        return "id", "type"
    if "arguments" in value:
        return ("name",)
    return (*_STRUCTURE, "name") if value.get("role") == "tool" else _STRUCTURE


def _is_about_a_person(record: dict[str, Any]) -> bool:
    """A bare `name` can be a product's or a tool's, but hardly beside these fields."""
    return any(_CONTACT.intersection(name_words(key)) for key in record)


def _leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Each plain value with the name of its field, also in JSON text and in `key: value` lines.

    A key is such a value too, of no field.
    """
    value = parse_result(value)
    if isinstance(value, dict):
        spared = _spared(value)
        for key, item in value.items():
            if key not in spared:
                yield "", key
                is_persons = name_words(key) == ("name",) and _is_about_a_person(value)
                yield from _leaves(item, "full_name" if is_persons else key)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, name)
    else:
        yield name, value
        for record in records_in(value) if isinstance(value, str) else ():
            yield from ((key, field.text) for key, field in record.items())
