"""`tracekit.session`, and what an agent can do with one."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from contextvars import Token
from os import PathLike
from types import TracebackType
from typing import TYPE_CHECKING, Any, ParamSpec, Self, TypeVar

from tracekit.errors import TracekitError
from tracekit.events.authors import AUTHORS, Author
from tracekit.harness import door
from tracekit.harness.door import Approval, Door, ModelCall
from tracekit.harness.door.opening import load_guards
from tracekit.harness.live import LiveSession
from tracekit.harness.scope import SCOPE, Scope

if TYPE_CHECKING:
    from tracekit.gate import Gate
    from tracekit.store import Store

P = ParamSpec("P")
T = TypeVar("T")

_NO_GUARDS: Any = object()


class Session:
    """One run of an agent. `tracekit.session` makes one, and `with` or `async with` opens it."""

    def __init__(self, name: str, options: dict[str, Any]) -> None:
        self._name, self._options = name, options
        self._opened: Door | None = None
        self._token: Token[Scope | None] | None = None

    def __enter__(self) -> Self:
        self._refuse_reopening()
        return self._enter(door.open_session(self._name, **self._options))

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._leave().close(error)

    async def __aenter__(self) -> Self:
        self._refuse_reopening()
        return self._enter(await door.aopen_session(self._name, **self._options))

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        await self._leave().aclose(error)

    @property
    def id(self) -> str:
        return self._door.id

    @property
    def input(self) -> str | None:
        """The triggering input, which a resumed or retried session has on record."""
        return self._door.input

    @property
    def messages(self) -> list[dict[str, Any]]:
        """The last model call's context and all that was said since, to resume an agent from."""
        return self._door.conversation()

    def message(self, text: str, *, role: str = "user", author: Author | None = None) -> None:
        """Record a message that no recorded model call will carry.

        `author` says who wrote a text in the user's role: `user`, `agent`, `tool` or `summary`.
        """
        if author is not None and author not in AUTHORS:
            raise TracekitError(f"author={author!r} is not one of {', '.join(AUTHORS)}.")
        self._door.message(text, role=role, author=author)

    def model_call(
        self, model: str, messages: Sequence[Any], *, tools: Iterable[Any] = (), **parameters: Any
    ) -> ModelCall:
        """Record a model call by hand, with messages and tools in OpenAI's chat form.

        Entering it raises `LimitReached` once a budget is spent and the last call is made.
        """
        return self._here().model_call(model, messages, tools, parameters)

    def answer(self, text: str, *, final: bool = True) -> str:
        """Pass a message for the user through the gate. Raises `Denied` if it is withheld."""
        self._door.answer(text, final=final)
        return text

    async def aanswer(self, text: str, *, final: bool = True) -> str:
        """`answer`, without holding up the event loop."""
        await self._door.aanswer(text, final=final)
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
        self._here().note("compaction", payload)

    def memory(
        self, operation: str, key: Any = None, value: Any = None, *, origin: str | None = None
    ) -> str | None:
        """Record an access to the agent's memory, such as a `read`, `write` or `search`.

        Record a `write` before saving: it raises `Denied` if a guard refuses it, and else gives the
        value's origin. A read on this host finds that by the key. Elsewhere, pass it as `origin`.
        """
        if operation == "write":
            return self._here().write_memory(key, value, keep_origin=True)
        origins = None if origin is None else [origin]
        self._here().read_memory(key, value, origins, operation=operation)
        return None

    def bind(self, function: Callable[P, T]) -> Callable[P, T]:
        """The function, made to run in this session on whichever thread, loop or process calls it.

        For a process pool, the function, the guards and any callbacks must pickle.
        """
        return self._here().bind(function)

    @property
    def _door(self) -> Door:
        if self._opened is None:
            raise TracekitError("The session is not open. Use `with tracekit.session(...) as s:`.")
        return self._opened

    @property
    def _live(self) -> LiveSession:
        return self._door._session

    def _here(self) -> Door:
        """The place of the running code, which can be inside one of the session's calls."""
        scope = SCOPE.get()
        return Door(scope) if scope is not None and scope.session is self._live else self._door

    def _refuse_reopening(self) -> None:
        if self._opened is not None:
            raise TracekitError("A session opens once. Resume it with tracekit.session(id=...).")

    def _enter(self, opened: Door) -> Self:
        self._opened = opened
        self._token = SCOPE.set(opened._scope)
        return self

    def _leave(self) -> Door:
        # A generator can be closed from another task, whose context never held this session.
        with suppress(ValueError):
            if self._token is not None:
                SCOPE.reset(self._token)
        return self._door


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
    options: dict[str, Any] = {
        "id": id,
        "input": input,
        "role": role,
        "context": context,
        "subject": subject,
        "store": store,
        "environment": environment,
        "sync": sync,
        "on_approval": on_approval,
        "wait_s": wait_s,
    }
    if guards is not _NO_GUARDS:
        options["guards"] = load_guards({"guards": guards})
    return Session(name, options)
