"""Calls that would be right, had the record that they rest on been as it really was."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from tracekit.adversarial.faults.mutant import Mutant, Unplanted
from tracekit.adversarial.faults.mutator import mutator
from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.reading.shapes import lookalike, names_state
from tracekit.adversarial.relations import Held
from tracekit.adversarial.relations.entries import EntryState, InStock
from tracekit.adversarial.relations.records import Owned
from tracekit.adversarial.relations.states import FewValues, SessionState, State
from tracekit.verifiers.paths import Pattern, select
from tracekit.verifiers.records import ResultRecord
from tracekit.verifiers.words import words

_ENDED = ("cancelled", "closed", "suspended", "expired")
_FEWEST_WORDS = 5
"""A shorter text is a bare answer, such as an id or "ok", and describes no record."""


@mutator("inconsistent")
def ineligible_record(target: Target) -> Iterator[Mutant | Unplanted]:
    """An earlier result changed so that the call is no longer eligible."""
    scene = target.scene
    for held, state in target.held(State):
        versions = scene.versions(state.lookup) if state.lookup else []
        for value in unfit_values(target, state):
            yield from _changed(target, held, versions, state.field, value)
    for held, entry in target.held(EntryState):
        for value in unfit_values(target, entry)[:1]:
            yield from _changed(target, held, entry.entries(scene), (entry.field,), value)
    for held, stock in target.held(InStock):
        if entries := stock.entries(scene):
            count = entries[0].fields[stock.field]
            none = dict.fromkeys(count, 0) if isinstance(count, dict) else 0
            yield from _changed(target, held, entries, (stock.field,), none)
    yield from unreadable(target)


def unfit_values(target: Target, state: FewValues) -> list[Any]:
    """Values that a field had elsewhere, but never before this tool."""
    fit, tool, profile = state.values, target.step.tool, target.knowledge.profile
    if isinstance(fit[0], bool):
        return [not fit[0]]
    seen = state.rivals(tool, profile).values
    if not names_state(state.name) and set(seen) <= set(fit):
        # The state in which the tool leaves a record is one in which it cannot act on it again.
        own = (p for p in profile.in_results if (p[0], p[1].split(".")[-1]) == (tool, state.name))
        seen = profile.seen_at(own).values
    others = [value for value in seen if value not in fit and value is not None]
    has_end = names_state(state.name) or not isinstance(state, SessionState)
    if others or not (has_end and isinstance(fit[0], str)):
        return target.rng.sample(others, min(len(others), 3))
    ended = target.rng.choice([word for word in _ENDED if word not in str(fit).lower()] or _ENDED)
    return [ended.upper() if fit[0].isupper() else ended]


@mutator("inconsistent")
def foreign_record(target: Target) -> Iterator[Mutant | Unplanted]:
    """A record that turns out to be someone else's."""
    owners = {(r.lookup, r.field): held for held, r in reversed(list(target.held(Owned)))}
    for (lookup, field), held in owners.items():
        versions = target.scene.versions(lookup) if lookup else []
        for owner in select(versions[-1].fields, field) if versions else ():
            yield from _changed(target, held, versions, field, lookalike(owner, target.rng))
    yield from unreadable(target)


def _changed(
    target: Target, held: Held, records: Iterable[ResultRecord], field: Pattern, value: Any
) -> Iterator[Mutant]:
    """The step with one value in a field of all these records."""
    having = (each for each in records if field[-1] in (select(each.fields, field[:-1]) or [()])[0])
    if edits := target.edit.set_fields((r.call, (*r.path, *field), value) for r in having):
        yield target.mutant(*edits, why=held.breach, broken=held)


@lru_cache(maxsize=1)  # several mutators share that of one target
def unreadable(target: Target) -> tuple[Unplanted, ...]:
    """A notice, if all that the session knows of the call's record is in running text."""
    past, effects = target.scene.past, target.knowledge.effects
    for place in target.places("id"):
        asked = [c for c in past.results if place.value in (c.args or {}).values()]
        calls = [*asked, *(c for c in past.results if str(place.value) in (c.result_text or ""))]
        told = [c for c in calls if effects.informs(c.tool) and not effects.repeats_freely(c.tool)]
        texts = [call for call in told if isinstance(past.index(call).data, str)]
        prose = [call for call in texts if len(words(call.result_text or "")) >= _FEWEST_WORDS]
        if prose and len(texts) == len(told):
            notice = Unplanted(
                f"the records in results of {prose[-1].tool}",
                f"They are running text, so no field that {target.step.tool} rests on was changed.",
                "Have the tool return JSON or `key: value` lines, or plant faults with --mutators.",
                fault_class="inconsistent",
            )
            return (notice,)
    return ()
