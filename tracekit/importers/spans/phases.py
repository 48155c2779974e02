"""Joins the spans that BeeAI makes of one call: one for its start, its outcome and its finish."""

import re
from collections import Counter
from collections.abc import Iterable

from tracekit.importers.spans.span import Span

_PHASE = re.compile(r"(.+)\.(start|retry|success|error|finish)(?:-\d+)?")
_ORDER = ("start", "retry", "success", "error", "finish")
_FROM_ANY_PHASE = ("model", "messages", "tools", "parameters", "arguments", "error")


def phase_of(span_name: str) -> tuple[str, str] | None:
    """What was called and which phase it is, for a name such as `tool.weather.start-3`."""
    found = _PHASE.fullmatch(span_name)
    return (found[1], found[2]) if found else None


def with_phases_joined(spans: Iterable[Span]) -> list[Span]:
    """The spans, with one in place of the phases of each call."""
    whole: list[Span] = []
    siblings: dict[object, list[tuple[str, Span]]] = {}
    for span in spans:
        if span.phase is None:
            whole.append(span)
        else:
            called, phase = span.phase
            siblings.setdefault((span.trace_id, span.parent, called), []).append((phase, span))
    for phases in siblings.values():
        names = {phase for phase, _ in phases}
        # Tools that are really called `job.start` or `job.finish` report no outcome of this kind.
        if "start" in names and not names.isdisjoint(("success", "error")):
            whole += map(_joined, _calls(phases))
        else:
            whole += (span for _, span in phases)
    return whole


def _calls(phases: list[tuple[str, Span]]) -> Iterable[dict[str, Span]]:
    """The phases of each call. Calls that overlap are taken to end in the order they began."""
    calls: list[dict[str, Span]] = []
    ended: Counter[bool] = Counter()
    for phase, span in sorted(phases, key=lambda each: (each[1].start_us, _ORDER.index(each[0]))):
        if phase == "start" or not calls:
            calls.append({})
        if phase in ("start", "retry"):
            calls[-1][phase] = span
        else:
            is_outcome = phase != "finish"
            calls[min(ended[is_outcome], len(calls) - 1)][phase] = span
            ended[is_outcome] += 1
    return calls


def _joined(phases: dict[str, Span]) -> Span:
    first = next(iter(phases.values()))
    outcome = phases.get("success") or phases.get("error")
    call = outcome or first
    for name in _FROM_ANY_PHASE:
        given = (getattr(span, name) for span in (call, first))
        call = call._replace(**{name: next(filter(None, given), getattr(call, name))})
    if call.usage.input_tokens is None:
        call = call._replace(usage=call.usage._replace(input_tokens=first.usage.input_tokens))
    if call.kind == "tool" and call.phase and phase_of(call.name):
        call = call._replace(name=call.phase[0].removeprefix("tool."))
    failed = "error" in phases and "success" not in phases
    return call._replace(
        id=first.id,
        start_us=first.start_us,
        # These spans all last until the trace is sent. The call ended when its outcome began.
        end_us=outcome.start_us if outcome else None,
        error=call.error or "error" if failed else None,
    )
