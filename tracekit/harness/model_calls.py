"""Records a model call, and holds it to the session's budgets."""

import time
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from types import TracebackType
from typing import Any, NamedTuple, Self

from tracekit.errors import Denied, LimitReached, TracekitError
from tracekit.events.chat import without_blanks
from tracekit.events.encoding import snapshot
from tracekit.events.record import Record
from tracekit.events.usage import Usage
from tracekit.harness.failures import describe_error
from tracekit.harness.live import LiveSession
from tracekit.harness.prices import Charge, priced
from tracekit.harness.scope import Scope


class Received(NamedTuple):
    """As much of a reply as a model client has read. `outcome` is None until its end."""

    outcome: str | None = None
    message: dict[str, Any] | None = None
    usage: Usage | None = None
    model: str | None = None
    response_id: str | None = None
    charges: Sequence[Charge] = ()
    results: Sequence[dict[str, Any]] = ()
    """The tool messages of the calls that the provider ran itself."""


_LATEST: "ContextVar[ModelCall | None]" = ContextVar("tracekit_model_call", default=None)


def unsent_model_call() -> "ModelCall | None":
    """The call that is on record here and yet to be sent, so that no other route records it."""
    call = _LATEST.get()
    if call is None or call._request is None:
        return None
    return call if call._read_so_far is None or call._read_so_far().outcome == "error" else None


class ModelCall:
    """One call to a model. The request is on record once the `with` block is entered.

    Leaving the block without `finish` records the call as cancelled, or as failed on an exception,
    with the text that `stream` was given.
    """

    wrap_up: str | None = None
    """Set when a budget is spent and this is the agent's last model call: the reason."""

    def __init__(
        self,
        scope: Scope,
        model: str | None,
        messages: Sequence[Any],
        tools: Iterable[Any] = (),
        parameters: Mapping[str, Any] | None = None,
    ) -> None:
        self._scope = self.scope = scope
        self._model = model
        self._sent = messages, tools, parameters
        self._streamed: list[str] = []
        self._request: Record | None = None
        self._read_so_far: Callable[[], Received] | None = None

    def __enter__(self) -> Self:
        return self.begin()

    def listen(self, read_so_far: Callable[[], Received]) -> None:
        """Let a model client say, when the call ends, what it has read of the reply."""
        self._read_so_far = read_so_far

    def begin(self) -> Self:
        """Record the request. Raises `LimitReached` if no model call is left."""
        session, log = self._scope.session, self._scope.session.log
        messages, tools, parameters = self._sent
        session.refresh_ancestors()

        def record() -> Record:
            events = log.events
            session.begin_step()
            log.advance()
            self.wrap_up = _check_budgets(session)
            return events.request(
                self._model,
                [m if type(m) is dict else _as_dict(m) for m in messages],
                tools=[events.define(_as_dict(tool)) for tool in tools],
                parameters=parameters,
                parent=self._scope.call,
            )

        self._request = session.transact(record)
        self._started = time.perf_counter()
        session.model_calls[self] = lambda: self.end("cancelled")
        _LATEST.set(self)
        return self

    def hand_over(self) -> str:
        """Leave a call that has begun for `Door.find_model_call` to take up. Gives its event id."""
        request, self._request = self._request, None
        assert request is not None
        del self._scope.session.model_calls[self]
        return request.event_id

    @classmethod
    def taken_over(cls, scope: Scope, request: Record) -> Self:
        log = scope.session.log
        later = log.events.records[request.seq :]
        if any(each.kind == "model_response" and each.parent == request.seq for each in later):
            raise TracekitError(f"{request.event_id} has a response already.")
        call = cls(scope, request.name, ())
        call._request = request
        call._started = time.perf_counter() - max(log.clock() - request.time_us, 0) / 1e6
        return call

    def stream(self, text: str) -> None:
        """Note a piece of the reply, to be kept if the call is broken off."""
        self._streamed.append(text)

    def finish(
        self,
        message: Any = None,
        *,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        cached_tokens: int | None = None,
        cache_write_tokens: int | None = None,
        reasoning_tokens: int | None = None,
        cost_usd: float | None = None,
    ) -> None:
        """Record the reply: a text or an OpenAI chat message, by default what was streamed.

        `input_tokens` includes the cached ones. Without `cost_usd`, the model's price decides.
        """
        counts = input_tokens, output_tokens, cached_tokens, cache_write_tokens, reasoning_tokens
        self.end("ok", message, Usage(*counts, cost_usd))

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        outcome = "error" if isinstance(error, Exception) else "cancelled"
        self.end(outcome, error=error)

    def end(
        self,
        outcome: str,
        message: Any = None,
        usage: Usage | None = None,
        *,
        error: BaseException | None = None,
        model: str | None = None,
        response_id: str | None = None,
        charges: Sequence[Charge] = (),
        results: Sequence[dict[str, Any]] = (),
    ) -> None:
        """Record the response, the first time only. `outcome` is ok, error or cancelled."""
        session = self._scope.session
        # The garbage collector can close a stream in mid-transaction. That waits for the end.
        if session.log.held_here:
            return
        request, self._request = self._request, None
        if request is None:
            return
        duration_ms = (time.perf_counter() - self._started) * 1000
        session.model_calls.pop(self, None)
        if self._read_so_far is not None:
            received = self._read_so_far()
            if outcome == "cancelled":
                outcome = received.outcome or outcome
            if message is None:
                message, results = received.message, received.results
            if not (usage and any(usage)):
                usage, charges = received.usage, received.charges
            model, response_id = model or received.model, response_id or received.response_id
        if message is None and self._streamed:
            message = "".join(self._streamed)
        if isinstance(message, str):
            message = {"content": message}
        usage = _with_cost(session, usage or Usage(), [self._model, model], charges)

        def record() -> None:
            events = session.log.events
            events.response(
                request,
                None if message is None else {"role": "assistant", **_as_dict(message)},
                usage=usage,
                outcome=outcome,
                error=None if error is None else describe_error(error),
                model=model,
                response_id=response_id,
                duration_ms=duration_ms,
            )
            for result in results if outcome == "ok" else ():
                events.message(result)
            session.update_status()

        session.transact(record)

    _end = end


def _as_dict(value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    plain = snapshot(value)
    return without_blanks(plain) if isinstance(plain, dict) else {"content": plain}


def _with_cost(
    session: LiveSession, usage: Usage, models: list[str | None], charges: Sequence[Charge]
) -> Usage:
    """Priced as the model that answered, unless the guards price the one that was asked for."""
    line = session.guarded_lineage
    prices = {k: v for member in line for k, v in member.guard.config.prices.items()}
    for model in sorted(filter(None, reversed(models)), key=lambda name: name not in prices):
        usage = priced(usage, model, prices, charges)
    limited = any(member.guard.config.limits.cost_usd is not None for member in line)
    if limited and usage.cost_usd is None and any(usage):
        warnings.warn(
            f"No price is known for {models[0]}, so limits.cost_usd cannot count its calls. "
            "Add it under `prices` in the guards file.",
            stacklevel=1,
        )
    return usage.checked()


def _check_budgets(session: LiveSession) -> str | None:
    """Raise if no model call is left. If this is the one in which to wrap up, give the reason."""
    log = session.log
    if not session.closed and (stopped := session.stop_reason()):
        raise Denied(stopped, log.events.records[-1].event_id, "session")
    spent = session.exhausted() or _find_spent_budget(session)
    if spent is None:
        return None
    reason: str = spent.reason
    # Or each new sub-session would get a model call of its own, without end.
    nothing_to_wrap_up = session.parent is not None and not log.state.requests
    if log.state.requests_since_exhausted or session.is_over or nothing_to_wrap_up:
        session.end("failed", reason)
        raise LimitReached(reason, spent.event_id, f"limits.{spent.name}")
    return reason


def _find_spent_budget(session: LiveSession) -> Record | None:
    log = session.log
    for member in session.guarded_lineage:
        config, used = member.guard.config, member.log.fold.spent(log.clock())
        if config.mode == "shadow":
            continue
        amounts = {"tokens": used.tokens, "cost_usd": used.cost_usd, "timeout_s": used.elapsed_s}
        for name, amount in amounts.items():
            limit = getattr(config.limits, name)
            if limit is not None and amount >= limit:
                reason = f"`limits.{name}` is {limit:,.6g}, and the session has used {amount:,.6g}."
                cause, digest = log.events.last_said, member.guard.digest
                log.events.add("limit", {"reason": reason}, cause, name=name, guards=digest)
                log.advance()
                return log.state.exhausted
    return None
