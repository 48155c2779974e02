"""What an error that a tool raised says about its effect."""

from collections.abc import Iterator

from tracekit.errors import ApprovalRequired, Denied, NoEffect, OutcomeUnknown

Pauses = tuple[type[BaseException], ...]

_SIGNALS = frozenset({"GraphBubbleUp", "ApprovalRequired", "CallDeferred"})
_FRAMEWORKS = frozenset({"langgraph", "pydantic_ai"})

_TIMED_OUT = ("timeout", "timedout", "deadlineexceeded")
_CONNECTION_LOST = (
    *("connectionreset", "connectionaborted", "connectionclosed", "connectionlost", "brokenpipe"),
    *("disconnect", "incompleteread", "protocolerror", "readerror", "writeerror", "eoferror"),
    *("chunkedencoding", "clientpayload", "endofstream", "brokenresource", "autoreconnect"),
)
_NO_REPLY = ("readtimeout", "disconnect", "remoteprotocol", "outcomeunknown")
_NEVER_SENT = (
    *("connecttimeout", "connectiontimeout", "pooltimeout", "connecterror", "connectorerror"),
    *("newconnection", "connectionrefused", "serverselectiontimeout", "localprotocolerror"),
    "gaierror",
)
_LOST_MESSAGES = (
    *("connection reset", "connection closed", "closed the connection", "lost connection"),
    *("connection lost", "connection was closed", "connection aborted", "server disconnected"),
    *("timed out", "deadline exceeded"),
)


class ToolFailed(Exception):
    """A failure that a tool reported as a value, or that a resumed session has on record."""


def describe_error(error: BaseException) -> str:
    """An error as the trace keeps it and the model reads it."""
    try:
        text = error.refusal()["reason"] if isinstance(error, Denied) else str(error)
    except Exception:
        text = ""
    if isinstance(error, ToolFailed):
        return text
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def is_pause(error: BaseException | None, pauses: Pauses = ()) -> bool:
    """Whether an error only says that a call waits, also from inside a task group."""
    if isinstance(error, BaseExceptionGroup):
        return all(is_pause(each, pauses) for each in error.exceptions)
    if isinstance(error, Denied):  # an adapter can make one a framework's signal too
        return False
    # By name, since a decorated tool can raise a framework's signal with no adapter in use.
    return isinstance(error, (ApprovalRequired, *pauses)) or any(
        kind.__name__ in _SIGNALS and kind.__module__.partition(".")[0] in _FRAMEWORKS
        for kind in type(error).__mro__
    )


def outcome_of(error: BaseException, pauses: Pauses = ()) -> str:
    """`cancelled`, `timeout`, `unknown`, or `error` for a failure that had no effect."""
    if is_pause(error, pauses) or not isinstance(error, Exception):
        return "cancelled"
    return _doubt(error, set()) or "error"


def _doubt(error: BaseException, seen: set[int]) -> str | None:
    """`timeout` or `unknown` if an error, or one that it wraps, leaves the effect in doubt.

    The outermost error that says anything decides. A library's timeout has no common base class,
    so errors are known by their classes' names.
    """
    if id(error) in seen or isinstance(error, NoEffect):
        return None
    seen.add(id(error))
    if isinstance(error, OutcomeUnknown):
        return "unknown"
    wrapped = list(_wrapped(error))
    if _was_never_sent(error) or (wrapped and all(map(_was_never_sent, wrapped))):
        return "unknown" if _follows_a_lost_reply(error, set()) else None
    if _is_named(error, _TIMED_OUT):
        return "timeout"
    if _is_named(error, _CONNECTION_LOST):
        return "unknown"
    inner = (_doubt(each, seen) for each in wrapped)
    return next(filter(None, inner), None) or ("unknown" if _says_lost(error) else None)


def _wrapped(error: BaseException) -> Iterator[BaseException]:
    """`raise ... from None` hides an error from the traceback, but does not undo its effect."""
    held = (*getattr(error, "exceptions", ()),) if isinstance(error, BaseExceptionGroup) else ()
    for each in (error.__cause__ or error.__context__, *held, *error.args):
        if isinstance(each, BaseException):
            yield each


def _follows_a_lost_reply(error: BaseException, seen: set[int]) -> bool:
    """Whether a tool's own second try failed to connect, after its first had gone unanswered."""
    seen.add(id(error))
    earlier = [each for each in _wrapped(error) if id(each) not in seen]
    return any(_is_named(each, _NO_REPLY) or _follows_a_lost_reply(each, seen) for each in earlier)


def _is_named(error: BaseException, words: tuple[str, ...]) -> bool:
    names = " ".join(kind.__name__.lower() for kind in type(error).__mro__)
    return any(word in names for word in words)


def _was_never_sent(error: BaseException) -> bool:
    return _is_named(error, _NEVER_SENT)


def _says_lost(error: BaseException) -> bool:
    """Database drivers and gRPC have one class for many failures, and tell them apart in words."""
    if not _is_named(error, ("operationalerror", "interfaceerror", "connectionerror", "rpcerror")):
        return False
    text = describe_error(error).lower()
    return any(words in text for words in _LOST_MESSAGES)
