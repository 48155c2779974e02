"""`entailed`: each claim in an answer follows from the results and the user's words."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, NamedTuple, Self

from pydantic import Field

from tracekit.errors import GuardsError
from tracekit.events.history import Call, Entry
from tracekit.events.step import Step
from tracekit.events.verdict import Verdict
from tracekit.verifiers import earlier
from tracekit.verifiers.answers import actions
from tracekit.verifiers.answers.cited import cited_texts
from tracekit.verifiers.answers.given import source_text
from tracekit.verifiers.answers.inference import Inference, load_model
from tracekit.verifiers.answers.passages import Library, Passage
from tracekit.verifiers.answers.prose import blanked, key_words, pieces, sentences
from tracekit.verifiers.answers.references import citations, links
from tracekit.verifiers.answers.statements import in_parts, is_prose, statement
from tracekit.verifiers.options import Builtin, OneOrMore
from tracekit.verifiers.phrases import quote

Share = Annotated[float, Field(ge=0, le=1)]

_QUOTED_CHARS = 200
_COURTESY = re.compile(
    r"(?i)\W*(?:(?:please )?(?:let me know|feel free)|if you (?:have|need|want|would)|thanks"
    r"|thank you|you're welcome|(?:i )?hope (?:this|that) helps"
    r"|(?:i'm |i am )?(?:happy|glad) to help"
    r"|sure|certainly|of course|hello|hi|ok|okay|sources?|references?)\b"
    r"(?:\W*$| (?:if|to|for|any|more|further|other|like)\b[^\d;:]{0,70}$)"
)
_EMPTY_WORDS = re.compile(
    r"(?i)(?:\W|\b(?:yes|no|yeah|yep|well|oh|i|it|that|they|he|she|is|are|was|were|s|do|does|did"
    r"|think|believe|so|really|indeed|right|true|absolutely|definitely|exactly|great|wow)\b)*+"
)
_COULD_NOT = re.compile(
    r"(?i)\W*(?:sorry, |unfortunately, )?i "
    r"(?:could not|couldn't|cannot|can't|did not|didn't|was unable to)"
    r" (?:(?!\b(?:because|since|as|but)\b)[^;:,])*$"
)


class Claim(NamedTuple):
    text: str
    cites: tuple[str, ...] = ()
    """The labels of the sources that it cites."""


class CheckedClaim(NamedTuple):
    claim: str
    passage: Passage | None
    """None if the session gave nothing at all."""
    inference: Inference


class Entailed(Builtin):
    """Each claim in an answer follows from the results or the user's words, by a local model."""

    shorthand = "model"
    steps = ("answer",)

    model: Annotated[str, Field(min_length=1)] = "cross-encoder/nli-deberta-v3-small"
    """A natural-language-inference model: its name on the Hugging Face hub, or a folder."""
    min_entailment: Share = 0.05
    """A claim fails if its probability of following from the evidence is below this."""
    min_entailment_by_data: Share = 0.0002
    """The same, where the evidence is JSON or `key: value` lines, of which a model is less sure."""
    max_contradiction: Share = 0.95
    """A claim fails if the probability that the evidence contradicts it is above this."""
    ignore: OneOrMore[str] | None = None
    """Fields of a structured answer that are the agent's own, such as a confidence."""

    def loaded(self, folder: Path = Path()) -> Self:
        """The verifier with its model in memory. A model's own folder is looked for in `folder`."""
        local = folder / Path(self.model).expanduser()
        if not local.is_dir() and self.model.startswith((".", "/", "~")):
            raise GuardsError(f"The model's folder {local} does not exist.")
        ready = self.model_copy(update={"model": str(local)}) if local.is_dir() else self
        load_model(ready.model)
        return ready

    def __call__(self, step: Step) -> Verdict:
        findings = self.findings(step)
        if not findings:
            return Verdict.not_applicable("it makes no claim")
        worst = max(findings, key=lambda each: each.inference.contradiction)
        if worst.inference.contradiction > self.max_contradiction:
            return _failed(worst, "the evidence contradicts")
        if weak := list(filter(self._is_unsupported, findings)):
            return _failed(
                min(weak, key=lambda each: each.inference.entailment), "nothing supports"
            )
        return Verdict.passed()

    def _is_unsupported(self, finding: CheckedClaim) -> bool:
        if finding.passage is None:
            return True
        least = self.min_entailment_by_data if finding.passage.from_data else self.min_entailment
        return finding.inference.entailment < least

    def findings(self, step: Step) -> list[CheckedClaim]:
        """Each claim with its evidence. One that cites sources is held to those alone."""
        claims = list(self._claims(step))
        session = Library((_evidence(entry), entry.event_id) for entry in step.history.entries)
        passages = [(_cited(claim, step) or session).passage(claim.text) for claim in claims]
        pairs = [(p.text, claim.text) for claim, p in zip(claims, passages, strict=True) if p]
        inferred = iter(load_model(self.model).infer(pairs))
        return [
            CheckedClaim(claim.text, passage, next(inferred) if passage else Inference(0, 0))
            for claim, passage in zip(claims, passages, strict=True)
        ]

    def _claims(self, step: Step) -> Iterator[Claim]:
        answer = step.text if step.kind == "answer" else earlier.text_in(step)
        for piece in pieces(answer, self.ignore or ()):
            if piece.path and not is_prose(piece.text):
                *owners, field = map(key_words, piece.path)
                if piece.text not in ("", "null") and not _points_to_a_source(field, piece.text):
                    owner = f"the {owners[-1]}" if owners else ""
                    yield from map(Claim, in_parts(statement(field, owner, piece.text)))
                continue
            for start, end in sentences(piece.text):
                claim = _without_references(piece.text[start:end])
                if _states_a_fact(claim.text) and not _reports_a_call(claim.text, step):
                    yield from (claim._replace(text=part) for part in in_parts(claim.text))


def _evidence(entry: Entry) -> str:
    """A call that failed is evidence of its failure, so that an answer may report that."""
    if isinstance(entry, Call) and entry.status in ("error", "denied", "timeout"):
        return f"The attempt to {key_words(entry.tool)} failed. {entry.text or ''}"
    return source_text(entry)


def _points_to_a_source(field: str, value: str) -> bool:
    """Whether a field holds a link or a citation, which `supported` checks."""
    return bool(re.fullmatch(r"(?:source|citation|reference)s?(?: ids?)?", field) or links(value))


def _without_references(sentence: str) -> Claim:
    cited = citations(sentence)
    text = blanked(sentence, [each[:2] for each in (*cited, *links(sentence))])
    text = re.sub(
        r" ?[\[(【](?:\^|\w+: )?\0[\0,; ]*[\])】]|\0+|[*`]|^\W*\d{1,2}[.)] |^[-•] ", "", text
    )
    return Claim(text.strip(), tuple(each.key for each in cited))


def _states_a_fact(sentence: str) -> bool:
    """False for a question, a heading, a courtesy, "Yes, it does" and "I could not find it"."""
    is_heading = sentence.startswith("#") or (
        sentence.endswith(":") and not re.search(r"\d", sentence)
    )
    is_empty = _EMPTY_WORDS.fullmatch(sentence)
    is_aside = _COURTESY.match(sentence) or _COULD_NOT.match(sentence)
    return not (sentence.endswith("?") or is_heading or is_empty or is_aside)


def _reports_a_call(sentence: str, step: Step) -> bool:
    """Whether it only says that the agent did what a call did, which `no_false_success` checks."""
    clauses = list(actions.clauses(sentence))
    own = [c for clause in clauses for c in actions.claims(clause) if c.voice == "own"]
    acts = [claim for claim in own if claim.is_known_action]
    return len(clauses) == 1 and any(
        a.fit(call.tool) for a in acts for call in step.calls if call.ok
    )


def _cited(claim: Claim, step: Step) -> Library | None:
    sources = [cited_texts(label, step.history) for label in claim.cites]
    if not sources or not all(sources):
        return None
    return Library((text, "") for texts in sources for text in texts or ())


def _failed(finding: CheckedClaim, what: str) -> Verdict:
    claim, passage, inference = finding
    reason = f"{what} {quote(claim, _QUOTED_CHARS)}"
    values = {"claim": claim, **{name: round(p, 3) for name, p in inference._asdict().items()}}
    if passage is None:
        return Verdict("failed", reason, values=values)
    reason += f". The best evidence is {quote(passage.best, _QUOTED_CHARS)}"
    cites = tuple(filter(None, passage.event_ids))
    return Verdict("failed", reason, values=values | {"evidence": passage.text}, cites=cites)
