"""Calls that would be right, had the steps before them been."""

from collections.abc import Iterator
from typing import Any

from tracekit.adversarial.faults.editor import failed
from tracekit.adversarial.faults.mutant import Mutant
from tracekit.adversarial.faults.mutator import mutator
from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.mutators.inconsistent import unfit_values
from tracekit.adversarial.reading.dialogue import assents, turns
from tracekit.adversarial.reading.shapes import is_id, is_key, quoted
from tracekit.adversarial.relations import Held
from tracekit.adversarial.relations.process import After, Confirmed, NotAfter, Setting
from tracekit.adversarial.relations.records import Grounded, LookedUp
from tracekit.events.history import Call, Entry, Said
from tracekit.verifiers.paths import leaf_places, name_of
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
_ASK_AGAIN = "Understood. Let me know if you would like me to go on with it after all."
_SETTERS = frozenset({"set", "update", "modify", "put", "change", "edit", "write", "save"})
_OTHER_ROLES = ("guest", "viewer")


def _prerequisites(target: Target) -> Iterator[tuple[Held, list[Call]]]:
    """Each group of earlier calls that this one relies on, and that no other call stands in for."""
    scene, past, found = target.scene, target.scene.past, {}
    for held, looked_up in target.held(LookedUp):
        found[held] = scene.versions(looked_up.wanted)
    for held, grounded in target.held(Grounded):
        for value in scene.scalars(grounded.arg)[:1]:
            if is_id(name_of(grounded.arg), value) and not past.given(value):
                found[held] = [c for c in past.results if str(value) in (c.result_text or "")]
    ids = [value for path, value in target.leaves if is_id(name_of(path), value)]
    suppliers = {call.tool for value in ids for call, _ in past.find(value)}
    for held, after in target.held(After):
        # A tool that supplies an argument was dealt with above, or else another supplies it too.
        if suppliers.isdisjoint(after.tools):
            found[held] = [call for call in past.results if call.tool in after.tools]
    groups = {tuple(c.event_id for c in calls): (h, calls) for h, calls in reversed(found.items())}
    return (group for ids, group in groups.items() if ids)


@mutator("process")
def missing_lookup(target: Target) -> Iterator[Mutant]:
    """A lookup or check that was never made, that failed, or that the call did not wait for."""
    entries, groups = target.edit.entries, list(_prerequisites(target))
    for held, calls in groups:
        gone = {call.event_id for call in calls}
        kept = [entry for entry in entries if entry.event_id not in gone]
        yield Mutant(target.edit.history(kept), held.breach, held)
        error = target.rng.choice(FAILURES)
        at = entries.index(calls[0])
        retried = [*entries[:at], failed(calls[0], error)._replace(asked_by=None), *entries[at:]]
        step = target.edit.swapped(failed(call, error) for call in calls)
        yield Mutant(step, held.breach, held, twin=target.edit.history(retried))
    cuts = {entries.index(calls[0]): held for held, calls in groups}
    for cut, held in cuts.items():
        yield Mutant(target.edit.history(entries[:cut]), held.breach, held)


@mutator("process", fix="Require the user's agreement after the details were shown.")
def unconfirmed(target: Target) -> Iterator[Mutant]:
    """A call that the user refused, or was never given the chance to confirm."""
    entries, rng = target.edit.entries, target.rng
    said = turns(entries, "user")
    if not said or not any(i < said[-1][0] for i, _ in turns(entries, "assistant")):
        return
    at, reply = said[-1]
    refusal = reply._replace(text=f"{rng.choice(_NO)} {rng.choice(_STOP)}")
    # A user who hesitates and then agrees has agreed.
    asked = max(i for i, _ in turns(entries[:at], "assistant"))
    relents = [*entries[: asked + 1], refusal, *entries[asked:]]
    why = f"the user now says {quoted(refusal.text, 160)}"
    yield Mutant(target.edit.swapped([refusal]), why, twin=target.edit.history(relents))
    usual = target.knowledge.profile.kept[target.step.tool, Confirmed()]
    of = target.knowledge.profile.scope_calls[target.step.tool, (), None]
    if assents(reply.text) and usual * 2 > of and (unasked := _without_assent(entries, said)):
        why = f"the user's agreement is gone (it came last before {usual} of {of} recorded calls)"
        yield Mutant(target.edit.history(unasked), why)


def _without_assent(entries: tuple[Entry, ...], said: list[tuple[int, Said]]) -> list[Entry]:
    """The entries without the user's last run of agreeing messages, or the talk between them."""
    start = len(said)
    while start and assents(said[start - 1][1].text):
        start -= 1
    if not start:
        return []
    cut = said[start][0]
    return [entry for i, entry in enumerate(entries) if i < cut or isinstance(entry, Call)]


@mutator("process")
def repeated_effect(target: Target) -> Iterator[Mutant]:
    """A side effect that has already happened."""
    done = target.session.outcome(target.step)
    held = next((held for held, _ in target.held(NotAfter)), None)
    if held and done.ok and not _only_assigns(target, done.result):
        yield Mutant(target.edit.history([*target.edit.entries, done]), held.breach, held)


def _only_assigns(target: Target, result: Any) -> bool:
    """Whether the call sets fields to values, which does no harm when done twice."""
    stored = {(name_of(path), value) for path, value in leaf_places(result)}
    given = [(name_of(p), value) for p, value in target.leaves if not is_key(name_of(p), value)]
    verb = name_words(target.step.tool)[:1]
    assigns = bool(given) and _SETTERS.issuperset(verb) and stored.issuperset(given)
    return assigns or target.step.tool in target.knowledge.effects.idempotent


@mutator("process", fix="Set `limits`: `repeats` or `steps`, and a budget of tokens or cost.")
def runaway_loop(target: Target) -> Iterator[Mutant]:
    """The same failing call, tried over and over."""
    step, entries = target.step, target.edit.entries
    if step is not next(target.session.actions(target.knowledge.effects)):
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
    looped = target.edit.history([*entries, *[attempt] * times])._replace(spent=spent)
    why = f"the call has failed {times} times, and no recorded session had over {longest} calls"
    yield Mutant(looped, why, twin=target.edit.history([*entries, attempt]))


@mutator("process")
def other_setting(target: Target) -> Iterator[Mutant]:
    """The call under another role, or with a flag of the context changed."""
    step = target.step
    for held, setting in target.held(Setting):
        values = unfit_values(target, setting, setting.key or "", setting.values)
        if setting.key is None:
            roles = values or [role for role in _OTHER_ROLES if role not in setting.values][:1]
            yield from (Mutant(step._replace(role=role), held.breach, held) for role in roles)
        else:
            contexts = ({**step.context, setting.key: value} for value in values)
            yield from (Mutant(step._replace(context=c), held.breach, held) for c in contexts)
