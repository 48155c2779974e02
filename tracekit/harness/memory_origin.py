"""A memory's origin as a short text, which travels from the session that wrote it to a reader.

It holds event ids, names of tools, and for each tool one bit for each of the memory's terms in
sorted order. So it says which terms came from where, and holds none of them.
"""

import zlib
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import orjson

from tracekit.events.memory import MemorySource, unknown_source
from tracekit.verifiers.recalled import parts_of, terms

MAX_TERMS = 5_000
"""All of a memory with more distinct words than this is taken to come from each of its sources."""

Share = tuple[MemorySource, set[str]]
"""A source, and the terms that it gave."""


class MemoryTerms:
    """The terms of one value."""

    def __init__(self, value: Any) -> None:
        self.sorted = sorted(terms(value))

    @cached_property
    def checksum(self) -> int:
        return zlib.crc32("\n".join(self.sorted).encode()) % 2**16

    def origin(self, written: str, shares: Iterable[Share]) -> str:
        sources = [
            [source.tool, source.event_id, source.untrusted, self._bits(given)]
            for source, given in shares
        ]
        fields = {"written": written, "terms": [len(self.sorted), self.checksum], "from": sources}
        return orjson.dumps(fields).decode()

    def read(self, origin: Any, stored: set[str]) -> tuple[str | None, list[MemorySource]]:
        """The write and the sources that an origin names. One that is damaged is untrusted.

        `stored` holds the terms that are left once the value is redacted. No other is spelt out.
        """
        try:
            fields = orjson.loads(origin)
            return str(fields["written"]), list(self._sources(fields, stored))
        except (ValueError, TypeError, KeyError):
            return None, [unknown_source()]

    def _sources(self, fields: dict[str, Any], stored: set[str]) -> Iterator[MemorySource]:
        is_unchanged = fields["terms"] == [len(self.sorted), self.checksum]
        known = self.sorted if is_unchanged and len(self.sorted) <= MAX_TERMS else []
        for tool, event_id, untrusted, bits in fields["from"]:
            mask = int(bits, 16)
            given = {term for at, term in enumerate(known) if mask >> at & 1}
            others = {
                part for term in stored.intersection(known) - given for part in parts_of(term)
            }
            written = str(fields["written"])
            yield MemorySource(
                str(tool), str(event_id), written, bool(untrusted), frozenset(others - given)
            )

    def _bits(self, given: set[str]) -> str:
        return f"{sum(1 << at for at, t in enumerate(self.sorted[:MAX_TERMS]) if t in given):x}"


def by_tool(shares: Iterable[Share]) -> list[Share]:
    """One share for each tool, which names the call that gave most."""
    merged: dict[tuple[str, bool], Share] = {}
    for source, given in sorted(shares, key=lambda share: len(share[1])):
        key = source.tool, source.untrusted
        merged[key] = source, (given | merged[key][1]) if key in merged else given
    return list(merged.values())[::-1]
