"""Who sends a request, and what each sender may do."""

import hmac
import ipaddress
from enum import Enum
from hashlib import blake2b

from starlette.exceptions import HTTPException
from starlette.requests import Request

from tracekit.errors import TracekitError
from tracekit.events.encoding import clean_text
from tracekit.integrations.http.refusals import Refusal

_SESSION_PREFIX = "tks_"


class Sender(Enum):
    """Each value names the sender's token in the OpenAPI document."""

    ANYONE = "none"
    """On loopback, while the server has no token."""
    BACKEND = "TRACEKIT_SERVE_TOKEN"
    AGENT = "session_token"
    APPROVER = "TRACEKIT_APPROVER_TOKEN"


class Tokens:
    def __init__(self, backend: str | None, approver: str | None) -> None:
        if approver and approver == backend:
            raise TracekitError(
                "TRACEKIT_APPROVER_TOKEN is the same as TRACEKIT_SERVE_TOKEN, so an agent could "
                "approve its own calls. Give it another secret."
            )
        self._backend, self._approver = backend or "", approver or ""
        self._signing_key = blake2b(self._backend.encode(), person=b"session tokens").digest()

    def of_session(self, session_id: str) -> str:
        """Computed and not stored, so it holds on every server that has the same backend token."""
        # Keyed BLAKE2 and not HMAC, which gives the interpreter's lock away on every request.
        signed = blake2b(clean_text(session_id).encode(), key=self._signing_key, digest_size=32)
        return _SESSION_PREFIX + signed.hexdigest()

    def admit(self, request: Request, session_id: str | None, allowed: set[Sender]) -> Sender:
        """The sender, if it is one of those allowed."""
        sender = self._sender(request, session_id)
        if sender in allowed:
            return sender
        if allowed == {Sender.APPROVER} and not self._approver:
            raise Refusal(403, "Nobody can answer here until TRACEKIT_APPROVER_TOKEN is set.")
        if sender is Sender.ANYONE:
            raise _challenge()
        names = " or ".join(sorted(each.value for each in allowed - {Sender.ANYONE}))
        raise Refusal(403, f"This token may not do that. It takes {names}.")

    def _sender(self, request: Request, session_id: str | None) -> Sender:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        given = given if scheme.lower() == "bearer" else ""
        if _is_same(given, self._backend):
            return Sender.BACKEND
        if _is_same(given, self._approver):
            return Sender.APPROVER
        is_agent = given.startswith(_SESSION_PREFIX)
        if not self._backend:
            _refuse_web_pages(request)
        elif not is_agent:
            raise _challenge()
        if not is_agent:
            return Sender.ANYONE
        if session_id is None or not _is_same(given, self.of_session(session_id)):
            raise Refusal(403, "A session's token reaches only that session.")
        return Sender.AGENT


def _is_same(given: str, token: str) -> bool:
    return bool(token) and hmac.compare_digest(given.encode(), token.encode())


def _challenge() -> HTTPException:
    advice = "Send the header `Authorization: Bearer TOKEN`."
    return HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})


def _refuse_web_pages(request: Request) -> None:
    """A page that points its own name at loopback sends no Origin with a GET, only that name."""
    if "origin" in request.headers or not _is_loopback(request.headers.get("host", "localhost")):
        raise Refusal(403, "Without TRACEKIT_SERVE_TOKEN, only local programs are answered.")


def _is_loopback(host: str) -> bool:
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    try:
        return name.lower() == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
