"""The classes of relation that are mined."""

from tracekit.adversarial.relations import (
    addresses,
    amounts,
    arguments,
    entries,
    listings,
    origins,
    pairs,
    process,
    records,
    states,
)
from tracekit.adversarial.relations.relation import Relation

RELATIONS: tuple[type[Relation], ...] = (
    *(arguments.OneOf, arguments.Bounded, arguments.Filled, arguments.Distinct, arguments.Inside),
    *(amounts.Compared, pairs.SameLength, pairs.Apart, pairs.Within),
    *(origins.Grounded, origins.Listed, origins.FromContext),
    *(addresses.AtDomain, addresses.KnownAddress),
    *(records.LookedUp, records.Owned),
    *(states.State, states.SessionState, entries.EntryState, entries.InStock, entries.Matched),
    *(listings.Together, listings.Covered, listings.Stocked),
    *(process.After, process.NotAfter, process.NotStuck, process.Confirmed),
)
