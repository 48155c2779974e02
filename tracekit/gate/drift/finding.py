"""One way in which the guards and the traffic have come apart."""

from typing import Literal, NamedTuple

Kind = Literal[
    "ungated",
    "no-rule",
    "irreversible-unchecked",
    "changed-schema",
    "changed-description",
    "approvals-automatic",
    "approvals-instant",
    "approvals-never-refused",
    "grant-expired",
    "grant-unused",
    "never-matches",
    "review-overdue",
    "limit-in-prompt",
]
"""In the order in which they are reported."""


class Finding(NamedTuple):
    """`subject` is a tool or a rule, and `event_id` an event that shows the matter."""

    kind: Kind
    subject: str
    detail: str
    event_id: str | None = None
