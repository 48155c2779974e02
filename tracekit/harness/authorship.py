"""Tells the text that a person typed from machine text that is sent in the user's role."""

from collections.abc import Iterator, Mapping
from typing import Any

from tracekit.events.authors import Author
from tracekit.events.chat import message_text
from tracekit.events.encoding import as_text
from tracekit.events.record import Record
from tracekit.harness.live import LiveSession

_LEAST_CHARS = 20
"""A shorter result or report can be part of a person's message by chance."""


def default_author(session: LiveSession, text: str) -> Author:
    """A sub-session's text is from the parent's agent, unless the user said it to the parent."""
    parent = session.parent
    if parent is None:
        return "user"
    if any(words_of(said) == text for said in list(parent.log.state.user_messages)):
        return "user"
    is_report = any(len(said) >= _LEAST_CHARS and said in text for said in list(parent.reports))
    return "agent" if session.delegated or is_report else "user"


def author_in_context(session: LiveSession, message: Mapping[str, Any]) -> Author:
    """Who wrote a new message in a model's context that is in the user's role and names nobody."""
    text = message_text(message)
    found = (author for author, said in _machine_texts(session) if said in text)
    return next(found, None) or default_author(session, text)


def _machine_texts(session: LiveSession) -> Iterator[tuple[Author, str]]:
    state = session.log.state
    if state.summary is not None and (summary := as_text(state.summary.summary or "").strip()):
        yield "summary", summary
    yield from (("agent", said) for said in list(session.reports) if len(said) >= _LEAST_CHARS)
    for record in state.unread_results:
        result = record.result
        spellings = {as_text(result).strip(), str(result).strip()}
        yield from (("tool", said) for said in spellings if len(said) >= _LEAST_CHARS)


def has_an_agent(session: LiveSession) -> bool:
    """False for a session that only groups its sub-sessions, and so writes no prompt for them."""
    state = session.log.state
    return bool(session.delegated or state.requests or state.statuses or state.user_messages)


def quote_the_user(session: LiveSession, parent: LiveSession) -> None:
    """Give a sub-session's guards the user's own words, and what the user last replied to."""
    source, log = parent.log.state, session.log
    said = [(record, "user") for record in list(source.user_messages)]
    if source.told_before_user is not None:
        said.insert(-1, (source.told_before_user, "assistant"))
    for record, role in said:
        if record.event_id not in log.state.linked and (text := words_of(record)):
            log.events.add("quoted", {"text": text}, 0, name=role, link=record.event_id)


def words_of(record: Record) -> str:
    return record.text or message_text(record.message or {})
