"""Asks the gate about a live step, and records what it decides."""

from collections.abc import Mapping
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple

from tracekit.errors import Denied, LimitReached
from tracekit.events.chat import without_blanks
from tracekit.events.encoding import snapshot
from tracekit.events.record import Record
from tracekit.events.step import Step
from tracekit.events.usage import Usage
from tracekit.events.verdict import Decision, Verdict
from tracekit.harness import family
from tracekit.harness.live import LiveSession
from tracekit.harness.prices import priced
from tracekit.harness.runtime import Runtime
from tracekit.harness.state import BUDGETS

if TYPE_CHECKING:
    from tracekit.gate import Gate

_SAID = Verdict._fields[1:-1]
"""What a verdict's event keeps in its payload: all but its status and its model calls."""
_SEVERITY = {"allow": 0, "escalate": 1, "deny": 2}

DECIDING: ContextVar[bool] = ContextVar("tracekit_deciding", default=False)
"""Whether a guard is running here, whose model calls are not the agent's."""


def is_deciding() -> bool:
    return DECIDING.get()


class Ruling(NamedTuple):
    """One gate's decision. `mode` becomes the event's: None, `shadow` or `harness`."""

    gate: "Gate"
    decision: Decision
    mode: str | None

    @property
    def outcome(self) -> str:
        """What is enforced."""
        return "allow" if self.mode == "shadow" else self.decision.outcome


async def look_up(
    session: LiveSession, runtime: Runtime, tool: str = "", arguments: Any = None
) -> tuple[dict[str, Any], str | None]:
    """What a step must record of the world for the gate, and why that failed, if it did."""
    answers: dict[object, Any] = {}
    seen: list[dict[str, Any]] = []
    try:
        for member in session.guarded_lineage or [session]:
            found: dict[str, Any] = {}
            if (provider := member.provider) is not None:
                if provider not in answers:
                    answers[provider] = _checked(await runtime.ask(provider))
                found["context"] = answers[provider]
            facts = member.gate.observe(tool, arguments) if member.gate else {}
            if member.environment is not None:
                facts["environment"] = member.environment
            seen.append({**found, "facts": facts} if facts else found)
    except Exception as error:
        return {}, f"The context could not be read: {type(error).__name__}: {error}"
    details = seen[0]
    if any(seen[1:]):
        # Each ancestor has its own view of the world, which a sub-session's must not replace.
        views = {m.id: view for m, view in zip(session.guarded_lineage[1:], seen[1:], strict=True)}
        details["facts"] = {**details.get("facts", {}), "ancestors": views}
    return details, None


def _checked(context: Any) -> Any:
    if not isinstance(context, Mapping):
        raise TypeError(f"the context provider gave {type(context).__name__}, not a dict")
    return snapshot(context)


def decide(
    session: LiveSession, step: Step, call: Record | None = None, *, first_time: bool = False
) -> list[Ruling]:
    """The decision of the session's gate, then that of each ancestor's gate which is stricter.

    `call` is the call that the step is, or is the result of.
    """
    rulings: list[Ruling] = []
    for member in session.guarded_lineage:
        gate, own = member.guard, member is session
        shadow = gate.config.mode == "shadow"
        if (shadow and not own) or not gate.watches(step.kind, step.tool):
            continue
        seen = step if own else family.as_seen_by(member.log, step, call, first_time=first_time)
        token = DECIDING.set(DECIDING.get())  # it changes only inside `try`, for a Ctrl-C's sake
        try:
            DECIDING.set(True)
            decision = gate.decide(seen)
        finally:
            DECIDING.reset(token)
        severity = _SEVERITY[rulings[-1].outcome] if rulings else 0
        if own:
            rulings.append(Ruling(gate, decision, "shadow" if shadow else None))
        elif _SEVERITY[decision.outcome] > severity:
            rulings.append(Ruling(gate, decision, "harness"))
        if rulings and rulings[-1].outcome == "deny":
            break
    return rulings


def write(
    session: LiveSession, step: Record, cause: Record, rulings: list[Ruling]
) -> Record | None:
    """Record rulings on a call or output. Gives the decision that stops it, if one does."""
    events, stop = session.log.events, None
    for ruling in rulings:
        decision, digest = ruling.decision, ruling.gate.digest
        write_verdicts(session, step, cause, ruling)
        payload: dict[str, Any] = {"reason": decision.reason}
        if decision.error:
            payload["error"] = True
        if decision.values:
            payload["values"] = decision.values
        record = events.about(
            step,
            "decision",
            payload,
            outcome=decision.outcome,
            rule=decision.rule,
            parent=cause.seq,
            guards=digest,
            actor=ruling.mode,
        )
        if decision.limit is not None:
            shared: dict[str, Any] = {"parent": cause.seq, "guards": digest, "actor": ruling.mode}
            events.about(step, "limit", {"reason": decision.reason}, name=decision.limit, **shared)
        stop = None if ruling.outcome == "allow" else record
    session.log.advance()
    return stop


def write_verdicts(session: LiveSession, step: Record, cause: Record, ruling: Ruling) -> None:
    events, gate = session.log.events, ruling.gate
    for name, verdict in ruling.decision.verdicts:
        for call in verdict.model_calls:
            usage = priced(call.get("usage") or Usage(), call.get("model"), gate.config.prices)
            events.about(
                step,
                "judge_call",
                without_blanks({key: call.get(key) for key in ("messages", "reply", "error")}),
                name=call.get("model") or "",
                duration_ms=call.get("duration_ms"),
                usage=usage,
                parent=cause.seq,
                rule=name,
                guards=gate.digest,
            )
        payload = {key: said for key, said in zip(_SAID, verdict[1:], strict=False) if said}
        events.about(
            step,
            "verdict",
            payload,
            outcome=verdict.status,
            parent=cause.seq,
            rule=name,
            guards=gate.digest,
        )


def denial(step: Record, decision: Record, limit: str | None = None, preface: str = "") -> Denied:
    """The error that tells the agent of a recorded denial."""
    kind = LimitReached if limit in BUDGETS else Denied
    denied = kind(preface + decision.reason, step.event_id, decision.rule)
    denied.by_error = decision.by_error
    return denied
