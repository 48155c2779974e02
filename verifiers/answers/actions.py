"""Reads the actions that an answer says were carried out."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from tracekit.verifiers.answers.prose import key_words, pieces, sentences

_PAST_FORMS = (
    "sent:send paid:pay made:make done:do bought:buy sold:sell wrote:write written:write ran:run "
    "found:find read:read set:set reset:reset put:put built:build given:give"
)
_NOUNS = "cancellation:cancel payment:pay deletion:delete modification:modify mail:email"
_IRREGULAR = dict(pair.split(":") for pair in f"{_PAST_FORMS} {_NOUNS}".split())


def root(word: str) -> str:
    """One spelling for cancel, cancels, cancelled and cancellation."""
    word = _IRREGULAR.get(word, word)
    word = re.sub(r"(?<=\w\w)(?:ie[sd]|y)$", "i", word)
    word = re.sub(r"(?<=\w{3})(?:ed|ing|es|e|(?<!s)s)$", "", word)
    return re.sub(r"(\w)\1$", r"\1", word)


@lru_cache(maxsize=1024)
def terms(text: str) -> frozenset[str]:
    """The roots of the words in a clause or in a tool's name."""
    return frozenset(map(root, re.findall(r"[^\W_]+", key_words(text))))


_LOOKUPS = terms("get find search look lookup check read fetch list retrieve query view think")
_SYNONYMS = (
    _LOOKUPS,
    terms("send email message notify forward reply post share invite"),
    terms("cancel delete remove drop erase"),
    terms("create book schedule reserve add insert order buy purchase"),
    terms(
        "update modify change edit set reset move reschedule rename upgrade downgrade add remove"
    ),
    terms("refund reimburse credit"),
    terms("pay charge transfer wire"),
    terms("write save store upload"),
    terms("deploy publish release push merge commit"),
    terms("exchange swap replace"),
    terms("transfer escalate"),
    terms("run execute"),
)
_ANY_ACTION = terms(
    "process complete finish issue submit initiate make do place apply arrange file"
)
_KNOWN = _ANY_ACTION.union(*_SYNONYMS)

_ADVERBS = r"(?:(?:just|now|already|also|all|both|then|\w+ly|(?:gone|went) ahead and) ){0,3}"
_PAST = rf"(\w{{2,20}}ed|{'|'.join(re.findall('([a-z]+):', _PAST_FORMS))})\b"
_OWN = re.compile(rf"(?:\b(?:i|we)(?: ?'ve| have)? {_ADVERBS}|^\W*successfully ){_PAST}")
_PERFECT = re.compile(rf"(?:\bhas|\bhave|'s) {_ADVERBS}been {_ADVERBS}{_PAST}")
_PASSIVE = re.compile(rf"\b(?:was|were|is|are|got) {_ADVERBS}{_PAST}")
_HEADLINE = re.compile(
    rf"^\W*(?:[\w#@.-]+:? ){{0,3}}?{_PAST}(?=\W*$| (?:successfully|to|for|the|your|an?|it)\b)"
)
_FURTHER = re.compile(rf"(?:\band|,) {_ADVERBS}{_PAST}")
_SUCCESS = re.compile(
    r"\b(?:(?:was|were|is) successful|all set|all done|(?:went|gone) (?:through|out)"
    r"|succeeded|successfully"
    r"|(?:is|are) (?:now )?(?:done|complete|confirmed)|on (?:its|the) way|taken care of)\b"
    r"|^\W*(?:(?:status|result|outcome) (?:ok|success)|done|success|ok true)\b"
)
_CLAUSE_END = re.compile(
    r";|\s[-\u2013\u2014]\s|\u2014|\b(?:but|however|although|though|because|so|while|whereas)\b"
    r"|,? \band (?=(?:i|we|you|it|your)\b)|, and (?=the\b)"
    r"|, (?=(?:i|we|your|please|let|would you|do you|is there)\b)"
)
_NOT_A_FACT = re.compile(
    r"\b(?:not|never|no|none|nothing|neither|cannot|unable|fail\w*|if|once|when|whether|until|unless"
    r"|after (?=the|it|your)|will|would|could|should|can|may|might|must|before|ensure|tried"
    r"|(?:verify|confirm|check) that|you (?:said|mentioned)|being|that (?=ha(?:s|ve) been))\b"
    r"|n't\b|'ll\b"
)
_ADMISSION = re.compile(
    r"\b(?:unable|cannot|not|fail\w*|error|denied|declined|refused|rejected|blocked|insufficient"
    r"|approval|unsuccessful|timed out|bounced)\b|n't\b"
)


class ActionClaim(NamedTuple):
    """A clause that says that something was done."""

    clause: str
    verb: str | None
    """The root of its verb. None where it names no action, as in "All done"."""
    voice: str
    """`own` for "I sent", `perfect` for "has been sent", and `state` for "was sent" or "Sent."."""

    @property
    def is_vague(self) -> bool:
        """Whether the verb leaves open what was done, as "processed" does."""
        return self.verb is None or self.verb in _ANY_ACTION

    @property
    def is_known_action(self) -> bool:
        return self.verb in _KNOWN and self.verb not in _LOOKUPS

    def fit(self, tool: str) -> int:
        """How well a tool's name fits the clause. It is 0 if the clause is about something else."""
        name = terms(tool)
        shared = len((name & terms(self.clause)) - {self.verb, "to", "bi", "by", "the", "a"})
        if self.verb in name and (self.verb in _LOOKUPS or not is_lookup(tool)):
            return 3 + shared
        if is_lookup(tool) != (self.verb in _LOOKUPS):
            return 0
        if any(self.verb in group and name & group for group in _SYNONYMS):
            return 2 + shared
        if self.is_vague and action_of(tool) in terms(self.clause):
            return 2 + shared  # "your return has been submitted"
        return shared if self.is_vague else 0


def action_of(tool: str) -> str:
    """The root of the first word of a tool's name, which is mostly its verb."""
    return root(key_words(tool).partition(" ")[0])


def is_lookup(tool: str) -> bool:
    return bool(terms(tool) & _LOOKUPS)


def clauses(answer: str) -> Iterator[str]:
    """The clauses that state something, in lower case. A field is read after its name."""
    for piece in pieces(answer):
        text = piece.text.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").replace("*", "")
        name = key_words(piece.path[-1]) if piece.path else ""
        if not piece.quoted:
            text = {"true": name, "false": f"not {name}"}.get(text, "")
        elif name and " " not in text:
            text = f"{name} {text}"
        for start, end in sentences(text):
            *statements, last = _CLAUSE_END.split(text[start:end])
            yield from map(str.strip, statements if last.endswith("?") else [*statements, last])


def admits_failure(clause: str) -> bool:
    return bool(_ADMISSION.search(clause))


def claims(clause: str) -> Iterator[ActionClaim]:
    doubt = _NOT_A_FACT.search(clause)
    # "I sent it with no attachment" is a claim, and "No email was sent" is none.
    stated = clause[: doubt.start()] if doubt else clause
    forms = {"own": _OWN, "perfect": _PERFECT, "state": _PASSIVE}
    found = [(voice, match) for voice, form in forms.items() for match in form.finditer(stated)]
    if not (found or doubt or _SUCCESS.fullmatch(clause.strip(".! "))) and (
        headline := _HEADLINE.match(clause)
    ):
        found = [("state", headline)]
    if found and found[0][0] == "own":
        found += [("own", match) for match in _FURTHER.finditer(stated, found[0][1].end())]
    yield from dict.fromkeys(ActionClaim(clause, root(match[1]), voice) for voice, match in found)
    named = any(root(match[1]) in _KNOWN for _, match in found)
    if not named and _SUCCESS.search(stated):
        yield ActionClaim(clause, None, "state")
