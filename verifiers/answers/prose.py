"""Splits an answer into the pieces of prose that it holds, and prose into sentences."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from tracekit.events.encoding import parse_result

Span = tuple[int, int]

_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[{}\[\]:,]|[^\s"{}\[\]:,]+')
_JSON_CHARACTER = re.compile(r"(?i)\\ud[89ab]..\\u....|\\u....|\\.|.", re.DOTALL)
_SENTENCE_END = re.compile(
    r"""(?<![.!?])[.!?]++["'”)*]*+(?: ?\[[^\[\]\n]{1,80}\](?!\())*+(?=\s|$)|[。\n]"""
)
_ABBREVIATION = re.compile(
    r"(?:\b(?:[A-Z]|Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sr|vs|approx|al|e\.g|i\.e|Fig"
    r"|Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec)|(?:^|\n)\W*\d{1,2})$"
)
_SHORT_FORM = re.compile(r"(?:Inc|Ltd|Co|Corp|etc|[Nn]o|[ap]\.m|u\.s)\.\s+[a-z\d(]")


class AnswerPart(NamedTuple):
    """A prose answer as a whole, or one value of a structured answer."""

    text: str
    offsets: Sequence[int]
    """Where each character, and the end, lies in the answer. JSON escapes make these uneven."""
    path: tuple[str, ...] = ()
    """The keys that lead to the value."""
    quoted: bool = True
    """False for a JSON number, boolean or null."""


def pieces(answer: str, ignore: Collection[str] = ()) -> list[AnswerPart]:
    """The pieces of an answer, less the values under the keys in `ignore`."""
    if isinstance(parse_result(answer), str):
        return [AnswerPart(answer, range(len(answer) + 1))]
    return [piece for piece in _json_values(answer) if not any(k in ignore for k in piece.path)]


def _json_values(answer: str) -> Iterator[AnswerPart]:
    keys: list[str] = []
    tokens = list(_JSON_TOKEN.finditer(answer))
    for token, following in pairwise(tokens):
        written, path = token[0], tuple(filter(None, keys))
        if written in "{[":
            keys.append("")
        elif written in "}]":
            keys.pop()
        elif following[0] == ":":
            keys[-1] = json.loads(written)
        elif written.startswith('"'):
            characters = _JSON_CHARACTER.finditer(answer, token.start() + 1, token.end() - 1)
            offsets = [*(character.start() for character in characters), token.end() - 1]
            yield AnswerPart(json.loads(written), offsets, path)
        elif written not in ":,":
            yield AnswerPart(written, range(token.start(), token.end() + 1), path, quoted=False)


def sentences(text: str) -> list[Span]:
    """Where each sentence lies. A line break ends one, and citations after its stop are in it."""
    cuts = [0]
    for end in _SENTENCE_END.finditer(text):
        at = end.start()
        abbreviated = end[0] == "." and (
            _ABBREVIATION.search(text, max(at - 8, 0), at)
            or any(at in range(*m.span()) for m in _SHORT_FORM.finditer(text, at - 4, at + 4))
        )
        if not abbreviated:
            cuts.append(end.end())
    spans = []
    for start, stop in zip(cuts, [*cuts[1:], len(text)], strict=True):
        part = text[start:stop]
        if any(map(str.isalnum, part)):
            spans.append((stop - len(part.lstrip()), start + len(part.rstrip())))
    return spans


def key_words(key: str) -> str:
    """A field's name as words: `homeTeam` and `home_team` are both "home team"."""
    spaced = re.sub(r"(?<=[a-z\d])(?=[A-Z])|(?<=[a-z]{2})(?=\d)|_", " ", key)
    return " ".join(spaced.lower().split())


def blanked(text: str, spans: Sequence[Span]) -> str:
    """The text at the same length, with these spans replaced by a sign that nothing reads."""
    characters = list(text)
    for start, end in spans:
        characters[start:end] = "\0" * (end - start)
    return "".join(characters)
