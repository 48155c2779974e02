"""Which words of a memory came from which tool, and whether a value was recalled from them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from tracekit.events.encoding import as_text, parse_result, unreadable_in
from tracekit.events.history import Call, Entry, History, Said
from tracekit.events.memory import MemorySource, Recall
from tracekit.verifiers.paths import leaves
from tracekit.verifiers.words import ADDRESS, find_exact, spelling, words, words_of

PRINCIPALS = ("user", "system", "developer")


def terms(value: Any) -> set[str]:
    """A value's addresses and hosts, each whole, and its other words and numbers."""
    text = "\n".join(map(spelling, leaves(parse_result(value), keys=True))).casefold()
    addresses = {address.rstrip(".") for address in ADDRESS.findall(text)}
    return addresses.union(words(ADDRESS.sub(" ", text)))


def parts_of(term: str) -> set[str]:
    """A term, and for an address its host and its words too."""
    return {term, term.rpartition("@")[2], *words(term)}


def untrusted_sources(recall: Recall, untrusted: Collection[str]) -> Iterator[MemorySource]:
    return (source for source in recall.sources if source.untrusted or source.tool in untrusted)


def holds(recall: Recall, value: Any) -> bool:
    """Whether a memory holds a string or a number word for word, or may in a part that was cut."""
    wanted = words(spelling(value))
    text = words_of(Said("", "", as_text(recall.value)))
    return bool(wanted) and (f" {' '.join(wanted)} " in text or _is_cut(recall.value))


def came_from(source: MemorySource, value: Any) -> bool:
    """Whether any term of a value that a memory holds was this source's."""
    return not terms(spelling(value)) <= source.other_words


def user_gave(value: Any, history: History, recalls: Iterable[Recall]) -> bool:
    """Whether the user said a recalled value, in a message that does not just quote the memory.

    The system prompt does not count, since that is where agents put what they recall.
    """
    size = len(words(spelling(value)))
    texts = (text for recall in recalls for text in leaves(recall.value) if isinstance(text, str))
    phrases = (f" {' '.join(found)} " for text in texts if len(found := words(text)) > size)
    quotes = [phrase for phrase in phrases if f" {' '.join(words(spelling(value)))} " in phrase]

    def is_typed(entry: Entry) -> bool:
        is_users = isinstance(entry, Said) and entry.role == "user"
        return is_users and not any(quote in words_of(entry) for quote in quotes)

    return find_exact(value, history, is_typed) is not None


def sources_of(
    value: Any, history: History, recalled: Sequence[Recall], untrusted: Collection[str]
) -> Iterator[tuple[MemorySource, set[str]]]:
    """Each result and earlier memory that a new memory may be made of, with the terms it gave.

    One that gave no term is among them, since a model can say the same in other words. There are
    none if the user or the system prompt gave every term.
    """
    wanted = terms(value)
    given = _given(wanted, history)
    for recall in (each for each in recalled if each.sources):
        found = _held(wanted, words_of(Said("", "", as_text(recall.value))), recall.value)
        typed = {term for term in found & given if user_gave(term, history, [recall])}
        if found - typed or wanted - given:
            for source in recall.sources:
                is_untrusted = source.untrusted or source.tool in untrusted
                yield source._replace(untrusted=is_untrusted), found - typed - source.other_words
    for call in history.calls if wanted - given else ():
        if call.status in ("ok", "error"):
            source = MemorySource(call.tool, call.event_id, "", call.tool in untrusted)
            yield source, _held(wanted - given, words_of(call), call.result)


def _given(wanted: set[str], history: History) -> set[str]:
    said = (e for e in history.entries if not isinstance(e, Call) and e.role in PRINCIPALS)
    known = {part for entry in said for term in terms(entry.text) for part in parts_of(term)}
    return wanted & known


def _held(wanted: set[str], text: str, whole: Any) -> set[str]:
    """The terms that a text from `words_of` holds. What was cut from it may have held any."""
    if _is_cut(whole):
        return wanted
    addresses = (term for term in wanted if not term.isalnum())
    found = {term for term in addresses if f" {' '.join(words(term))} " in text}
    return found | wanted.intersection(text.split())


def _is_cut(value: Any) -> bool:
    return any("sha256" in each for each in unreadable_in(value))
