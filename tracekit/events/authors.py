"""Who wrote a message. A chat's `user` role also carries text that no person typed."""

from typing import Literal, get_args

Author = Literal["user", "agent", "tool", "summary"]
"""`user` is a person. `agent` is another agent or the framework: a parent's prompt, a sub-agent's
report, a request to try again. `tool` is a tool's content, and `summary` a shortened context."""

AUTHORS: tuple[Author, ...] = get_args(Author)
MACHINES = frozenset(AUTHORS) - {"user"}
