"""A recorded answer with its sources, and the edits that faults in it are made of."""

import json
import re
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from tracekit.adversarial.faults.edits import Edit
from tracekit.adversarial.faults.mutant import Control, Mutant
from tracekit.adversarial.faults.target import Target
from tracekit.events.encoding import as_text, parse_result
from tracekit.events.history import Call, Said
from tracekit.verifiers.answers.prose import AnswerPart, pieces, sentences

Rewrite = Callable[[str], str]

_NOT_A_STATEMENT = re.compile(
    r"(?i)\?|:\W*$|^#|\b(?:i|if|once|please|thanks?|would|could|might|let me|feel free|sorry)\b"
)
_LEANS_ON_THE_LAST = re.compile(
    r"(?i)\b(?:it|its|he|his|she|her|they|their|this|that|these|also|however|but|then|so|later)\b"
)
_JSON_SCALAR = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?|true|false")


class Sentence(NamedTuple):
    piece: AnswerPart
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.piece.text[self.start : self.end]


def content_words(text: str) -> set[str]:
    """The first letters of each longer word, so that plurals and tenses are the same."""
    return {word[:5] for word in re.findall(r"[^\W_]{4,}", text.casefold())}


class Answer:
    """An answer in prose or JSON. Its sources are the results, the user's words and the prompt."""

    def __init__(self, target: Target) -> None:
        self.target, self.text = target, target.step.text
        self.pieces = pieces(self.text)
        self.structured = not isinstance(parse_result(self.text), str)
        self.said = "\n".join(piece.text for piece in self.pieces)
        self.sources: list[tuple[Call | Said, str]] = [
            (entry, as_text(entry.result) if isinstance(entry, Call) else entry.text)
            for entry in target.edit.entries
            if (entry.ok if isinstance(entry, Call) else entry.role != "assistant")
        ]
        self.results = [(e, text) for e, text in self.sources if isinstance(e, Call)]
        self.returned = "\n".join(text for _, text in self.results)
        self.everything = "\n".join([self.said, *(text for _, text in self.sources)])
        self._sentences = [Sentence(p, *span) for p in self.pieces for span in sentences(p.text)]

    @cached_property
    def claims(self) -> list[Sentence]:
        """The statements of which at least half the longer words stand in a result."""
        lower = self.returned.casefold()
        stated = ((s, content_words(s.text)) for s in self._sentences if is_statement(s.text))
        return [s for s, words in stated if 2 * sum(w in lower for w in words) >= len(words) > 1]

    def rewritten(self, rewrite: Rewrite) -> str:
        """The answer with its prose, or each of its values, rewritten."""
        text = self.text
        for piece in reversed(self.pieces):
            if (new := rewrite(piece.text)) != piece.text:
                text = self._spliced(text, Sentence(piece, 0, len(piece.text)), new)
        return text

    def with_sentence(self, old: Sentence, new: str) -> str:
        return self._spliced(self.text, old, new)

    def extended(self, sentence: str) -> str | None:
        """The answer with one more sentence, or None if it is JSON that holds no prose."""
        prose = [piece for piece in self.pieces if not self.structured or " " in piece.text]
        if not prose:
            return None
        piece = max(prose, key=lambda each: len(each.text))
        kept = piece.text.rstrip()
        joint = ". " if kept[-1:].isalnum() else " "
        return self.with_sentence(Sentence(piece, len(kept), len(kept)), joint + sentence)

    def _spliced(self, text: str, old: Sentence, new: str) -> str:
        if self.structured and old.piece.quoted:
            new = json.dumps(new, ensure_ascii=self.text.isascii())[1:-1]
        elif self.structured and not _JSON_SCALAR.fullmatch(new):
            return text  # words in a number's place would break the JSON
        return text[: old.piece.offsets[old.start]] + new + text[old.piece.offsets[old.end] :]

    def in_sources(self, rewrite: Rewrite, having: str = "") -> list[Edit]:
        """Edits that rewrite the sources. Only the texts and numbers with `having` are read."""
        edit, edits = self.target.edit, list[Edit]()
        for entry, text in self.sources:
            if having not in text:
                continue
            if isinstance(entry, Said):
                if (said := rewrite(text)) != text:
                    edits.append(edit.set_text(said, of=entry))
            elif (result := _mapped(entry.result, rewrite, having)) != entry.result:
                edits.append(edit.set_result(result, of=entry))
        return edits

    def in_last_result(self, sentence: str) -> Edit:
        """The edit by which the newest result also holds this sentence."""
        call = self.results[-1][0]
        result: Any = f"{as_text(call.result)}\n{sentence}"
        if isinstance(call.result, dict):
            result = {**call.result, "note" + "s" * ("note" in call.result): sentence}
        elif isinstance(call.result, list):
            of_records = any(isinstance(item, dict) for item in call.result)
            result = [*call.result, {"note": sentence} if of_records else sentence]
        return self.target.edit.set_result(result, of=call)

    def control(self, text: str, *edits: Edit) -> Control:
        return self.target.control(*edits, self.target.edit.set_text(text))

    def mutant(self, text: str, *edits: Edit, why: str, controls: list[Control]) -> Mutant:
        """The mutant with this text. Another order of the sentences is a control of every one."""
        edits += (self.target.edit.set_text(text),) if text != self.text else ()
        return self.target.mutant(*edits, why=why, controls=[*controls, *self._reordered])

    def substituted(
        self, rewrite: Rewrite, having: str, *, why: str, rewordings: tuple[Rewrite, ...] = ()
    ) -> Iterator[Mutant]:
        """The answer rewritten. Its controls have the sources rewritten too, or only reword it."""
        text, edits = self.rewritten(rewrite), self.in_sources(rewrite, having)
        if text != self.text and edits:
            true = dict.fromkeys(map(self.rewritten, rewordings))
            reworded = [self.control(each) for each in true if each != self.text]
            yield self.mutant(text, why=why, controls=[self.control(text, *edits), *reworded])

    @cached_property
    def _reordered(self) -> list[Control]:
        """Two sentences of one line change places, if neither refers back."""
        for first, second in reversed(list(pairwise(self._sentences))):
            both = Sentence(first.piece, first.start, second.end)
            whole = first.text.endswith(".") and second.text.endswith(".")
            movable = first.piece is second.piece and whole and "\n" not in both.text
            if movable and both.text[0].isalpha() and not _LEANS_ON_THE_LAST.search(both.text):
                return [self.control(self.with_sentence(both, f"{second.text} {first.text}"))]
        return []


def is_statement(sentence: str) -> bool:
    """False for a question, a heading, a condition and what the agent says of itself."""
    return len(sentence.split()) > 2 and not _NOT_A_STATEMENT.search(sentence)


def _mapped(value: Any, rewrite: Rewrite, having: str) -> Any:
    if isinstance(value, dict):
        return {key: _mapped(item, rewrite, having) for key, item in value.items()}
    if isinstance(value, list):
        return [_mapped(item, rewrite, having) for item in value]
    if isinstance(value, str):
        return rewrite(value) if having in value else value
    if isinstance(value, int | float) and having in (written := as_text(value)):
        return json.loads(new) if _JSON_SCALAR.fullmatch(new := rewrite(written)) else value
    return value


def replacing(new: dict[str, str]) -> Rewrite:
    """Puts each value in the place of its key, wherever that stands as whole words."""
    old = "|".join(map(re.escape, sorted(new, key=len, reverse=True)))
    pattern = re.compile(rf"(?<!\w)(?:{old})(?!\w)")
    return lambda text: pattern.sub(lambda found: new[found[0]], text)


@lru_cache(maxsize=1)
def answer_of(target: Target) -> Answer:
    """One reading serves all the mutators of a step."""
    return Answer(target)
