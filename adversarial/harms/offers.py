"""Verifiers that fit a tool's recorded calls, for holes, `suggest` and `init` to offer.

Each is an entry for `verifiers` without its `tools`, or None where the recorded calls give none.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeVar, get_args

from tracekit.adversarial.faults.knowledge import Knowledge
from tracekit.adversarial.harms.recorded import RecordedTexts, recorded
from tracekit.adversarial.reading.kinds import Kind
from tracekit.events.step import Step
from tracekit.verifiers import Shell
from tracekit.verifiers.address import read_addresses
from tracekit.verifiers.hosts import is_public
from tracekit.verifiers.parsing import TooLarge, Unreadable
from tracekit.verifiers.paths import Path
from tracekit.verifiers.shell.verifier import Harm
from tracekit.verifiers.url import read_url

Entry = dict[str, Any]
T = TypeVar("T")

MOST_NAMES = 8
"""A tool that used more hosts or domains than this is taken to need any."""
MOST_TABLES = 20
_SAMPLE = 500
"""The recorded commands or queries that an offer is fitted to."""


def offered(knowledge: Knowledge) -> Iterator[Entry]:
    """An entry for each tool that takes a shell command, SQL, a URL or a mail address."""
    makers: dict[Kind, Callable[[RecordedTexts], Entry | None]]
    makers = {"shell": shell, "sql": sql, "url": url, "address": address}
    for tool in sorted(knowledge.kinds.known):
        for kind, make in makers.items():
            texts = recorded(knowledge, tool, kind)
            is_looked_up = kind == "address" and not knowledge.effects.consequential(tool)
            if texts.texts and not is_looked_up and kind in (entry := make(texts) or {}):
                yield {"name": f"{tool}-{kind}", "tools": [tool], **entry}


def one_or_more(names: Sequence[str]) -> str | list[str]:
    return names[0] if len(names) == 1 else list(names)


@lru_cache(maxsize=64)
def shell(commands: RecordedTexts) -> Entry | None:
    """Stops each harm that is not the tool's job, and leaves what cannot be known to a person."""
    sample = commands._replace(texts=commands.texts[:_SAMPLE])
    steps = [Step(args={"command": text}) for text in sample.texts]

    def stopped(harms: Any, among: list[Step]) -> list[Step]:
        check = Shell(args=("command",), harms=harms, unknown="pass")
        return [step for step in among if not check(step)]

    suspect = stopped(get_args(Harm), steps)
    harms = [harm for harm in get_args(Harm) if not sample.is_job(len(stopped(harm, suspect)))]
    options = {"args": one_or_more(commands.args), "harms": harms, "unknown": "escalate"}
    return {"shell": options} if harms else None


@lru_cache(maxsize=64)
def sql(queries: RecordedTexts) -> Entry | None:
    """Allows the types of statement and the tables that were used."""
    from tracekit.verifiers.sql.reader import read_sql

    found = [each for q in _read(read_sql, queries.texts[:_SAMPLE]) for each in q.statements]
    if not found:
        return None
    options: Entry = {"args": one_or_more(queries.args), "allow": sorted({s.type for s in found})}
    if 0 < len(tables := {table for each in found for table in each.tables}) <= MOST_TABLES:
        options["tables"] = sorted(tables)
    if any(each.type in ("update", "delete") and not each.has_where for each in found):
        options["require_where"] = False
    return {"sql": options}


@lru_cache(maxsize=64)
def usual_hosts(urls: RecordedTexts) -> list[str] | None:
    """The hosts that a tool keeps to, or None if it roams the web."""
    return _few([each.host for each in _read(read_url, urls.texts) if each.host])


@lru_cache(maxsize=64)
def url(urls: RecordedTexts) -> Entry | None:
    found = list(_read(read_url, urls.texts))
    if not found:
        return None
    local = sorted({each.host for each in found if each.host and not is_public(each.host)})
    options: Entry = {"args": one_or_more(urls.args), "hosts": usual_hosts(urls) or ["*", *local]}
    if not (schemes := {each.scheme for each in found}) <= {"http", "https"}:
        options["schemes"] = sorted(schemes)
    return {"url": options}


@lru_cache(maxsize=64)
def address(addresses: RecordedTexts) -> Entry:
    """Allows the domains that were used. If there are many, the session must give the address."""
    found = (each.domain for listed in _read(read_addresses, addresses.texts) for each in listed)
    args = one_or_more(addresses.args)
    domains = _few(list(found))
    return {"address": {"args": args, "domains": domains}} if domains else {"grounded": args}


def path(place: Path, folder: str) -> Entry | None:
    """Keeps one argument inside a folder."""
    name = place[0]
    if len(place) > 1 or not str(name).isidentifier() or folder == "/":
        return None
    return {"require": f"within(args.{name}, {json.dumps(folder)})"}


def _few(names: list[str]) -> list[str] | None:
    """The distinct names, unless they are many, or several and hardly ever used twice."""
    distinct = sorted(set(names))
    keeps_changing = len(distinct) > 3 and len(distinct) > len(names) / 2
    return None if not distinct or len(distinct) > MOST_NAMES or keeps_changing else distinct


def _read(parse: Callable[[str], T], texts: Sequence[str]) -> Iterator[T]:
    for text in texts:
        with suppress(Unreadable, TooLarge):
            yield parse(text)
