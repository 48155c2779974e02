"""The store at a glance: figures over time, and the sessions that deserve a look first."""

from datetime import UTC, datetime
from typing import NamedTuple

from tracekit.dashboards.data.loops import LOOP
from tracekit.store import Filter, Store

_BUCKETS, _FEWEST_BUCKETS = 30, 16
_BUCKET_S = (1, 5, 15, 60, 300, 900, 3600, 6 * 3600, *(86_400 * d for d in (1, 7, 30, 90, 365)))
_OUTLIER = 10
"""A cost of this many times the median of its name stands out."""
_USUAL = 5
"""A name with fewer priced sessions has no usual cost, and is held against all names."""


class Bucket(NamedTuple):
    """The sessions that started in one span of time. A cost is None if none is known."""

    start: datetime
    sessions: int = 0
    tool_calls: int = 0
    cost_usd: float | None = None
    unpriced: int = 0
    """Sessions that called a model, at a cost that is not known."""
    tokens: int = 0
    denials: int = 0
    failed_verdicts: int = 0
    approvals: int = 0


class Suspect(NamedTuple):
    """A session that deserves a look, and why."""

    session_id: str
    name: str
    status: str
    started_at: datetime
    tool_calls: int
    cost_usd: float | None
    denials: int
    limits_hit: int
    failed_calls: int
    looping_tool: str | None
    repeats: int | None
    times_median: float | None
    """Set only for a cost that stands out."""
    of: int
    """How many suspects there are in all."""


def over_time(store: Store, sessions: Filter) -> list[Bucket]:
    """Equal spans from the first session to the last, empty ones included."""
    condition, values = sessions.condition()
    query = f"""
        WITH chosen AS MATERIALIZED (
            SELECT epoch(started_at) AS started_s, tool_calls, llm_calls, cost_usd, input_tokens,
                output_tokens, denials, failed_verdicts, approvals
            FROM sessions WHERE {condition}
        ), size AS (
            SELECT coalesce(
                list_min([s FOR s IN {list(_BUCKET_S)} IF s * {_BUCKETS} >= span]),
                ceil(span / {_BUCKETS})
            )::BIGINT AS size_s
            FROM (SELECT max(started_s) - min(started_s) AS span FROM chosen)
        )
        SELECT floor(started_s / size_s)::BIGINT AS bucket, size_s, count(*) AS sessions,
            sum(tool_calls)::BIGINT AS tool_calls, sum(cost_usd) AS cost_usd,
            count(*) FILTER (llm_calls > 0 AND cost_usd IS NULL) AS unpriced,
            sum(coalesce(input_tokens, 0)::DOUBLE + coalesce(output_tokens, 0)) AS tokens,
            sum(denials)::BIGINT AS denials, sum(failed_verdicts)::BIGINT AS failed_verdicts,
            sum(approvals)::BIGINT AS approvals
        FROM chosen, size GROUP BY ALL
    """
    rows = {row.pop("bucket"): row for row in store.sql(query, values).to_pylist()}
    if not rows:
        return []
    size_s = max([row.pop("size_s") for row in rows.values()])
    return [
        Bucket(datetime.fromtimestamp(bucket * size_s, UTC), **rows.get(bucket, {}))
        for bucket in range(min(*rows, max(rows) - _FEWEST_BUCKETS + 1), max(rows) + 1)
    ]


def suspects(store: Store, sessions: Filter, most: int = 10) -> list[Suspect]:
    """Loops, limits hit, interruptions, cost outliers, failures and denials, gravest first."""
    condition, values = sessions.condition()
    query = f"""
        WITH chosen AS MATERIALIZED (
            SELECT session_id, name, status, started_at, tool_calls, cost_usd, denials, limits_hit,
                cost_usd / nullif(CASE
                    WHEN count(cost_usd) OVER (PARTITION BY name) >= {_USUAL}
                    THEN median(cost_usd) OVER (PARTITION BY name) ELSE median(cost_usd) OVER ()
                END, 0) AS ratio
            FROM sessions WHERE {condition}
        ), loops AS (
            SELECT session_id, arg_max(name, repeats) AS looping_tool, max(repeats) AS repeats
            FROM (
                SELECT session_id, name, count(*) AS repeats FROM events
                WHERE kind = 'tool_call' AND NOT erased
                    AND session_id IN (SELECT session_id FROM chosen WHERE tool_calls >= {LOOP})
                GROUP BY session_id, name, hash(payload -> '$.arguments') HAVING repeats >= {LOOP}
            ) GROUP BY session_id
        ), failures AS (
            SELECT session_id, count(*) AS failed FROM events
            WHERE kind = 'tool_result' AND outcome IN ('error', 'timeout') GROUP BY session_id
        ), weighed AS (
            SELECT * EXCLUDE (ratio, failed), coalesce(failed, 0) AS failed_calls,
                CASE WHEN ratio >= {_OUTLIER} THEN ratio END AS times_median,
                coalesce(3 + log10(repeats), 0) + coalesce(2 + log10(times_median), 0)
                    + 3 * (limits_hit > 0)::INT + 3 * (status = 'interrupted')::INT
                    + 2 * (status = 'failed')::INT + (denials > 0)::INT
                    + coalesce(failed / (failed + 1), 0) AS weight
            FROM chosen LEFT JOIN loops USING (session_id) LEFT JOIN failures USING (session_id)
        )
        SELECT * EXCLUDE (weight), count(*) OVER () AS "of" FROM weighed WHERE weight > 0
        ORDER BY weight DESC, started_at DESC, session_id LIMIT {most}
    """
    return [Suspect(**row) for row in store.sql(query, values).to_pylist()]
