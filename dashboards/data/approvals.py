"""The answers that people gave lately."""

from datetime import datetime
from typing import NamedTuple

from tracekit.store import Store


class Answered(NamedTuple):
    step_id: str
    tool: str | None
    status: str
    approver: str | None
    time: datetime
    reason: str | None
    authenticated: bool | None


def answered(store: Store, most: int = 10) -> list[Answered]:
    """Newest first."""
    query = f"""
        SELECT step_id, name AS tool, outcome AS status, actor AS approver, time,
            payload ->> '$.reason' AS reason,
            (payload ->> '$.authenticated') = 'true' AS authenticated
        FROM events WHERE kind = 'approval_answer' ORDER BY time DESC LIMIT {most}
    """
    return [Answered(**row) for row in store.sql(query).to_pylist()]
