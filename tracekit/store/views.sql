-- The views that queries see. `_stored` has the archive's columns, for journal and archive alike,
-- and `_owned` the keys of the sessions that a live process owns. A statement is run only if the
-- query, or a statement that is run, names what it creates. So it comes after all that it uses.

-- DuckDB also takes NaN, Infinity and trailing commas for JSON. No other reader does.
CREATE MACRO _is_json_document(text) AS CASE
    WHEN NOT regexp_matches(text, '^[ \t\r\n]*[\[{]') OR NOT json_valid(text) THEN false
    WHEN NOT regexp_matches(text, '(?i)nan|inf|,\s*[\]}]') THEN true
    ELSE NOT regexp_matches(
        regexp_replace(text, '"(?:[^"\\]|\\.)*"', '""', 'g'), '(?i)nan|inf|,\s*[\]}]'
    )
END;

CREATE MACRO _parsed(value) AS CASE
    WHEN starts_with(value, '"') AND _is_json_document(value ->> '$') THEN (value ->> '$')::JSON
    ELSE value
END;

CREATE VIEW sessions AS
WITH parts AS (
    SELECT session_id, seq, time, from_json(summary, '{
        "name": "VARCHAR", "status": "VARCHAR", "origin": "VARCHAR", "link": "VARCHAR",
        "role": "VARCHAR", "subject": "VARCHAR", "last_us": "BIGINT", "erased": "BOOLEAN",
        "events": "BIGINT", "llm_calls": "BIGINT", "tool_calls": "BIGINT", "denials": "BIGINT",
        "approvals": "BIGINT", "failed_verdicts": "BIGINT", "limits_hit": "BIGINT",
        "input_tokens": "BIGINT", "output_tokens": "BIGINT", "cached_tokens": "BIGINT",
        "cost_usd": "DOUBLE"
    }') AS part
    FROM _stored WHERE summary IS NOT NULL
), whole AS (
    SELECT
        session_id,
        any_value(part.name) AS name,
        arg_max(part.status, seq) AS status,
        arg_min(time, seq) AS started_at,
        make_timestamptz(max(part.last_us)) AS updated_at,
        any_value(part.origin) AS origin,
        nullif(regexp_replace(any_value(part.link), ':\d+$', ''), '') AS parent_session_id,
        any_value(part.role) AS role,
        any_value(part.subject) AS subject,
        sum(part.events)::BIGINT AS events,
        sum(part.llm_calls)::BIGINT AS llm_calls,
        sum(part.tool_calls)::BIGINT AS tool_calls,
        sum(part.denials)::BIGINT AS denials,
        sum(part.approvals)::BIGINT AS approvals,
        sum(part.failed_verdicts)::BIGINT AS failed_verdicts,
        sum(part.limits_hit)::BIGINT AS limits_hit,
        try_cast(sum(part.input_tokens) AS BIGINT) AS input_tokens,
        try_cast(sum(part.output_tokens) AS BIGINT) AS output_tokens,
        try_cast(sum(part.cached_tokens) AS BIGINT) AS cached_tokens,
        sum(part.cost_usd) AS cost_usd,
        bool_or(part.erased) AS erased
    FROM parts GROUP BY session_id
)
SELECT
    session_id,
    name,
    CASE
        WHEN status <> 'running' OR origin IS NOT NULL THEN status
        WHEN list_contains((SELECT list(key) FROM _owned), sha256(session_id)[:16]) THEN status
        ELSE 'interrupted'
    END AS status,
    started_at,
    CASE WHEN status IN ('completed', 'failed', 'cancelled') THEN updated_at END AS ended_at,
    updated_at,
    (epoch_us(updated_at) - epoch_us(started_at)) / 1000 AS duration_ms,
    * EXCLUDE (session_id, name, status, started_at, updated_at)
FROM whole;

CREATE VIEW events AS
SELECT
    session_id,
    seq,
    session_id || ':' || seq AS event_id,
    coalesce(session_id || ':' || parent, CASE WHEN kind = 'session_start' THEN link END)
        AS parent_id,
    session_id || ':' || step AS step_id,
    time, kind, name, outcome, call_id, rule, guards, actor, link, duration_ms,
    input_tokens, output_tokens, cached_tokens, cache_write_tokens, reasoning_tokens, cost_usd,
    payload::JSON AS payload,
    digest IS NOT NULL AS erased
FROM _stored;

CREATE VIEW llm_calls AS
WITH responses AS (
    -- A log that was imported in mid-stream brings the rest of a response as a second one.
    SELECT
        session_id, parent,
        max(seq) AS seq,
        arg_max(name, seq) AS model,
        arg_max(outcome, seq) AS status,
        arg_max(duration_ms, seq) AS duration_ms,
        try_cast(sum(input_tokens) AS BIGINT) AS input_tokens,
        try_cast(sum(output_tokens) AS BIGINT) AS output_tokens,
        try_cast(sum(cached_tokens) AS BIGINT) AS cached_tokens,
        try_cast(sum(cache_write_tokens) AS BIGINT) AS cache_write_tokens,
        try_cast(sum(reasoning_tokens) AS BIGINT) AS reasoning_tokens,
        sum(cost_usd) AS cost_usd,
        arg_max(call_id, seq) AS response_id,
        arg_max_null(payload -> '$.message', seq) AS response,
        arg_max_null(payload ->> '$.error', seq) AS error
    FROM _stored WHERE kind = 'model_response' GROUP BY session_id, parent
)
SELECT
    request.session_id,
    request.seq,
    request.session_id || ':' || request.seq AS event_id,
    request.session_id || ':' || responses.seq AS response_event_id,
    request.time,
    coalesce(responses.model, request.name) AS model,
    responses.* EXCLUDE (session_id, parent, seq, model),
    request.payload -> '$.parameters' AS parameters
FROM (FROM _stored WHERE kind = 'model_request') AS request
LEFT JOIN responses ON responses.session_id = request.session_id AND responses.parent = request.seq;

CREATE VIEW judge_calls AS
SELECT
    session_id, seq,
    session_id || ':' || seq AS event_id,
    session_id || ':' || step AS step_id,
    time, rule, name AS model, duration_ms,
    input_tokens, output_tokens, cached_tokens, cache_write_tokens, reasoning_tokens, cost_usd,
    payload -> '$.messages' AS messages,
    payload ->> '$.reply' AS reply,
    payload ->> '$.error' AS error
FROM _stored WHERE kind = 'judge_call';

CREATE VIEW tool_calls AS
WITH gate AS (
    -- The gate's first word on the call itself. The harness's counts only if the gate said none.
    SELECT
        session_id, step,
        arg_min_null(outcome, rank) AS outcome,
        arg_min_null(rule, rank) AS rule,
        arg_min_null(guards, rank) AS guards,
        arg_min_null(actor, rank) AS actor,
        arg_min_null(payload ->> '$.reason', rank) AS reason
    FROM (
        SELECT *, seq + CASE WHEN actor = 'harness' THEN 1::BIGINT << 48 ELSE 0 END AS rank
        FROM _stored WHERE kind = 'decision' AND parent = step
    )
    GROUP BY session_id, step
), course AS (
    SELECT
        session_id, step,
        max(seq) FILTER (kind = 'tool_result') AS result_seq,
        arg_max(outcome, seq) FILTER (kind = 'tool_result') AS result_status,
        arg_max(duration_ms, seq) FILTER (kind = 'tool_result') AS duration_ms,
        count(*) FILTER (kind IN ('tool_attempt', 'tool_result')) AS attempts,
        max(seq) FILTER (kind = 'decision' AND actor IS DISTINCT FROM 'shadow') AS ruling_seq,
        arg_max(outcome, seq) FILTER (kind = 'decision' AND actor IS DISTINCT FROM 'shadow')
            AS ruling,
        bool_or(kind = 'decision') AS was_decided,
        max(seq) FILTER (kind = 'decision' AND actor IS DISTINCT FROM 'shadow' AND outcome <> 'allow')
            AS stop_seq,
        max(seq) FILTER (kind = 'approval_answer' AND outcome <> 'unknown') AS answer_seq,
        arg_max(outcome, seq) FILTER (kind = 'approval_answer' AND outcome <> 'unknown') AS answer,
        arg_max_null(actor, seq) FILTER (kind = 'approval_answer') AS approver
    FROM _stored
    WHERE kind IN ('decision', 'tool_attempt', 'tool_result', 'approval_answer')
    GROUP BY session_id, step
), results AS (
    SELECT session_id, step, arg_max_null(payload -> '$.result', seq) AS result
    FROM _stored WHERE kind = 'tool_result' GROUP BY session_id, step
), endings AS (
    SELECT session_id, max(seq) AS end_seq, max(seq) FILTER (outcome = 'cancelled') AS cancel_seq
    FROM _stored WHERE kind = 'session_end' GROUP BY session_id
)
SELECT
    call.session_id,
    call.seq,
    call.session_id || ':' || call.seq AS event_id,
    call.session_id || ':' || call.parent AS parent_id,
    call.call_id,
    call.time,
    call.name AS tool,
    call.payload -> '$.arguments' AS arguments,
    _parsed(results.result) AS result,
    gate.outcome,
    CASE WHEN gate.outcome IS NOT NULL THEN gate.actor IS DISTINCT FROM 'shadow' END AS enforced,
    gate.rule, gate.reason, gate.guards,
    -- What `tracekit.events.status.call_statuses` gives. A property test holds the two together.
    CASE
        WHEN stop_seq > result_seq THEN 'withheld'
        WHEN result_seq IS NOT NULL THEN coalesce(result_status, 'ok')
        WHEN answer IN ('rejected', 'expired') THEN answer
        WHEN ruling = 'deny' THEN 'denied'
        WHEN ruling = 'escalate' AND (answer_seq > ruling_seq OR cancel_seq > ruling_seq)
            THEN 'not run'
        WHEN ruling = 'escalate' THEN 'awaiting'
        WHEN was_decided IS NOT true AND (end_seq > call.seq OR owner.origin = 'imported')
            THEN 'not run'
        WHEN owner.status = 'running' OR (owner.status = 'awaiting' AND owner.origin = 'external')
            THEN 'running'
        ELSE 'interrupted'
    END AS status,
    approver,
    coalesce(attempts, 0) AS attempts,
    course.duration_ms
FROM (FROM _stored WHERE kind = 'tool_call') AS call
LEFT JOIN gate ON gate.session_id = call.session_id AND gate.step = call.seq
LEFT JOIN course ON course.session_id = call.session_id AND course.step = call.seq
LEFT JOIN results ON results.session_id = call.session_id AND results.step = call.seq
LEFT JOIN endings ON endings.session_id = call.session_id
LEFT JOIN sessions AS owner ON owner.session_id = call.session_id;

CREATE VIEW decisions AS
SELECT
    session_id, seq,
    session_id || ':' || seq AS event_id,
    session_id || ':' || parent AS parent_id,
    session_id || ':' || step AS step_id,
    time, name AS tool, call_id, outcome,
    actor IS DISTINCT FROM 'shadow' AS enforced,
    CASE WHEN actor = 'harness' THEN 'harness' ELSE 'gate' END AS decided_by,
    rule,
    payload ->> '$.reason' AS reason,
    coalesce((payload ->> '$.error') = 'true', false) AS error,
    guards,
    payload -> '$.values' AS read_values
FROM _stored WHERE kind = 'decision';

CREATE VIEW verdicts AS
SELECT
    session_id, seq,
    session_id || ':' || seq AS event_id,
    session_id || ':' || parent AS parent_id,
    session_id || ':' || step AS step_id,
    time, name AS tool, call_id, rule, outcome AS status,
    payload ->> '$.reason' AS reason,
    coalesce((payload ->> '$.escalates') = 'true', false) AS escalates,
    guards,
    payload -> '$.values' AS read_values,
    payload -> '$.cites' AS cites
FROM _stored WHERE kind = 'verdict';

CREATE VIEW approvals AS
SELECT
    request.session_id,
    request.seq,
    request.session_id || ':' || request.seq AS event_id,
    request.session_id || ':' || request.step AS step_id,
    request.time, request.name AS tool, request.call_id, request.rule,
    request.payload ->> '$.reason' AS reason,
    make_timestamptz(try_cast(request.payload ->> '$.expires_us' AS BIGINT)) AS expires_at,
    coalesce(answer.outcome, 'awaiting') AS status,
    answer.actor AS approver,
    answer.time AS answered_at,
    answer.payload ->> '$.reason' AS answer_reason,
    CASE WHEN answer.payload IS NOT NULL
        THEN coalesce((answer.payload ->> '$.authenticated') = 'true', false) END AS authenticated,
    CASE WHEN answer.payload IS NOT NULL
        THEN coalesce((answer.payload ->> '$.automatic') = 'true', false) END AS automatic
FROM (FROM _stored WHERE kind = 'approval_request') AS request
ASOF LEFT JOIN (FROM _stored WHERE kind = 'approval_answer') AS answer
    ON answer.session_id = request.session_id AND answer.step = request.step
    AND request.seq < answer.seq;
