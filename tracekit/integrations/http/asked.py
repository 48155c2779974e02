"""A request that has been read and checked."""

import json
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from typing import Generic, TypeVar

from starlette.requests import Request

from tracekit.integrations.http.bodies import Fields
from tracekit.integrations.http.refusals import Refusal
from tracekit.integrations.http.tokens import Sender

MAX_KEY_CHARS = 256

_CANONICAL = json.JSONEncoder(sort_keys=True)

F = TypeVar("F", bound=Fields)


@dataclass
class Asked(Generic[F]):
    request: Request
    sender: Sender
    fields: F
    """The body, or the query of a GET."""
    session_id: str
    """Empty, as `event_id` is, if the path has none."""
    event_id: str
    is_repeat: bool = False
    """Whether the reply is the one that an earlier request with its key got."""

    @cached_property
    def key(self) -> str | None:
        """What is stored in place of the idempotency key."""
        key = self.request.headers.get("idempotency-key")
        if key is not None and not 0 < len(key) <= MAX_KEY_CHARS:
            raise Refusal(400, f"Give 1 to {MAX_KEY_CHARS} characters.", "Idempotency-Key")
        return key and _hash(key)

    @property
    def digest(self) -> str:
        """Tells a retry from another request. Without the key, it gives away no secret in them."""
        sent = self.request.headers["idempotency-key"], self.request.scope["path"]
        return _hash(_CANONICAL.encode([*sent, self.fields.model_dump()]))


def _hash(text: str) -> str:
    return blake2b(text.encode(), digest_size=16).hexdigest()
