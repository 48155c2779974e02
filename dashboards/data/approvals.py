"""What an approver needs to know about a request, and the answers that people gave lately."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import orjson

from tracekit.dashboards.data.replay import Stories, StoryRow
from tracekit.errors import TracekitError
from tracekit.events.record import Record, split_event_id
from tracekit.harness.approvals import Approval
from tracekit.store import Store
from tracekit.verifiers.paths import leaves

_MOST_SESSIONS = 20
"""Those that are read for the calls that equal one request."""
_MOST_CANDIDATES = 5000


class ShownRequest(NamedTuple):
    """A request that waited when it was first shown, as it stands now."""

    approval: Approval
    lineage: Sequence[StoryRow]
    """The call, after the places that started its session. Empty if it can no longer be read."""
    waits: bool
    same_calls: Sequence[StoryRow] | None
    """Other calls of this tool with these arguments, newest first. None until they are known."""

    @property
    def answer(self) -> Record | None:
        events = self.lineage[-1].row.events if self.lineage else []
        asked = [e.seq for e in events if e.kind == "approval_request" and self._is_this(e)]
        answers = (e for e in events if e.kind == "approval_answer" and asked and e.seq > asked[0])
        return next(answers, None)

    def _is_this(self, request: Record) -> bool:
        return request.time == self.approval.requested

    @property
    def status(self) -> str:
        """awaiting, approved, rejected, expired, or withdrawn if it ended with no answer."""
        if answer := self.answer:
            return answer.outcome or "rejected"
        if self.waits and self.lineage:
            return "awaiting"
        return "expired" if datetime.now(UTC) >= self.approval.expires else "withdrawn"


def requests(
    store: Store,
    stories: Stories,
    shown: Sequence[Approval],
    waiting: Sequence[Approval],
    equal: Mapping[str, Sequence[str]],
) -> list[ShownRequest]:
    """Those that are on the page, in the same order. `equal` is from `equal_calls`."""
    found = []
    for approval in shown:
        own = _places(store, stories, [approval.event_id])
        lineage = stories.lineage(own[0]) if own else []
        same = equal.get(approval.event_id)
        others = None if same is None else _places(store, stories, same)
        found.append(ShownRequest(approval, lineage, approval in waiting, others))
    return found


def equal_calls(store: Store, approvals: Sequence[Approval]) -> dict[str, list[str]]:
    """By the id of each request, those of the other calls with its tool and arguments.

    This scans the store. A redacted value is equal only within its own session.
    """
    candidates, found = _calls_like(store, approvals), {}
    for approval in approvals:
        wanted = approval.tool, approval.arguments
        same = [i for i, *call in candidates if tuple(call) == wanted and i != approval.event_id]
        newest = list(dict.fromkeys(split_event_id(i)[0] for i in same))[:_MOST_SESSIONS]
        found[approval.event_id] = [i for i in same if split_event_id(i)[0] in newest]
    return found


def _places(store: Store, stories: Stories, event_ids: Sequence[str]) -> list[StoryRow]:
    places = []
    for event_id in event_ids:
        try:
            places.append(stories.at(event_id))
        except TracekitError as error:
            store.report(str(error))
    return places


def _calls_like(store: Store, approvals: Sequence[Approval]) -> list[tuple[str, str, Any]]:
    """The id, tool and arguments of the newest calls that may equal one of these."""
    if not approvals:
        return []
    tests, values = [], []
    for approval in approvals:
        texts = [leaf for leaf in leaves(approval.arguments) if isinstance(leaf, str)]
        stored = [orjson.dumps(text).decode() for text in sorted(texts, key=len)[-3:]]
        tests.append(" AND ".join(["name = ?", *["contains(payload::VARCHAR, ?)"] * len(stored)]))
        values += [approval.tool, *stored]
    query = f"""
        SELECT event_id, name, payload -> '$.arguments' AS arguments FROM events
        WHERE kind = 'tool_call' AND NOT erased AND ({" OR ".join(tests)})
        ORDER BY time DESC, event_id LIMIT {_MOST_CANDIDATES}
    """
    rows = store.sql(query, values).to_pylist()
    return [(r["event_id"], r["name"], orjson.loads(r["arguments"] or "null")) for r in rows]


class Answered(NamedTuple):
    step_id: str
    tool: str | None
    status: str
    approver: str | None
    time: datetime
    reason: str | None
    authenticated: bool | None


def answered(store: Store, most: int = 50) -> list[Answered]:
    """Newest first."""
    query = f"""
        SELECT step_id, name AS tool, outcome AS status, actor AS approver, time,
            payload ->> '$.reason' AS reason,
            (payload ->> '$.authenticated') = 'true' AS authenticated
        FROM events WHERE kind = 'approval_answer' ORDER BY time DESC LIMIT {most}
    """
    return [Answered(**row) for row in store.sql(query).to_pylist()]
