"""Replaces credentials and personal data by placeholders before anything reaches disk.

It works on parsed values, so the JSON stays whole whatever a pattern matches.
"""

import hmac
import os
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import orjson

from tracekit.errors import StoreError
from tracekit.events import credentials
from tracekit.events.credentials import Pattern
from tracekit.events.encoding import as_text, parse_result
from tracekit.events.placeholders import PLACEHOLDER
from tracekit.store.chain import SALT_BYTES

_LEAST_NUMBER = 10**6
"""Patterns read integers from this size on, such as card numbers. Smaller ones are no identity."""

_MAX_DEPTH = 250

_RULINGS = frozenset({"decision", "verdict", "approval_request", "judge_call"})
_LEAST_QUOTED = 12
_REMEMBERED = 256
"""So many of the newest redacted values also go from what guards say, which can quote them."""


class Redaction(NamedTuple):
    """What is kept off the disk.

    `fields` are keys whose values go, at any depth, whatever their case, `_` and `-`. `patterns`
    are regular expressions, of which the first group goes if there is one, else the whole match.
    """

    fields: Sequence[str] = ()
    patterns: Sequence[str] = ()
    credentials: bool = True

    @classmethod
    def from_environment(cls) -> "Redaction":
        fields = os.environ.get("TRACEKIT_REDACT_FIELDS", "").split(",")
        patterns = os.environ.get("TRACEKIT_REDACT_PATTERNS", "").splitlines()
        return cls(
            tuple(field.strip() for field in fields if field.strip()),
            tuple(pattern for pattern in patterns if pattern.strip()),
            os.environ.get("TRACEKIT_REDACT_CREDENTIALS") != "0",
        )


def placeholder(secret: bytes, value: Any) -> str:
    code = hmac.digest(secret[SALT_BYTES:], as_text(value).encode(), "sha256")
    return f"[redacted:{code[:8].hex()}]"


class Redactor:
    """Redacts for one session, whose secret keys the placeholders."""

    def __init__(self, redaction: Redaction, secret: bytes) -> None:
        self._secret = secret
        self._credentials = redaction.credentials
        self._fields = frozenset(map(_plain_key, redaction.fields))
        self._own = [_compile(pattern) for pattern in redaction.patterns]
        self._known: set[str] = set()
        self._recent: dict[str, Any] = {}

    def placeholder(self, value: Any) -> str:
        return placeholder(self._secret, value)

    def hide(self, secrets: Iterable[str]) -> None:
        """Redact these texts too. One of under four characters goes only where it stands alone."""
        for text in sorted(set(secrets) - self._known - {""}, key=len):
            literal = re.escape(text)
            self._own.insert(0, re.compile(literal if len(text) >= 4 else rf"\A{literal}\Z"))
            self._known.add(text)

    def replaced(self, data: bytes) -> dict[str, Any]:
        """The values that redaction takes out of a payload, by their placeholders."""
        found: dict[str, Any] = {}
        if (walk := self._walk_for(credentials.literals_in(data))) is not None:
            walk._replace(replaced=found).payload(orjson.loads(data))
        return found

    def value(self, data: bytes) -> bytes:
        """Any JSON, redacted."""
        walk = self._walk_for(credentials.literals_in(data))
        return data if walk is None else _rewritten(data, walk.value)

    def payload(self, kind: str, data: bytes) -> bytes:
        """An event's payload, redacted. Its own keys, and the numbers under them, are structure."""
        if self._recent and kind in _RULINGS:
            data = self._without_quotations(data)
        found = credentials.literals_in(data)
        if not (found or self._fields or self._own) or (walk := self._walk_for(found)) is None:
            return data
        if kind == "guards":
            return _rewritten(data, self._guards)
        if kind == "tool_definition":
            # A schema's keys name the fields. It holds none of their values.
            walk = _Walk(self._secret, walk.patterns)
        return _rewritten(data, walk.payload)

    def _walk_for(self, found: frozenset[str]) -> "_Walk | None":
        patterns, by_key = _triggered(found if self._credentials else frozenset())
        if not (patterns or by_key or self._fields or self._own):
            return None
        for oldest in list(self._recent)[:-_REMEMBERED]:
            del self._recent[oldest]
        return _Walk(self._secret, [*patterns, *self._own], self._fields, by_key, self._recent)

    def _without_quotations(self, data: bytes) -> bytes:
        texts = (as_text(value) for value in self._recent.values())
        quoted = [t for t in texts if len(t) >= 4 and orjson.dumps(t[:_LEAST_QUOTED])[1:-1] in data]
        patterns = [_quotation(text) for text in sorted(quoted, key=len, reverse=True)]
        return _rewritten(data, _Walk(self._secret, patterns).payload) if patterns else data

    def _guards(self, payload: dict[str, Any]) -> dict[str, Any]:
        """Guards keep the text that their digest stands for. Only a real key goes, with a mark."""
        keys = _compiled(credentials.KEYS) if self._credentials else []
        kept = _Walk(self._secret, keys).payload(payload)
        return payload if kept == payload else {**kept, "redacted": True}


class _Walk(NamedTuple):
    secret: bytes
    patterns: list[re.Pattern[str]]
    fields: frozenset[str] = frozenset()
    by_key: bool = False
    replaced: dict[str, Any] | None = None

    def payload(self, payload: dict[str, Any]) -> dict[str, Any]:
        kept = {k: v if isinstance(v, int) else self.value(v, 1) for k, v in payload.items()}
        if kept.get("subject") != payload.get("subject"):
            # Erasure finds a subject by its placeholder, so that must stand for all of it.
            kept["subject"] = self._whole(payload["subject"])
        return kept

    def value(self, value: Any, depth: int = 0) -> Any:
        if isinstance(value, str):
            return self._string(value, depth)
        if depth > _MAX_DEPTH and isinstance(value, dict | list):
            return placeholder(self.secret, "too deep to read")
        if isinstance(value, dict):
            return self._object(value, depth + 1)
        if isinstance(value, list):
            return [self.value(item, depth + 1) for item in value]
        if isinstance(value, int) and abs(value) >= _LEAST_NUMBER:
            return value if self._text(str(value)) == str(value) else self._whole(value)
        return value

    def _object(self, value: dict[str, Any], depth: int) -> dict[str, Any]:
        structure = _structural_keys(value)
        kept = {}
        for key, item in value.items():
            if key in structure:
                kept[key] = item if key == "role" else self.value(item, depth)
            elif self.fields and _plain_key(key.rpartition(".")[2]) in self.fields:
                kept[self._text(key)] = self._leaves(item, depth)
            elif self.by_key and credentials.is_credential_field(key, item):
                kept[self._text(key)] = self._whole(item)
            else:
                kept[self._text(key)] = self.value(item, depth)
        return kept

    def _string(self, text: str, depth: int) -> str:
        """Arguments and results often come as text that spells JSON."""
        parsed = parse_result(text)
        if parsed is text:
            return self._text(text)
        kept = self.value(parsed, depth + 1)
        return text if kept == parsed else as_text(kept)

    def _leaves(self, value: Any, depth: int) -> Any:
        if isinstance(value, dict) and depth <= _MAX_DEPTH:
            return {self._text(key): self._leaves(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list) and depth <= _MAX_DEPTH:
            return [self._leaves(item, depth + 1) for item in value]
        if isinstance(value, dict | list):
            return self.value(value, depth)
        return value if value is None or value == "" else self._whole(value)

    def _whole(self, value: Any) -> str:
        if isinstance(value, str) and PLACEHOLDER.fullmatch(value):
            return value
        hidden = placeholder(self.secret, value)
        if self.replaced is not None:
            self.replaced.pop(hidden, None)  # so that the newest comes last
            self.replaced[hidden] = value
        return hidden

    def _text(self, text: str) -> str:
        # A replacement makes new edges, at which a pattern can match that did not before.
        while True:
            before = text
            for pattern in self.patterns:
                text = self._apply(pattern, text)
            if text == before:
                return text

    def _apply(self, pattern: re.Pattern[str], text: str) -> str:
        if "[redacted:" not in text:
            return pattern.sub(self._hide, text)
        pieces = re.split(f"({PLACEHOLDER.pattern})", text)
        pieces[::2] = [pattern.sub(self._hide, piece) for piece in pieces[::2]]
        return "".join(pieces)

    def _hide(self, match: re.Match[str]) -> str:
        start, end = match.span(1 if match.re.groups and match[1] else 0)
        if start == end:
            return ""
        text = match.string
        hidden = self._whole(text[start:end])
        return text[match.start() : start] + hidden + text[end : match.end()]


def _quotation(text: str) -> re.Pattern[str]:
    """A text, or its start where a message has cut it short."""
    start = re.escape(text[:_LEAST_QUOTED])
    return re.compile(rf"{re.escape(text)}|{start}[^\n]{{0,200}}?(?=…|\.\.\.)")


def _rewritten(data: bytes, change: Any) -> bytes:
    value = orjson.loads(data)
    changed = change(value)
    return data if changed == value else orjson.dumps(changed)


def _structural_keys(value: dict[str, Any]) -> tuple[str, ...]:
    """The keys that make an object a chat message or a call. A field called `name` spares them."""
    if "role" in value and ("content" in value or "tool_calls" in value or "tool_call_id" in value):
        own = ("name",) if value["role"] in ("tool", "function") else ()
        return "role", "content", "tool_calls", "tool_call_id", *own
    if "function" in value:
        return "function", "id", "type"
    return ("name", "arguments") if "arguments" in value and "name" in value else ()


def _plain_key(key: str) -> str:
    return key.lower().replace("_", "").replace("-", "").replace(" ", "")


def _compile(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise StoreError(f"The redaction pattern {pattern!r} is not valid: {error}.") from None


def _compiled(patterns: Iterable[Pattern]) -> list[re.Pattern[str]]:
    return [re.compile(pattern.expression) for pattern in patterns]


@lru_cache(256)
def _triggered(found: frozenset[str]) -> tuple[list[re.Pattern[str]], bool]:
    """The patterns that can match, given the literals in a text, and whether a key can."""
    every = (*credentials.KEYS, *credentials.LABELLED)
    patterns = _compiled(pattern for pattern in every if not found.isdisjoint(pattern.literals))
    return patterns, not found.isdisjoint(credentials.FIELD_LITERALS)
