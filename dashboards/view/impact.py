"""What other guards would change, step by step."""

from collections.abc import Iterator

from tracekit.dashboards.data.what_if import MOST_LISTED, Impact, OutcomeChange, Rerun
from tracekit.dashboards.view.charts import meter
from tracekit.dashboards.view.nodes import Child, Node, el, event_url
from tracekit.dashboards.view.parts import badge, card, notice, ticked
from tracekit.text import counted, one_line

_WHILE_RUNNING = 20
"""Steps listed of each change until the work is done, so that drawing does not slow it."""
_MOST_CHANGES = 100


def shift(before: str | None, after: str) -> Node:
    return el(".row.together", badge(before or "no guard"), el("span.muted", "→"), badge(after))


def impact_card(title: str, found: Impact, aside: str, rule: str | None = None) -> Node:
    """The changes that `rule` makes are counted apart, and come first."""
    body = _totals(found, rule), _changes(found, MOST_LISTED, rule)
    return card(title, body, aside=aside, flush=True)


def rerun_card(title: str, rerun: Rerun, rule: str | None = None) -> Node:
    """Until the last session is replayed, its figures say that they are not the answer yet."""
    found = rerun.impact
    if rerun.is_done and not rerun.error:
        unread = rerun.total - found.sessions
        whole = f"{found.sessions:,} of {rerun.total:,}; {unread:,} could not be read"
        return impact_card(title, found, whole if unread else f"all {rerun.total:,}", rule)
    progress = f"{found.sessions:,} of {counted(rerun.total, 'session')} replayed"
    state = el(".body", meter(found.sessions / rerun.total, "accent"), role="progressbar")
    if rerun.error:
        state = el(".body", notice("bad", "The replay stopped before the end", rerun.error))
    body = state, _totals(found, rule, "So far, "), _changes(found, _WHILE_RUNNING, rule)
    return card(title, body, aside=progress, flush=True)


def _totals(found: Impact, rule: str | None, opening: str = "") -> Node:
    counts = [
        f"{found.changed(kind):,} of {counted(found.steps[kind], kind.replace('memory', 'write'))}"
        for kind in ("call", "result", "answer", "memory")
        if kind == "call" or found.changed(kind)
    ]
    headline = el(".headline", opening, el("strong", " and ".join(counts)), " would change")
    doubts = (
        found.errors and f"A guard's error denies {counted(found.errors, 'step')}.",
        found.redacted and f"In {counted(found.redacted, 'step')} a guard read a redacted value.",
    )
    notes = (el("p.toned.warn", doubt) for doubt in doubts if doubt)
    own = rule and el("p.text", f"{rule} stops {counted(found.stopped_by(rule), 'step')}.")
    return el(".body", headline, own, notes, data_key="totals")


def _changes(found: Impact, most: int, rule: str | None) -> Iterator[Child]:
    ranked = sorted(found.changes.most_common(), key=lambda each: each[0].rule != rule)
    changes = ranked[:_MOST_CHANGES]
    # Together they list no more than one may alone, but each lists some.
    share = max(most // max(len(changes), 1), _WHILE_RUNNING)
    for change, count in changes:
        yield _change(found, change, most if found.changes.total() <= most else share, count)
    if more := len(found.changes) - len(changes):
        yield el(".more", ticked(f"`tracekit check --all` lists {counted(more, 'more kind')}."))


def _change(found: Impact, change: OutcomeChange, most: int, count: int) -> Node:
    what = {"call": change.tool, "result": f"result of {change.tool}"}.get(change.kind, change.kind)
    head = (
        el("strong.line", one_line(what, 60)),
        shift(change.before, change.after),
        el("span.line.grow", change.rule),
        el("span.time.muted", counted(count, "step")),
    )
    listed = found.listed[change][:most]
    rows = (
        el(
            "a.changed",
            el("span.mono.line", one_line(step.event_id, 200)),
            el("span.muted.small.line", one_line(step.session_name, 40)),
            el("bdi.small.text", step.reason),
            href=event_url(step.event_id),
        )
        for step in listed
    )
    more = f"And {count - len(listed):,} more, which `tracekit check --all` lists."
    body = el(".changed-steps", rows, el(".more", ticked(more)) if count > len(listed) else None)
    return el("details.hole", el("summary", head), body, open="", data_key=repr(change))
