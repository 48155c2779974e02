"""The session that one run of a framework's agent belongs to."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from typing import TYPE_CHECKING, Any, TypedDict

from tracekit.errors import TracekitError
from tracekit.harness.approvals import Approval
from tracekit.harness.lifecycle import close_session
from tracekit.harness.live import LiveSession
from tracekit.harness.scope import SCOPE, Scope, current_session, stray_refusal
from tracekit.harness.sessions import Session, session

if TYPE_CHECKING:
    from tracekit.gate import Gate
    from tracekit.store import Store


class SessionOptions(TypedDict, total=False):
    """The keywords of `tracekit.session` that hold for every run."""

    name: str
    guards: "str | PathLike[str] | Callable[..., Any] | Gate"
    role: str | None
    context: Mapping[str, Any] | Callable[[], Any] | None
    subject: str | None
    store: "Store | str | PathLike[str] | None"
    environment: str | None
    on_approval: Callable[[Approval], Any] | None
    wait_s: float | None
    sync: bool | None


def checked(options: SessionOptions) -> SessionOptions:
    """Refuse a wrong keyword or bad guards now, and not at the first run."""
    if unknown := options.keys() - SessionOptions.__optional_keys__:
        known = ", ".join(SessionOptions.__annotations__)
        raise TracekitError(f"There is no keyword {min(unknown)!r}. There are: {known}.")
    _session(options, "", None)
    return options


class Run:
    """Opens the session of a run, or joins the one that is open.

    A run is a sub-session of the open one if a tool started it, if it has settings of its own, or
    if it is to stand `apart`. `thread` is the framework's id for the conversation.
    """

    def __init__(
        self, options: SessionOptions, name: str, thread: Any = None, *, apart: bool = False
    ) -> None:
        parent, scope = current_session(), SCOPE.get()
        call = scope.call if scope is not None and scope.session is parent else None
        name = options.get("name", name)
        self._owns = parent is None or call is not None or apart or bool(options.keys() - {"name"})
        if parent is None and not options and (refusal := stray_refusal()):
            raise TracekitError(refusal)
        if parent is not None and not self._owns:
            self.session = parent
        else:
            session_id = thread if parent is None else _child_id(parent, call, thread, name)
            self.session = _session(options, name, session_id)._opener()
        self.session.paused = False
        self.scope = Scope(self.session)

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Make this the session of the code in the block."""
        token = SCOPE.set(self.scope)
        try:
            yield
        finally:
            SCOPE.reset(token)

    def close(self, error: BaseException | None = None) -> None:
        if self._owns:
            close_session(self.session, error)


def _session(options: SessionOptions, name: str, session_id: Any) -> Session:
    keywords: dict[str, Any] = {**options, "name": name, "id": session_id}
    return session(**keywords)


def _child_id(parent: LiveSession, call: int | None, thread: Any, name: str) -> str | None:
    """An id by which a sub-agent finds its session again when its caller is resumed."""
    key = thread if call is None else parent.trail.events.records[call].call_id
    session_id = f"{parent.id}/{key}/{name}"
    return None if key is None or session_id in parent.children else session_id
