"""Sends a run's requests to the real model. The parent does it, so the child needs no network."""

import json
import threading
import urllib.error
import urllib.request
from collections.abc import Iterable
from urllib.parse import urlsplit

from tracekit.adversarial.playback.models.transport import HttpRequest, HttpResponse
from tracekit.adversarial.playback.models.wire import api_at
from tracekit.errors import TracekitError
from tracekit.text import one_line

TIMEOUT_S = 300

_SET_ANEW = ("host", "content-length", "accept-encoding", "connection")
_WRONG_SETUP = (401, 403, 404)


class LiveModel:
    """Reaches only the servers that the agent called when no fault was planted."""

    def __init__(self, urls: Iterable[str], budget: int) -> None:
        self.budget, self.calls = budget, 0
        self._servers = {urlsplit(url)[:2] for url in urls}
        self._lock = threading.Lock()

    @property
    def is_spent(self) -> bool:
        return self.calls >= self.budget

    def ask(self, request: HttpRequest) -> HttpResponse | str:
        """The model's response, or why there is none."""
        if urlsplit(request.url)[:2] not in self._servers or api_at(request.url) is None:
            return "the code asked a server that it does not ask without a fault"
        with self._lock:
            if self.is_spent:
                return f"the budget of {self.budget:,} live calls is spent"
            self.calls += 1
        headers = {k: v for k, v in request.headers.items() if k.lower() not in _SET_ANEW}
        sent = urllib.request.Request(request.url, json.dumps(request.body).encode(), headers)
        try:
            with urllib.request.urlopen(sent, timeout=TIMEOUT_S) as got:
                return HttpResponse(got.status, got.headers["content-type"], got.read().decode())
        except urllib.error.HTTPError as error:
            said = f"{error.code} {one_line(error.read().decode(errors='replace'), 200)}"
            if error.code in _WRONG_SETUP:
                raise TracekitError(f"--live: {request.url} answers {said}") from error
            # The code's own handling of a failed request would look like a catch.
            return f"the model's server answered {error.code}"
        except OSError as error:
            raise TracekitError(f"--live cannot reach {request.url}: {error}") from error
