"""Relations on the email addresses in a call."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from tracekit.adversarial.reading.kinds import Kind
from tracekit.adversarial.reading.scene import Scene
from tracekit.adversarial.reading.shapes import EMAIL
from tracekit.adversarial.relations import cel
from tracekit.adversarial.relations.action import Action
from tracekit.adversarial.relations.peers import Peers
from tracekit.adversarial.relations.phrases import code
from tracekit.adversarial.relations.profile import Labels, Profile
from tracekit.adversarial.relations.relation import LIMIT, TIE, Counted, Held, Observation, Relation
from tracekit.verifiers.paths import Pattern, dotted, name_of, spell

MAX_DOMAINS = 2
_GIVEN = ""
"""In place of a domain: the address came from a result or from the user."""


def _domain(value: Any) -> str | None:
    address = EMAIL.fullmatch(value) if isinstance(value, str) else None
    return address[2].lower() if address else None


@dataclass(frozen=True)
class AtDomain(Relation):
    domain: str
    rank = 160

    @classmethod
    def proposed(cls, action: Action) -> Iterator[Relation]:
        domains = ((arg, _domain(values[0])) for arg, values in action.scalars.items())
        return (cls(domain, arg=arg) for arg, domain in domains if domain)

    def holds(self, scene: Scene) -> bool:
        return all(_domain(value) == self.domain for value in scene.values(self.arg))

    def __str__(self) -> str:
        return f"{code(self.arg)} is an address at {self.domain}"

    @property
    def cause(self) -> str:
        return f"{spell(self.arg)} is an address at {self.domain}"

    def check(self, record: str, optional: Collection[str]) -> dict[str, Any]:
        return {"address": {"args": dotted(self.arg), "domains": [self.domain]}}

    def sessions_needed(self, held: Held, peers: Peers) -> int:
        return LIMIT

    def covers(self, other: Relation) -> bool:
        return isinstance(other, KnownAddress) and other.arg == self.arg


@dataclass(frozen=True)
class KnownAddress(Relation):
    """An address came from a result or from the user, unless it is at one of the usual domains.

    Those are the domains at which good calls of any tool worked out an address for themselves.
    The evidence of all tools counts, since this is about addresses and not about one argument.
    """

    domains: tuple[str, ...]
    rank = 185
    often_by_chance = True

    @classmethod
    def observed(cls, action: Action) -> Iterator[Observation]:
        for arg, values in action.scalars.items():
            for value in filter(_domain, values):
                domain = _GIVEN if action.past.knows(value) else _domain(value)
                seen = cls((), arg=arg)
                yield Observation(seen, domain, action.step.session_id)
                yield Observation(cls(()), _domain(value), action.step.session_id)

    @classmethod
    def derived(cls, profile: Profile) -> Iterator[Counted]:
        places = [(tool, each, seen) for tool, each, seen in profile.observations(cls) if each.arg]
        made_up, used = _merged(seen for _, _, seen in places), cls._all_domains(profile)
        domains = {*made_up.values, *(used.values if len(used.values) == 1 else ())} - {_GIVEN}
        if made_up.counts and len(domains) <= MAX_DOMAINS:
            for tool, each, _ in places:
                relation = replace(each, domains=tuple(sorted(domains)))
                yield tool, relation, profile.calls_with(tool, each.arg)

    @classmethod
    def _all_domains(cls, profile: Profile) -> Labels:
        return _merged(seen for _, each, seen in profile.observations(cls) if not each.arg)

    def pooled(self, profile: Profile) -> int:
        return len(_merged(s for _, r, s in profile.observations(KnownAddress) if r.arg).subjects)

    def holds(self, scene: Scene) -> bool:
        texts = (value for value in scene.scalars(self.arg) if isinstance(value, str))
        addresses = (found for text in texts for found in EMAIL.finditer(text))
        return all(a[2].lower() in self.domains or scene.past.knows(a[0]) for a in addresses)

    def __str__(self) -> str:
        return f"an address in {code(self.arg)} {self._origin}"

    @property
    def _origin(self) -> str:
        usual = f"is at {' or '.join(self.domains)}, or " if self.domains else ""
        return f"{usual}came from a result or from the user"

    @property
    def cause(self) -> str:
        return f"an address in {spell(self.arg)} is a known one"

    @property
    def title(self) -> str:
        return f"{name_of(self.arg)} is a known address"

    @property
    def demand(self) -> str:
        return f"Look the address up, and use one that {self._origin}."

    def cel(self, record: str) -> str:
        usual = f"each.domain in {cel.literal(self.domains)} || " if self.domains else ""

        def known(at: list[str]) -> str:
            no_address = f'!string({at[-1]}).contains("@")'
            return f"{no_address} || address({at[-1]}).all(each, {usual}grounded(each.address))"

        return cel.every("args", self.arg, known)

    def sessions_needed(self, held: Held, peers: Peers) -> int:
        return TIE if self.domains else LIMIT

    def lent(self, arg: Pattern, kind: Kind) -> Relation | None:
        return replace(self, arg=arg) if kind == "address" else None


def _merged(parts: Iterable[Labels]) -> Labels:
    found = Labels()
    for labels in parts:
        found.merge(labels)
    return found
