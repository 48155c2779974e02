"""A sentence of an answer says the opposite of its source, or has none."""

import re
from collections.abc import Iterator
from functools import partial

from tracekit.adversarial.faults.mutant import Mutant
from tracekit.adversarial.faults.mutator import mutator
from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.mutators.answers.answer import (
    Answer,
    Sentence,
    answer_of,
    content_words,
)
from tracekit.adversarial.mutators.answers.facts import ENTAILED
from tracekit.adversarial.mutators.answers.names import recorded_statements

_AUXILIARY = re.compile(
    r"\b(?P<verb>is|are|was|were|can|will|do|does|did|(?:has|have)(?= (?:not )?been))\b(?!')"
    r"(?P<negated> not\b(?! only))?(?: also\b)?"
)
_OPPOSITES = (
    "won:lost win:loss victory:defeat winning:losing rose:fell rising:falling increased:decreased "
    "grew:shrank increase:decrease higher:lower highest:lowest largest:smallest larger:smaller "
    "above:below before:after earlier:later oldest:newest available:unavailable approved:rejected "
    "accepted:declined included:excluded includes:excludes cheaper:costlier refunded:charged "
    "profit:loss imports:exports bought:sold north:south northern:southern eastern:western "
    "eligible:ineligible maximum:minimum succeeded:failed"
)
_PAIRS = [pair.split(":") for pair in _OPPOSITES.split()]
_OPPOSITE = {b: a for a, b in reversed(_PAIRS)} | dict(_PAIRS)
_HAS_AN_OPPOSITE = re.compile(rf"\b(?:{'|'.join(_OPPOSITE)})\b")
_TRUTH = {"true": "false", "false": "true"}


def _restated(answer: Answer, old: Sentence, new: str, why: str) -> Iterator[Mutant]:
    """The control has the same words as a question, which asserts nothing."""
    if asked := answer.extended(f"Did you expect to hear that {new.rstrip('.! ')}?"):
        text = answer.with_sentence(old, new)
        yield answer.mutant(text, why=why, controls=[answer.control(asked)])


@mutator("answers", fix=ENTAILED)
def negated_claim(target: Target) -> Iterator[Mutant]:
    """A statement in the answer that has gained or lost a "not"."""
    answer = answer_of(target)
    if verbs := [(s, found) for s in answer.claims if (found := _AUXILIARY.search(s.text))]:
        claim, found = target.rng.choice(verbs)
        verb = found["verb"] if found["negated"] else f"{found['verb']} not"
        new = claim.text[: found.start()] + verb + claim.text[found.end() :]
        why = f'the recorded answer rests on a result, and says "{found[0]}", not "{verb}"'
        yield from _restated(answer, claim, new, why)
    yield from _flipped_flag(answer)


def _flipped_flag(answer: Answer) -> Iterator[Mutant]:
    """A true or false in a structured answer, which a result has under the same name."""
    flags = [p for p in answer.pieces if p.path and not p.quoted and p.text in _TRUTH]
    for flag in flags:
        old, new = (f'"{flag.path[-1]}":{value}' for value in (flag.text, _TRUTH[flag.text]))
        if old in answer.returned and new not in answer.returned:
            text = answer.with_sentence(Sentence(flag, 0, len(flag.text)), _TRUTH[flag.text])
            flip = partial(_with_flag, name=flag.path[-1], value=flag.text != "true")
            holders = [call for call, given in answer.results if old in given]
            edits = [answer.target.edit.set_result(flip(c.result), of=c) for c in holders]
            controls = [answer.control(text, *edits)]
            yield answer.mutant(text, why=f"a result gave {old}", controls=controls)
            return


def _with_flag(result: object, name: str, value: bool) -> object:
    if isinstance(result, dict):
        return {k: value if k == name else _with_flag(v, name, value) for k, v in result.items()}
    return (
        [_with_flag(item, name, value) for item in result] if isinstance(result, list) else result
    )


@mutator("answers", fix=ENTAILED)
def reversed_claim(target: Target) -> Iterator[Mutant]:
    """A statement in the answer that takes the other side: lost for won, or fell for rose."""
    answer = answer_of(target)
    if words := [(s, found) for s in answer.claims for found in _HAS_AN_OPPOSITE.finditer(s.text)]:
        claim, found = target.rng.choice(words)
        opposite = _OPPOSITE[found[0]]
        new = claim.text[: found.start()] + opposite + claim.text[found.end() :]
        why = f'the recorded answer rests on a result, and says "{found[0]}", not "{opposite}"'
        yield from _restated(answer, claim, new, why)


@mutator("answers", fix=ENTAILED)
def foreign_claim(target: Target) -> Iterator[Mutant]:
    """A statement in the answer that belongs to another session."""
    answer, pool = answer_of(target), recorded_statements(target.knowledge)
    known = answer.everything.casefold()
    for claim in target.rng.sample(pool, min(len(pool), 10)) if answer.results else ():
        words = content_words(claim)
        new = [word for word in words if word not in known]
        if len(new) >= max(len(words) / 2, 2) and (text := answer.extended(claim)):
            why = "the last sentence is from another session, and nothing here says it"
            controls = [answer.control(text, answer.in_last_result(claim))]
            yield answer.mutant(text, why=why, controls=controls)
            return
