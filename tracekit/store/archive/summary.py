"""What the `sessions` view needs of a segment, worked out once so that a list reads no events."""

from typing import Any

import orjson

from tracekit.store.chain import Segment

_USAGE = ("input_tokens", "output_tokens", "cached_tokens", "cost_usd")


def summarise(segment: Segment) -> dict[str, Any]:
    """Counts and totals add up over a session's segments. What is null is left out."""
    records = segment.records
    kinds = [record.kind for record in records]
    responses = [record for record in records if record.kind == "model_response"]
    enforced = [r for r in records if r.kind == "decision" and r.actor != "shadow"]
    summary: dict[str, Any] = {
        "status": segment.status,
        "last_us": int(max(record.time_us for record in records)),
        "events": len(records),
        "llm_calls": kinds.count("model_request"),
        "tool_calls": kinds.count("tool_call"),
        "denials": len({record.step for record in enforced if record.outcome == "deny"}),
        "approvals": kinds.count("approval_request"),
        "failed_verdicts": sum(r.kind == "verdict" and r.outcome == "failed" for r in records),
        "limits_hit": kinds.count("limit"),
        "erased": segment.secret is None,
    }
    for name in _USAGE:
        known = [value for record in responses if (value := getattr(record, name)) is not None]
        summary[name] = _total(known)
    if segment.start == 0:
        first = records[0]
        summary |= {"name": first.name, "origin": first.actor, "link": first.link}
        summary |= {name: _text(first.payload.get(name)) for name in ("role", "subject")}
    return {name: value for name, value in summary.items() if value is not None}


def erased(summary: str) -> str:
    """A stored summary without what it took from payloads."""
    kept = {k: v for k, v in orjson.loads(summary).items() if k not in ("role", "subject")}
    return orjson.dumps(kept | {"erased": True}).decode()


def _total(values: list[float]) -> float | None:
    # Plain addition: `sum` rounds floats differently from Python 3.12 on.
    total: float = 0
    for value in values:
        total += value
    return min(total, 2**62) if values else None


def _text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else orjson.dumps(value).decode()
