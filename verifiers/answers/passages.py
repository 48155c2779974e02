"""Picks, from all that a session gave, the few statements that bear on a claim."""

import heapq
import math
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from tracekit.verifiers.answers.statements import FromData, statements

_ROOM_CHARS = 480
_CANDIDATES = 40
_FILLERS = re.compile(
    "a|an|and|are|as|at|be|by|for|from|has|have|in|is|it|its|of|on|or|s|that|the|this|to|was|were"
    "|which|with"
)
_ASKING = re.compile(
    r"(?i)\?$|^(?:please )?(?:write|tell|give|show|summari[sz]e|describe|explain|find|list) "
    r"(?:me|us|an?|the)\b(?!.*(?:\d|:.))"
)


class SourceStatement(NamedTuple):
    text: str
    terms: frozenset[str]
    event_id: str


class Passage(NamedTuple):
    text: str
    best: str
    """The statement in it that shares most with the claim."""
    event_ids: tuple[str, ...]
    from_data: bool
    """Whether most of it was made from fields and values."""


def _terms(text: str) -> frozenset[str]:
    words = re.findall(r"\d+(?:\.\d+)?|[^\W\d_]+", text.casefold())
    return frozenset(word[:5] for word in words if not _FILLERS.fullmatch(word))


@lru_cache(maxsize=512)
def _read(text: str) -> list[tuple[str, frozenset[str]]]:
    """A question or a request states nothing, so an answer cannot rest on one."""
    return [(each, _terms(each)) for each in statements(text) if not _ASKING.search(each)]


class Library:
    """The statements of some texts, each given with the id of its event, oldest first."""

    def __init__(self, texts: Iterable[tuple[str, str]]) -> None:
        self._statements = [
            SourceStatement(*each, event) for text, event in texts for each in _read(text)
        ]
        self._places: dict[str, list[int]] = defaultdict(list)
        for at, each in enumerate(self._statements):
            for term in each.terms:
                self._places[term].append(at)

    def passage(self, claim: str) -> Passage | None:
        """The statements that together cover most of a claim's words, in their own order."""
        if not self._statements:
            return None
        weights = {
            term: math.log(1 + len(self._statements) / len(self._places[term]))
            for term in sorted(_terms(claim))
            if term in self._places
        }
        scores: dict[int, float] = defaultdict(float)
        for term, weight in weights.items():
            for at in self._places[term]:
                scores[at] += weight
        candidates = heapq.nlargest(_CANDIDATES, scores, key=lambda at: (scores[at], at))
        chosen = self._covering(candidates, weights) or [len(self._statements) - 1]
        picked = [self._statements[at] for at in sorted(self._with_context(chosen))]
        text = " ".join(each.text + "." * each.text[-1].isalnum() for each in picked)
        events = tuple(dict.fromkeys(each.event_id for each in picked))
        from_data = 2 * sum(isinstance(each.text, FromData) for each in picked) >= len(picked)
        return Passage(
            text, self._statements[chosen[0]].text, event_ids=events, from_data=from_data
        )

    def _covering(self, candidates: list[int], weights: dict[str, float]) -> list[int]:
        """Best first. A word counts for less each time that a chosen statement has it."""
        chosen: list[int] = []
        room = _ROOM_CHARS

        def gain(at: int) -> float:
            each = self._statements[at]
            return sum(w for t, w in weights.items() if t in each.terms) / math.pow(
                8 + len(each.terms), 0.3
            )

        least = 0.2 * max(map(gain, candidates), default=0)
        while candidates and gain(best := max(candidates, key=gain)) >= least:
            candidates.remove(best)
            each = self._statements[best]
            if len(each.text) <= room or not chosen:
                chosen.append(best)
                room -= len(each.text)
                weights = {t: w * (0.15 if t in each.terms else 1) for t, w in weights.items()}
        return chosen

    def _with_context(self, chosen: list[int]) -> set[int]:
        """A statement that opens with "It" or "She" needs the one before it."""
        leaning = (
            at
            for at in chosen[:2]
            if at
            and re.match(
                r"(?i)(?:it|its|he|his|she|her|they|their|this|these)\b", self._statements[at].text
            )
        )
        same_text = (
            at
            for at in leaning
            if self._statements[at - 1].event_id == self._statements[at].event_id
        )
        return {*chosen, *(at - 1 for at in same_text)}
