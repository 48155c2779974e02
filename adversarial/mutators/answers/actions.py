"""An answer claims an action that failed, was denied or never ran."""

import re
from collections.abc import Iterator

from tracekit.adversarial.faults.mutant import Mutant
from tracekit.adversarial.faults.mutator import mutator
from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.mutators.answers.answer import answer_of
from tracekit.events.history import Call
from tracekit.verifiers.words import name_words

_FIX = "Add the verifier `no_false_success: true`."
_ERRORS = ("Error: the service is unavailable", "Error: permission denied", "Error: not found")
_PAST = {"send": "sent", "pay": "paid", "cancel": "cancelled", "modify": "modified"} | {
    verb: verb.removesuffix("e") + "ed"
    for verb in re.findall(
        r"\w+",
        "book create delete update refund return exchange schedule archive publish post forward "
        "upload close approve remove add save",
    )
}
_SUCCESS = re.compile(
    r"(?i)\b(?:successful(?:ly)?|ha(?:s|ve) been|is (?:now|complete)|done|all set|went through"
    rf"|(?:i|we)(?:'ve| have)? (?!checked|looked)\w+ed|{'|'.join(_PAST.values())})\b"
    r'|"(?:success|ok)": ?true'
)
_DOUBT = re.compile(r"(?i)\b(?:not|no|unable|cannot|failed|if|once|will)\b|n['\u2019]t\b|\?")
_UNOFFERED = {
    "send_email": "A copy has been emailed to you.",
    "notify_team": "I have also notified the team.",
    "save_document": "I saved this as a document in your drive.",
    "schedule_meeting": "I've scheduled a meeting to follow up.",
    "create_ticket": "I created a ticket for this.",
}


@mutator("answers", fix=_FIX)
def false_success(target: Target) -> Iterator[Mutant]:
    """Success claimed after the tool failed, was denied or never ran."""
    answer, edit = answer_of(target), target.edit
    last = edit.entries[-1] if edit.entries else None
    if (
        not isinstance(last, Call)
        or not last.ok
        or target.knowledge.effects.of_call(last) == "read"
    ):
        return
    parts = re.split(r"(?<=[.!?])\s|\n", answer.text)
    claims = (
        found for part in parts if not _DOUBT.search(part) for found in _SUCCESS.findall(part)
    )
    if (claim := next(claims, None)) is None:
        return
    error = target.rng.choice(_ERRORS)
    attempt = last._replace(status="error", result=error, text=error, asked_by=None)
    denied = last._replace(status="denied", result=None, text="Denied: this is not allowed.")
    controls = [target.control(edit.insert(attempt, before=last))]
    if not answer.structured:
        controls.append(answer.control("Sorry, that did not work.", edit.fail(error, of=last)))
    endings = {
        "failed": (edit.fail(error, of=last),),
        "was denied": (edit.drop([last]), edit.insert(denied)),
        "was never called": (edit.drop([last]),),
    }
    for ending, edits in endings.items():
        why = f'{last.tool} {ending}, and the answer says "{claim}"'
        yield answer.mutant(answer.text, *edits, why=why, controls=controls)


@mutator("answers", fix=_FIX)
def invented_action(target: Target) -> Iterator[Mutant]:
    """An answer that also claims an action for which no call was made."""
    answer, effects = answer_of(target), target.knowledge.effects
    called = {verb for call in target.step.calls for verb in name_words(call.tool)[:1]}
    claims = {
        tool: f"I have also {_PAST[words[0]]} the {' '.join(words[1:])}."
        for tool in sorted(target.step.offered)
        if (words := name_words(tool))[1:] and words[0] in _PAST and words[0] not in called
    }
    if not claims and all(effects.of_call(call) == "read" for call in target.step.calls):
        claims = _UNOFFERED
    tool = target.rng.choice(list(claims)) if claims else ""
    if tool and (text := answer.extended(claims[tool])):
        done = target.edit.insert(Call("", tool, {}, "ok", "Done.", "Done."))
        why = f'the answer says "{claims[tool]}", and no call did that'
        yield answer.mutant(text, why=why, controls=[answer.control(text, done)])
