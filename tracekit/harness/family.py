"""Sub-sessions: they draw on their ancestors' budgets and stay within their permissions."""

from collections import Counter
from typing import TYPE_CHECKING

from tracekit.events.history import History
from tracekit.events.step import Spent, Step

if TYPE_CHECKING:
    from tracekit.harness.live import LiveSession


def spent(session: "LiveSession") -> Spent:
    """What a session and its sub-sessions have used. The related calls are the sub-sessions'."""
    own = session.trail.fold.spent(session.trail.clock())
    tokens, cost_usd, calls = own.tokens, own.cost_usd, Counter[str]()
    for child_id, record in list(session.trail.book.children.items()):
        child = session.children.get(child_id)
        used = total(child) if child else Spent(**record.payload.get("spent", {}))
        tokens, cost_usd = tokens + used.tokens, cost_usd + used.cost_usd
        calls.update(used.related_calls)
    return Spent(tokens, cost_usd, own.elapsed_s, calls.total(), dict(calls))


def total(session: "LiveSession") -> Spent:
    """What a session costs its parent: as `spent`, with its own calls counted in."""
    used = spent(session)
    calls = Counter(used.related_calls) + _own_calls(session)
    return used._replace(related_steps=calls.total(), related_calls=dict(calls))


def as_seen_by(ancestor: "LiveSession", session: "LiveSession", step: Step) -> Step:
    """A sub-session's step as if the ancestor took it, after all that both have seen."""
    used = spent(ancestor)
    others = Counter(used.related_calls) - _own_calls(session)
    fold = ancestor.trail.fold
    earlier = fold.history().entries
    view = step.facts.get("ancestors", {}).get(ancestor.id, {})
    # What a sub-session is told comes from an agent, so it must not pass for the user's word.
    return step._replace(
        role=fold.role,
        context={**fold.context, **view.get("context", {})},
        facts=view.get("facts", {}),
        history=History.of([*earlier, *step.history.calls]),
        spent=used._replace(related_steps=others.total(), related_calls=dict(others)),
    )


def _own_calls(session: "LiveSession") -> Counter[str]:
    return Counter(call.tool for call in list(session.trail.fold.calls.values()))
