"""A request that has been read and checked."""

import hashlib
import hmac
import json
from dataclasses import dataclass
from typing import Generic, TypeVar

from starlette.requests import Request

from tracekit.integrations.http.bodies import Fields
from tracekit.integrations.http.refusals import Refusal
from tracekit.integrations.http.tokens import Sender

MAX_KEY_CHARS = 256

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

    @property
    def key(self) -> str | None:
        """What is stored in place of the idempotency key."""
        key = self.request.headers.get("idempotency-key")
        if key is not None and not 0 < len(key) <= MAX_KEY_CHARS:
            raise Refusal(400, f"Give 1 to {MAX_KEY_CHARS} characters.", "Idempotency-Key")
        return key and hashlib.sha256(key.encode()).hexdigest()[:32]

    @property
    def digest(self) -> str:
        """Tells a retry from another request. Without the key, it gives away no secret in them."""
        sent = json.dumps([self.request.scope["path"], self.fields.model_dump()], sort_keys=True)
        key = self.request.headers["idempotency-key"]
        return hmac.digest(key.encode(), sent.encode(), "sha256").hex()[:32]
