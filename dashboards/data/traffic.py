"""Which sessions some guards are for, in a store that several agents share."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tracekit.gate import Gate
from tracekit.store import Store
from tracekit.store.store import Part
from tracekit.verifiers.earlier import among

_MOST_SESSIONS = 500
_MOST_AGENTS_SAMPLED, _SAMPLE = 50, 10


class AgentSessions(NamedTuple):
    newest: Part
    total: int
    names: list[str]
    others: int
    """How many sessions were left out as another agent's."""


class SessionGroup(NamedTuple):
    """The sessions of one name that ran under one version of some guards, or under none."""

    name: str
    digest: str | None
    sessions: int
    newest: list[str]
    started_us: list[int]


_AGENTS = f"""
    SELECT coalesce(name, '') AS name, digest, count(*) AS sessions,
        arg_max(session_id, time, {_MOST_SESSIONS}) AS newest,
        max(epoch_us(time), {_MOST_SESSIONS}) AS started_us
    FROM (SELECT session_id, name, time FROM events WHERE kind = 'session_start') LEFT JOIN (
        SELECT session_id, if(bool_or(guards = $digest), $digest, arg_min(guards, seq)) AS digest
        FROM events WHERE kind = 'guards' GROUP BY session_id
    ) USING (session_id)
    GROUP BY ALL ORDER BY max(time) DESC
"""


def agents_of(store: Store, digest: str) -> list[SessionGroup]:
    """The most recently active first. A session that ever ran under `digest` counts for it."""
    return [SessionGroup(**row) for row in store.sql(_AGENTS, {"digest": digest}).to_pylist()]


def traffic_of(
    store: Store, agents: Sequence[SessionGroup], gate: Gate, digest: str, name: str | None
) -> AgentSessions:
    """The sessions of one name, or else those that seem to be the ones for these guards.

    These ran under the guards, or mostly call the tools that the guards name. Where the guards
    have been used, an agent of another name with guards of its own is left out whatever it calls.
    """
    users = {agent.name for agent in agents if agent.digest == digest}

    def belongs(rank: int, agent: SessionGroup) -> bool:
        if name is not None:
            return agent.name == name
        if agent.digest == digest:
            return True
        if agent.digest is not None and users and agent.name not in users:
            return False
        sample = agent.newest[:_SAMPLE] if rank < _MOST_AGENTS_SAMPLED else []
        calls = _calls_by_whether_named(Part(store, tuple(sample)), gate)
        return calls[True] > calls[False] if calls else agent.name in users

    chosen = [agent for rank, agent in enumerate(agents) if belongs(rank, agent)]
    timed = (each for a in chosen for each in zip(a.started_us, a.newest, strict=True))
    newest = tuple(session_id for _, session_id in sorted(timed, reverse=True)[:_MOST_SESSIONS])
    total = sum(agent.sessions for agent in chosen)
    others = sum(agent.sessions for agent in agents) - total
    return AgentSessions(
        Part(store, newest), total, sorted({agent.name for agent in chosen}), others
    )


def _calls_by_whether_named(sessions: Part, gate: Gate) -> Counter[bool]:
    lists = [*(rule.entry.tools for rule in gate.rules), *(guard.tools for guard in gate.guards)]
    named = [*gate.config.tools, *(tool for tools in lists for tool in tools or ())]
    patterns = [pattern for pattern in named if pattern != "*"]
    records = (record for trace in sessions.traces() for record in trace.records)
    tools = (record.name or "" for record in records if record.kind == "tool_call")
    return Counter(not patterns or among(tool, patterns) for tool in tools)
