"""`tracekit.session`, and what an agent can do with one."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from contextvars import Token
from os import PathLike
from types import TracebackType
from typing import TYPE_CHECKING, Any, ParamSpec, Self, TypeVar, cast

from tracekit.errors import GuardsError, TracekitError
from tracekit.events.chat import message_text, without_blanks
from tracekit.harness.answers import send_answer
from tracekit.harness.approvals import Approval, as_store
from tracekit.harness.lifecycle import close_session, open_session
from tracekit.harness.live import LiveSession
from tracekit.harness.model_calls import ModelCall
from tracekit.harness.runtime import ASYNC, BLOCKING, complete
from tracekit.harness.scope import SCOPE, Scope, current_session

if TYPE_CHECKING:
    from tracekit.gate import Gate
    from tracekit.store import Store

P = ParamSpec("P")
T = TypeVar("T")

_NO_GUARDS: Any = object()


class Session:
    """One run of an agent. `tracekit.session` makes one, and `with` or `async with` opens it."""

    def __init__(self, opener: Callable[[], LiveSession]) -> None:
        self._opener = opener
        self._opened: LiveSession | None = None
        self._token: Token[Scope | None] | None = None

    def __enter__(self) -> Self:
        if self._opened is not None:
            raise TracekitError("A session opens once. Resume it with tracekit.session(id=...).")
        self._opened = self._opener()
        outer = SCOPE.get()
        self._token = SCOPE.set(Scope(self._opened, held=outer.held if outer else ()))
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        # A generator can be closed from another task, whose context never held this session.
        with suppress(ValueError):
            if self._token is not None:
                SCOPE.reset(self._token)
        close_session(self._live, error)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *exception: Any) -> None:
        self.__exit__(*exception)

    @property
    def id(self) -> str:
        return self._live.id

    @property
    def input(self) -> str | None:
        """The triggering input, which a resumed or retried session has on record."""
        inputs = (r for r in self._live.trail.events.records if r.kind == "input")
        return next((message_text(r.payload.get("message", {})) for r in inputs), None)

    @property
    def messages(self) -> list[dict[str, Any]]:
        """The last model call's context and all that was said since, to resume an agent from."""
        with self._live.trail as events:
            return events.conversation()

    def message(self, text: str, *, role: str = "user") -> None:
        """Record a message that no recorded model call will carry."""
        with self._live.trail as events:
            events.message({"role": role, "content": text})

    def model_call(
        self, model: str, messages: Sequence[Any], *, tools: Iterable[Any] = (), **parameters: Any
    ) -> ModelCall:
        """Record a model call by hand, with messages and tools in OpenAI's chat form.

        Entering it raises `LimitReached` once a budget is spent and the last call is made.
        """
        return ModelCall(self._scope(), model, messages, tools, parameters)

    def answer(self, text: str, *, final: bool = True) -> str:
        """Pass a message for the user through the gate. Raises `Denied` if it is withheld."""
        complete(send_answer(self._live, BLOCKING, text, final=final))
        return text

    async def aanswer(self, text: str, *, final: bool = True) -> str:
        """`answer`, without holding up the event loop."""
        await send_answer(self._live, ASYNC, text, final=final)
        return text

    def compaction(
        self,
        summary: str | None = None,
        *,
        tokens_before: int | None = None,
        tokens_after: int | None = None,
    ) -> None:
        """Record that the agent shortened its context."""
        payload = {"summary": summary, "tokens_before": tokens_before, "tokens_after": tokens_after}
        self._note("compaction", payload)

    def memory(self, operation: str, key: Any = None, value: Any = None) -> None:
        """Record an access to the agent's memory, such as a `read`, `write` or `search`."""
        self._note("memory", {"key": key, "value": value}, name=operation)

    def bind(self, function: Callable[P, T]) -> Callable[P, T]:
        """The function, made to run in this session on whichever thread or loop calls it."""
        scope = self._scope()

        @functools.wraps(function)
        def bound(*args: P.args, **kwargs: P.kwargs) -> T:
            token = SCOPE.set(scope)
            try:
                return function(*args, **kwargs)
            finally:
                SCOPE.reset(token)

        @functools.wraps(function)
        async def bound_async(*args: P.args, **kwargs: P.kwargs) -> Any:
            token = SCOPE.set(scope)
            try:
                return await cast(Any, function(*args, **kwargs))
            finally:
                SCOPE.reset(token)

        return cast(Callable[P, T], bound_async) if inspect.iscoroutinefunction(function) else bound

    @property
    def _live(self) -> LiveSession:
        if self._opened is None:
            raise TracekitError("The session is not open. Use `with tracekit.session(...) as s:`.")
        return self._opened

    def _scope(self) -> Scope:
        scope = SCOPE.get()
        return scope if scope is not None and scope.session is self._live else Scope(self._live)

    def _note(self, kind: str, payload: dict[str, Any], name: str | None = None) -> None:
        inside = self._scope().call
        with self._live.trail as events:
            cause = events.last_said if inside is None else inside
            events.add(kind, without_blanks(payload), cause, name=name)


def session(
    name: str,
    *,
    guards: "str | PathLike[str] | Callable[..., Any] | Gate" = _NO_GUARDS,
    role: str | None = None,
    context: Mapping[str, Any] | Callable[[], Any] | None = None,
    id: str | None = None,
    input: Any = None,
    subject: str | None = None,
    store: "Store | str | PathLike[str] | None" = None,
    environment: str | None = None,
    on_approval: Callable[[Approval], Any] | None = None,
    wait_s: float | None = None,
    sync: bool | None = None,
) -> Session:
    """Record one run of an agent, and gate it if `guards` are given.

    A known `id` resumes that session. A `context` that is a function is asked on each call. An
    escalated call tells `on_approval`, waits `wait_s` for an answer, and then raises
    `ApprovalRequired`. With `sync=False`, steps survive a kill but not a power cut. A session that
    is opened inside another is its sub-session.
    """
    if guards is None:
        raise GuardsError("guards=None would gate nothing. Leave it out to record without gating.")
    gate = None
    if guards is not _NO_GUARDS:
        from tracekit.gate import load_gate

        gate = load_gate(guards)

    def opener() -> LiveSession:
        parent = current_session()
        if parent is not None and parent.id == id:
            raise TracekitError(f"Session {id} is open here already.")
        return open_session(
            name,
            store=parent.trail.store if parent and store is None else as_store(store),
            gate=gate,
            id=None if id is None else str(id),
            parent=parent,
            input=input,
            role=role,
            context=context,
            subject=None if subject is None else str(subject),
            environment=environment,
            on_approval=on_approval,
            wait_s=wait_s,
            sync=sync,
        )

    return Session(opener)
