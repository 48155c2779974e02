"""Which of the relations that held deserve to be rules.

An attack can use any relation, but a rule must hold for the next agent too. So a relation is left
out where another says the same, and one that could be a mere habit needs many more sessions.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from tracekit.adversarial.reading.effects import Effects
from tracekit.adversarial.relations import Held, Profile, held
from tracekit.adversarial.relations.peers import Peers
from tracekit.adversarial.relations.relation import LIMIT
from tracekit.gate.guard import is_pattern
from tracekit.text import counted


class Rejected(NamedTuple):
    """What a rule would have said of a tool, and why there is none."""

    says: str
    tool: str
    why: str
    distance: float
    """How far it is from being a rule: below 1 if more sessions would make it one."""


def too_few(says: str, tool: str, seen: int, needed: int) -> Rejected:
    why = f"it held in {counted(seen, 'session')}, and needs {needed}"
    return Rejected(says, tool, why, 1 - seen / needed)


def choose(profile: Profile, effects: Effects) -> tuple[list[Held], list[Rejected]]:
    """The relations to make rules of, and the others, less those that a rule covers."""
    by_tool = defaultdict(list)
    for each in held(profile, min_sessions=1):
        if not is_pattern(each.tool):
            by_tool[each.tool].append(each)
    chosen, rejected = [], []
    for tool, found in by_tool.items():
        peers = Peers(tool, profile, effects, found)
        unfit = dict(_weigh(peers))
        chosen += [each for each in peers.strong if not _is_covered(each, peers)]
        rejected += [why for each, why in unfit.items() if not _is_covered(each, peers)]
    every = [each for found in by_tool.values() for each in found]
    return [*chosen, *_lent(every, chosen, profile, effects)], rejected


def _weigh(peers: Peers) -> Iterator[tuple[Held, Rejected]]:
    """Fill `peers.strong`, and give the relations that do not belong there."""
    for each in list(peers.found):
        if objection := each.relation.objection(peers):
            peers.found.remove(each)
            yield each, Rejected(str(each.relation), each.tool, objection, 1)
    # Whether a lookup matters depends on the rules that read it, so those are weighed first.
    for each in sorted(peers.found, key=lambda each: each.relation.lookup is None):
        needed = each.relation.sessions_needed(each, peers)
        if (seen := each.relation.sessions_seen(each, needed)) < needed:
            yield each, too_few(str(each.relation), each.tool, seen, needed)
        else:
            peers.strong.append(each)


def _is_covered(each: Held, peers: Peers) -> bool:
    """Whether another rule says the same, or all of it that is worth saying."""
    relation, others = each.relation, [other for other in peers.strong if other is not each]
    if merit := relation.merit():
        same = (h for h in peers.strong if h.relation.arg == relation.arg)
        rivals = [h for h in same if (h.relation.merit() or "?")[0] == merit[0]]
        best = max(rivals, key=lambda h: (h.relation.merit(), h.pooled_sessions), default=each)
        if best is not each:
            return True
    return any(other.relation.covers(relation) for other in others)


def _lent(
    every: list[Held], chosen: list[Held], profile: Profile, effects: Effects
) -> Iterator[Held]:
    """Rules for the arguments that no good call had, from like arguments of other tools.

    The tool that good sessions seldom need is often the one that a bad session reaches for.
    """
    ruled = {(each.tool, each.relation.arg) for each in chosen}
    # It must have held for every tool that has it, and a rule must stand on that argument.
    lenders = [
        each
        for each in every
        if (each.tool, each.relation.arg) in ruled
        and each.pooled_sessions == each.relation.pooled(profile) >= LIMIT
    ]
    for tool, places in sorted(effects.kinds.known.items()):
        unused = (
            name for name in places if "." not in name and not profile.calls_with(tool, (name,))
        )
        for name in sorted(unused) if effects.consequential(tool) and not is_pattern(tool) else ():
            offers = ((each.relation.lent((name,), places[name]), each) for each in lenders)
            relation, lender = next(((r, each) for r, each in offers if r), (None, None))
            if relation and lender:
                yield Held(tool, relation, 0, 0, 0, lender.pooled_sessions, frozenset([name]))
