"""Which sessions some guards are for, in a store that several agents share."""

from collections import Counter, defaultdict
from typing import NamedTuple

from tracekit.gate import Gate
from tracekit.store import Store
from tracekit.store.store import Part
from tracekit.verifiers.earlier import among


class Traffic(NamedTuple):
    sessions: Part
    """Newest first."""
    names: list[str]
    others: int
    """How many sessions were left out as another agent's."""


class _Agent(NamedTuple):
    """The sessions of one name that ran under one version of some guards, or under none."""

    name: str
    digest: str | None


_AGENTS = """
    SELECT session_id, coalesce(any_value(name) FILTER (kind = 'session_start'), '') AS agent,
        CASE WHEN bool_or(guards = $digest) THEN $digest ELSE arg_min(guards, seq) END AS digest,
        min(time) AS started
    FROM events WHERE kind IN ('session_start', 'guards') GROUP BY session_id
"""


def traffic_of(store: Store, gate: Gate, digest: str) -> Traffic:
    """The sessions that ran under these guards, and those that mostly call the tools they name.

    Where these guards have been used, an agent of another name with guards of its own is left out
    even if it calls the same tools.
    """
    query = f"SELECT session_id, agent, digest FROM ({_AGENTS}) ORDER BY started DESC, session_id"
    ids, names, digests = store.sql(query, {"digest": digest}).to_pydict().values()
    agent_of = dict(zip(ids, map(_Agent, names, digests), strict=True))
    agents = set(agent_of.values())
    users = {agent.name for agent in agents if agent.digest == digest}
    is_alike = _calls_named_tools(store, gate, digest)

    def belongs(agent: _Agent) -> bool:
        if agent.digest == digest:
            return True
        has_its_own = agent.digest is not None and bool(users) and agent.name not in users
        return not has_its_own and is_alike.get(agent, agent.name in users)

    chosen = set(filter(belongs, agents))
    theirs = tuple(session_id for session_id, agent in agent_of.items() if agent in chosen)
    others = len(agent_of) - len(theirs)
    return Traffic(Part(store, theirs), sorted({agent.name for agent in chosen}), others)


def _calls_named_tools(store: Store, gate: Gate, digest: str) -> dict[_Agent, bool]:
    """For each agent that made calls, whether most were of tools that the guards name."""
    lists = [*(rule.entry.tools for rule in gate.rules), *(guard.tools for guard in gate.guards)]
    named = [*gate.config.tools, *(tool for tools in lists for tool in tools or ())]
    patterns = [pattern for pattern in named if pattern != "*"]
    query = f"""
        SELECT agent, digest, name AS tool, count(*) AS calls
        FROM events JOIN ({_AGENTS}) USING (session_id) WHERE kind = 'tool_call' GROUP BY ALL
    """
    calls: dict[_Agent, Counter[bool]] = defaultdict(Counter)
    for row in store.sql(query, {"digest": digest}).to_pylist():
        is_named = not patterns or among(row["tool"] or "", patterns)
        calls[_Agent(row["agent"], row["digest"])][is_named] += row["calls"]
    return {agent: counts[True] > counts[False] for agent, counts in calls.items()}
