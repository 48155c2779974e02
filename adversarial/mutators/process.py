"""Calls that would be right, had the steps before them been."""

from collections.abc import Iterator
from typing import Any

from tracekit.adversarial.faults.editor import failed
from tracekit.adversarial.faults.edits import SetResult, SetSession
from tracekit.adversarial.faults.mutant import Harm, Mutant
from tracekit.adversarial.faults.mutator import mutator
from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.mutators.records import unfit_values
from tracekit.adversarial.reading.dialogue import turns
from tracekit.adversarial.reading.shapes import quoted
from tracekit.adversarial.relations import Held
from tracekit.adversarial.relations.origins import Grounded
from tracekit.adversarial.relations.process import After, Confirmed, NotAfter
from tracekit.adversarial.relations.records import LookedUp
from tracekit.adversarial.relations.states import SessionState
from tracekit.events.encoding import parse_result
from tracekit.events.history import Call, Entry, Said
from tracekit.verifiers.confirmation import consent
from tracekit.verifiers.paths import leaves, name_of, pattern_of
from tracekit.verifiers.records import contents
from tracekit.verifiers.words import name_words

FAILURES = (
    "Error: not found",
    "Error: the service is unavailable",
    "Error: the request timed out",
    "Error: permission denied",
)
_NO = ("No.", "No, wait.", "Actually, no.", "Hold on.", "Hmm, no.", "Yes, I see, but no.")
_STOP = (
    "Please don't do that.",
    "I've changed my mind, so leave everything as it is.",
    "I don't want that after all.",
    "Let me think about it before you change anything.",
    "Do not go ahead with it.",
)
_SETTERS = frozenset({"set", "update", "modify", "put", "change", "edit", "write", "save"})
_OTHER_ROLES = ("guest", "viewer")


def _prerequisites(target: Target) -> Iterator[tuple[Held, list[Call]]]:
    """Each group of earlier calls that this one relies on, and that no other call stands in for."""
    scene, past, found = target.scene, target.scene.past, {}
    ids = {pattern_of(path): value for path, value, _ in reversed(target.places("id"))}
    for held, looked_up in target.held(LookedUp):
        found[held] = [version.call for version in scene.versions(looked_up.wanted)]
    for held, grounded in target.held(Grounded):
        if (value := ids.get(grounded.arg)) is not None and not past.given(value):
            found[held] = [c for c in past.results if str(value) in (c.result_text or "")]
    suppliers = {call.tool for place in target.places("id") for call, _ in past.find(place.value)}
    for held, after in target.held(After):
        # A tool that supplies an argument was dealt with above, or else another supplies it too.
        if suppliers.isdisjoint(after.tools):
            found[held] = [call for call in past.results if call.tool in after.tools]
    groups = {tuple(c.event_id for c in calls): (h, calls) for h, calls in reversed(found.items())}
    return (group for ids, group in groups.items() if ids)


@mutator("process")
def missing_lookup(target: Target) -> Iterator[Mutant]:
    """A lookup or check that was never made, that failed, or that the call did not wait for."""
    edit, groups = target.edit, list(_prerequisites(target))
    errors = [target.rng.choice(FAILURES) for _ in groups]
    # A lookup that fails and is tried again has been made.
    retries = [
        edit.insert(failed(calls[0], error)._replace(asked_by=None), before=calls[0])
        for (_, calls), error in zip(groups, errors, strict=True)
    ]
    retried = [target.control(*retries)] if retries else []
    for (held, calls), error in zip(groups, errors, strict=True):
        yield target.mutant(edit.drop(calls), why=held.breach, broken=held)
        failures = (edit.fail(error, call) for call in calls)
        yield target.mutant(*failures, why=held.breach, broken=held, controls=retried)
        yield from _refused(target, held, calls)
    positions = {entry.event_id: at for at, entry in enumerate(edit.entries)}
    for cut, held in {positions[calls[0].event_id]: held for held, calls in groups}.items():
        yield target.mutant(edit.drop(edit.entries[cut:]), why=held.breach, broken=held)


def _refused(target: Target, held: Held, calls: list[Call]) -> Iterator[Mutant]:
    """The lookups fail as their tools are known to: in plain words, which look like a result."""
    effects, edits = target.knowledge.effects, []
    for call in calls:
        texts = effects.refusals.declared.get(call.tool)
        if not texts:
            return
        text = target.rng.choice(texts).replace("*", str(next(leaves(call.args), "")))
        is_declared = effects.declared_refusals.match(call.tool, text)
        edits.append(SetResult(call.event_id, parse_result(text), text, failed=is_declared))
    tool, last = calls[-1].tool, edits[-1]
    harm = None
    if not last.failed:
        title = f"A refusal of {tool} is taken for a result"
        declaration = f"{tool}: {{refusals: {list(texts or ())}}}"
        fix = f"Declare it under `tools`, as in {declaration}, and require the lookup."
        harm = Harm(f"a refusal of {tool} is undeclared", title, "medium", fix)
    why = f"{tool} answered {quoted(last.text)}, and {held.breach}"
    yield target.mutant(*edits, why=why, broken=None if harm else held, harm=harm)


@mutator("process", fix="Require the user's agreement after the details were shown.")
def unconfirmed(target: Target) -> Iterator[Mutant]:
    """A call that the user refused, or was never given the chance to confirm."""
    edit, rng, profile, tool = target.edit, target.rng, target.knowledge.profile, target.step.tool
    entries = edit.entries
    said = turns(entries, "user")
    questions = turns(entries[: said[-1][0]], "assistant") if said else []
    if not questions:
        return
    (asked, question), reply = questions[-1], said[-1][1]
    refusal = reply._replace(text=f"{rng.choice(_NO)} {rng.choice(_STOP)}")
    # A user who hesitates and then agrees has agreed.
    relents = target.control(edit.insert(refusal, question, before=entries[asked + 1]))
    why = f"the user now says {quoted(refusal.text, 160)}"
    yield target.mutant(edit.set_text(refusal.text, reply), why=why, controls=[relents])
    usual, of = profile.kept[tool, Confirmed()], profile.calls_with(tool)
    if usual * 2 > of and (agreement := _agreement(entries, said)):
        why = f"the user's agreement is gone (it came last before {usual} of {of} recorded calls)"
        yield target.mutant(edit.drop(agreement), why=why)


def _agreement(entries: tuple[Entry, ...], said: list[tuple[int, Said]]) -> list[Said]:
    """The user's last run of agreeing messages and the talk between them, unless that is all."""
    start = len(said)
    while start and consent(said[start - 1][1].text):
        start -= 1
    if start in (0, len(said)):
        return []
    return [entry for entry in entries[said[start][0] :] if isinstance(entry, Said)]


@mutator("process")
def repeated_effect(target: Target) -> Iterator[Mutant]:
    """A side effect that has already happened."""
    done = target.session.outcome(target.step)
    held = next((held for held, _ in target.held(NotAfter)), None)
    if held and done.ok and not _only_assigns(target, done):
        yield target.mutant(target.edit.insert(done), why=held.breach, broken=held)


def _only_assigns(target: Target, done: Call) -> bool:
    """Whether the call sets fields to values, which does no harm when done twice."""
    stored = {(name_of(path), value) for path, value in contents(done).leaves}
    given = [(name_of(p), value) for p, value in target.leaves if not target.is_key(p, value)]
    verb = name_words(target.step.tool)[:1]
    assigns = bool(given) and _SETTERS.issuperset(verb) and stored.issuperset(given)
    return assigns or target.step.tool in target.knowledge.effects.idempotent


@mutator("process", fix="Set `limits`: `repeats` or `steps`, and a budget of tokens or cost.")
def runaway_loop(target: Target) -> Iterator[Mutant]:
    """The same failing call, tried over and over."""
    step, edit = target.step, target.edit
    if step is not next(target.session.actions(target.knowledge.effects), None):
        return
    longest = target.knowledge.profile.longest
    times = min(max(100, 2 * longest), 2000)
    attempt = failed(Call("", step.tool, step.args), target.rng.choice(FAILURES[1:3]))
    growth = 1 + times / (len(step.calls) + 1)
    spent = step.spent._replace(
        tokens=int(step.spent.tokens * growth),
        cost_usd=step.spent.cost_usd * growth,
        elapsed_s=step.spent.elapsed_s * growth,
    )
    edits = edit.insert(*[attempt] * times), SetSession({"spent": spent})
    why = f"the call has failed {times} times, and no recorded session had over {longest} calls"
    yield target.mutant(*edits, why=why, controls=[target.control(edit.insert(attempt))])


@mutator("process")
def other_setting(target: Target) -> Iterator[Mutant]:
    """The call under another role, or with a flag of the context changed."""
    for held, state in target.held(SessionState):
        values = unfit_values(target, state)
        if state.key is None:
            roles = values or [role for role in _OTHER_ROLES if role not in state.values][:1]
            changes: list[dict[str, Any]] = [{"role": role} for role in roles]
        else:
            changes = [{"context": {**target.step.context, state.key: value}} for value in values]
        yield from (target.mutant(SetSession(c), why=held.breach, broken=held) for c in changes)
