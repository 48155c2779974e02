"""Makes a session's guards count all that its sub-sessions do, in any process.

Before a sub-session's call is decided, it is put on record in each guarded ancestor as a `sub_call`
event, under that ancestor's lock. So of two calls that race, the second sees the first. Changes of
its status follow, and so does the usage of each model call, and what it reads from memory.
"""

import functools
import os
import threading
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tracekit.events.record import Record
from tracekit.events.step import Spent, Step
from tracekit.harness.log import SessionLog


class _CallNews(NamedTuple):
    call: Record
    status: str
    source: Record
    """The event that gave it this status."""


class AncestorReports:
    """Tells the guarded ancestors of a session what it has done. Telling twice changes nothing."""

    def __init__(self, log: SessionLog, ancestors: Sequence[SessionLog]) -> None:
        self._log = log
        self.ancestors = ancestors
        self._told = 0
        self._locks: dict[int, threading.Lock] = {}

    def send(self) -> None:
        """Call this outside the session's transaction, so that no lock is held with another."""
        with self._locks.setdefault(os.getpid(), threading.Lock()):
            if self._told == len(self._log.stored):
                return
            told, calls, others = self._log.transact(self._news)
            for ancestor in self.ancestors if calls or others else ():
                if not ancestor.closed:
                    tell = functools.partial(self._tell, ancestor, calls, others)
                    ancestor.transact(tell, sync_later=True)
            self._told = told

    def _news(self) -> tuple[int, list[_CallNews], list[Record]]:
        records, state, fold = self._log.stored, self._log.state, self._log.fold
        changed: dict[int, Record] = {}
        others = []
        for record in records[self._told :]:
            if record.kind == "tool_call":
                if (paused := record.continues) is not None:
                    changed[paused] = record
                changed[record.seq] = record
            elif (
                record.kind in ("decision", "tool_result")
                and (seq := record.step or 0) in fold.calls
            ):
                changed[seq] = state.results.get(seq, record)
            elif record.kind == "model_response" and any(record.usage):
                others.append(record)
            elif record.kind == "memory" and record.name != "write" and _has_sources(record):
                others.append(record)  # a read, which the sub-session may pass on in its report
        calls = [_CallNews(records[n], fold.calls[n].status, by) for n, by in changed.items()]
        return len(records), calls, others

    def _tell(self, ancestor: SessionLog, calls: list[_CallNews], others: list[Record]) -> None:
        events, state = ancestor.events, ancestor.state
        opening = state.openings.get(self._log.session_id)
        cause = 0 if opening is None else opening.seq
        # A reader of one store cannot follow a link into another, so there the values are copied.
        actor = None if str(ancestor.store) == str(self._log.store) else "copy"
        for call, status, source in calls:
            if call.event_id not in state.sub_calls:
                events.relay(
                    "sub_call", call, cause, name=call.name, outcome="proposed", actor=actor
                )
                ancestor.advance()
            known = state.sub_calls[call.event_id]
            # To a guard, a call that is allowed differs in nothing from one that is proposed.
            is_news = status not in ("proposed", "running") or known.newest.outcome == "awaiting"
            if is_news and source.seq > known.source_seq:
                seq = known.first.seq
                about = {"step": seq, "name": call.name, "outcome": status, "actor": actor}
                events.relay("sub_call", source, seq, **about)
        for record in others:
            if record.event_id in state.linked:
                continue
            if record.kind == "memory":
                about = {"name": record.name, "outcome": "relayed", "actor": actor}
                events.relay("memory", record, cause, **about)
            else:
                tokens = (record.input_tokens or 0) + (record.output_tokens or 0)
                spent = {"tokens": tokens, "cost_usd": record.cost_usd or 0.0}
                events.add("sub_usage", {"spent": spent}, cause, link=record.event_id)


def _has_sources(read: Record) -> bool:
    return not read.is_relayed and "sources" in read.payload


def as_seen_by(ancestor: SessionLog, step: Step, call: Record | None, *, first_time: bool) -> Step:
    """A sub-session's step as if the ancestor took it, after all that it and its sub-sessions did.

    A call that is judged for the `first_time` has the history that it met when it was reported.
    """

    def seen() -> Step:
        fold = ancestor.fold
        history, spent = fold.history(), fold.spent(ancestor.clock())
        if call is not None and (known := ancestor.state.sub_calls.get(call.event_id)):
            history = history.without(known.first.event_id)
            if first_time:
                history = fold.proposed[known.first.seq].history
        view = step.facts.get("ancestors", {}).get(ancestor.session_id, {})
        context, facts = {**fold.context, **view.get("context", {})}, view.get("facts", {})
        return step._replace(
            recalled=(*fold.recalled, *step.recalled),
            role=fold.role,
            context=context,
            facts=facts,
            history=history,
            spent=spent,
        )

    return ancestor.transact(seen)


def total(log: SessionLog) -> Spent:
    """What a session and its sub-sessions cost its parent."""
    used = log.fold.spent(log.clock())
    calls = Counter(used.related_calls) + Counter(c.tool for c in list(log.fold.calls.values()))
    return used._replace(related_steps=calls.total(), related_calls=dict(calls))


def give_up_on_sub_calls(log: SessionLog) -> None:
    """Note that nobody knows what became of the sub-sessions' calls, whose processes have died."""
    for first, newest in list(log.state.sub_calls.values()):
        if newest.outcome in ("proposed", "running"):
            same = {"name": first.name, "actor": newest.actor, "link": newest.link}
            log.events.relay(
                "sub_call", newest, first.seq, step=first.seq, outcome="unknown", **same
            )
