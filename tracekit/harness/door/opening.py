"""The ways to get a `Door`: open a session, begin a framework's run, or ask where this code is."""

from collections.abc import Callable, Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from tracekit.errors import GuardsError, TracekitError
from tracekit.harness import lifecycle
from tracekit.harness.ambient import find_scope, session_in_use
from tracekit.harness.approvals import Approval, as_store
from tracekit.harness.door.session import Door
from tracekit.harness.live import LiveSession
from tracekit.harness.runtime import ASYNC
from tracekit.harness.scope import (
    SCOPE,
    Scope,
    current_session,
    stray_refusal,
)

if TYPE_CHECKING:
    from tracekit.gate import Gate
    from tracekit.store import Store


class _Settings(TypedDict, total=False):
    guards: "str | PathLike[str] | Callable[..., Any] | Gate"
    role: str | None
    context: Mapping[str, Any] | Callable[[], Any] | None
    subject: str | None
    store: "Store | str | PathLike[str] | None"
    environment: str | None
    on_approval: Callable[[Approval], Any] | None
    wait_s: float | None
    sync: bool | None


class SessionOptions(_Settings, total=False):
    """The keywords of `tracekit.session` that hold for every run of a framework's agent."""

    name: str


def current() -> Door | None:
    """The place of this code, if it runs inside a session."""
    session, scope = current_session(), SCOPE.get()
    if session is None or scope is None:
        return None
    return Door(scope if scope.session is session else Scope(session))


def here() -> Door:
    """Where a call made by this code is recorded. Outside any session, that is `default`."""
    return Door(find_scope())


def in_use() -> Door | None:
    """As `here`, but None if that would have to open a session."""
    session = session_in_use()
    return None if session is None else Door(Scope(session))


def open_session(
    name: str,
    *,
    id: str | None = None,
    input: Any = None,
    external: bool = False,
    resends: bool = True,
    keep_status: bool = False,
    metadata: Mapping[str, Any] | None = None,
    **settings: Unpack[_Settings],
) -> Door:
    """Start a session, or resume the one with this id. Inside another, it is a sub-session.

    An `external` session belongs to no process: hooks or servers open it in turn or at once, and
    opening it does not give up on its open calls. `resends=False` says that the agent never sends a
    finished call again after a resume, so that no recorded result is to stand in for a new call.
    With `keep_status`, a session that exists is taken up as it is, and not resumed.
    """
    parent = None if external else current_session()
    if parent is not None and parent.id == id:
        raise TracekitError(f"Session {id} is open here already.")
    given: dict[str, Any] = dict(settings)
    given.pop("guards", None)
    store, subject = given.pop("store", None), given.pop("subject", None)
    session = lifecycle.open_session(
        name,
        store=parent.log.store if parent and store is None else as_store(store),
        gate=load_guards(settings),
        id=None if id is None else str(id),
        parent=parent,
        input=input,
        subject=None if subject is None else str(subject),
        external=external,
        resends=resends,
        keep_status=keep_status,
        metadata=metadata,
        **given,
    )
    outer = SCOPE.get()
    return Door(Scope(session, held=outer.held if outer else ()), owns=True)


async def aopen_session(name: str, **options: Any) -> Door:
    return await _off_the_loop(lambda: open_session(name, **options), options)


def open_run(
    options: SessionOptions, name: str, thread: Any = None, *, apart: bool = False
) -> Door:
    """Open the session for one run of a framework's agent, or join the one that is open.

    A run is a sub-session of the open one if a tool started it, if it has settings of its own, or
    if it is to stand `apart`. `thread` is the framework's id for the conversation.
    """
    parent, scope = current_session(), SCOPE.get()
    call = scope.call if scope is not None and scope.session is parent else None
    settings: dict[str, Any] = dict(options)
    name = settings.pop("name", name)
    if parent is None:
        if not options and (refusal := stray_refusal()):
            raise TracekitError(refusal)
        return open_session(name, id=thread, **settings)
    if call is None and not apart and not settings:
        parent.paused = False
        return Door(Scope(parent))
    opened = open_session(name, id=_child_id(parent, call, thread, name), **settings)
    if call is None and not apart:  # it only has settings of its own, and serves the same user
        opened._session.delegated = parent.delegated
    return opened


async def aopen_run(
    options: SessionOptions, name: str, thread: Any = None, *, apart: bool = False
) -> Door:
    return await _off_the_loop(lambda: open_run(options, name, thread, apart=apart), options)


def checked(options: SessionOptions) -> SessionOptions:
    """Refuse a wrong keyword or bad guards now, and not at the first run."""
    if unknown := options.keys() - SessionOptions.__optional_keys__:
        known = ", ".join(SessionOptions.__annotations__)
        raise TracekitError(f"There is no keyword {min(unknown)!r}. There are: {known}.")
    load_guards(options)
    return options


def load_guards(settings: _Settings) -> "Gate | None":
    if "guards" not in settings:
        return None
    if settings["guards"] is None:
        raise GuardsError("guards=None would gate nothing. Leave it out to record without gating.")
    from tracekit.gate import load_gate

    return load_gate(settings["guards"])


async def _off_the_loop(opener: Callable[[], Door], options: Mapping[str, Any]) -> Door:
    """Opening reads and syncs files. If the caller is cancelled meanwhile, the session ends."""
    parent, store = current_session(), options.get("store")
    store = parent.log.store if parent and store is None else as_store(store)
    # Sub-sessions that wait are taken up in the order in which they are opened again.
    is_ordered = parent is not None and parent.log.state.waiting_children
    if is_ordered or not lifecycle.waits_for_store(options.get("sync"), store):
        return opener()
    return await ASYNC.on_disk(opener, unwanted=lambda door, error: door.close(error))


def _child_id(parent: LiveSession, call: int | None, thread: Any, name: str) -> str | None:
    """An id by which a sub-agent finds its session again when its caller is resumed."""
    key = thread if call is None else parent.log.events.records[call].call_id
    session_id = f"{parent.id}/{key}/{name}"
    return None if key is None or session_id in parent.children else session_id
