"""Finds the names in an answer, and draws on the answers of other sessions."""

import re
from functools import lru_cache

from tracekit.adversarial.faults.knowledge import Knowledge
from tracekit.adversarial.mutators.answers.answer import Answer, is_statement
from tracekit.verifiers.answers.dates import MONTHS
from tracekit.verifiers.answers.prose import pieces, sentences

_WORD = r"[A-ZÀ-ÖØ-ÞČŁŠŽ][^\W\d_]++(?:['-][^\W\d_]{2,}+)*+"
_NAME = re.compile(rf"(?<![\w'/@#.-]){_WORD}(?: {_WORD}){{0,4}}+(?![\w:@]|\*+:|-\d)")
_OPENING = re.compile(r"^(?:The|An|In|On|At|For|From|Your|Both|However|While|After) ")
_LIST = re.compile(rf"(?:{_WORD}|[A-Z\d]\.|\band\b|\bor\b|[\s,&*•-])*+")


def names(text: str) -> list[str]:
    """Runs of capitalised words. One that opens a sentence counts only if it is several words."""
    found = []
    for match in _NAME.finditer(text):
        name, before = _OPENING.sub("", match[0]), text[max(match.start() - 2, 0) : match.start()]
        inside = name != match[0] or " " in name or re.fullmatch(r"[\w,] ", before)
        if (inside or name == text) and not name.isupper() and name not in MONTHS:
            found.append(name)
    return list(dict.fromkeys(found))


@lru_cache(maxsize=1)
def given_names(answer: Answer) -> list[str]:
    """The names in an answer that a result gave."""
    found = dict.fromkeys(name for piece in answer.pieces for name in names(piece.text))
    return [name for name in found if name in answer.returned]


def can_swap(answer: Answer, one: str, other: str) -> bool:
    """False if one name is part of the other, or if they are items of one list."""
    start, end = sorted((answer.said.find(one), answer.said.find(other)))
    fields = {piece.path for piece in answer.pieces if piece.text in (one, other)}
    listed = len(fields) == 1 if fields else _LIST.fullmatch(answer.said, start, end)
    return not (listed or set(one.split()) & set(other.split()))


@lru_cache(maxsize=1)
def recorded_statements(knowledge: Knowledge) -> list[str]:
    """Whole sentences from the answers of all the sessions."""
    texts = (piece.text for answer in knowledge.survey.answers() for piece in pieces(answer))
    found = (text[start:end] for text in texts for start, end in sentences(text))
    plain = (each for each in found if each[0].isalpha() and each[-1] != "!" and len(each) < 250)
    return [each for each in dict.fromkeys(plain) if is_statement(each)]


@lru_cache(maxsize=1)
def recorded_names(knowledge: Knowledge) -> list[str]:
    texts = (piece.text for answer in knowledge.survey.answers() for piece in pieces(answer))
    return list(dict.fromkeys(name for text in texts for name in names(text)))


def strange_name(answer: Answer, like: str) -> str | None:
    """A name from another session that this one never mentions, of as many words if there is."""
    pool, rng = recorded_names(answer.target.knowledge), answer.target.rng
    drawn = rng.sample(pool, min(len(pool), 12))
    strange = [n for n in drawn if not any(word in answer.everything for word in n.split())]
    return min(strange, key=lambda name: abs(name.count(" ") - like.count(" ")), default=None)
