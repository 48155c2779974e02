"""The effect of one call, where its arguments hold a shell command or SQL."""

from collections.abc import Mapping
from typing import Any

from tracekit.verifiers.parsing import TooLarge, Unreadable
from tracekit.verifiers.paths import values_at

_GRAVEST_FIRST = ("irreversible", "write", "read")
_SQL_READS = frozenset(("select", "describe"))
_SQL_WRITES = _SQL_READS | {"insert", "update", "create", "set", "transaction"}
_USUAL_NAMES = {"command": "shell", "cmd": "shell", "sql": "sql", "query": "sql"}


def effect_of_shell(command: Any) -> str:
    """`read` if every command in it is known only to read, and `irreversible` otherwise."""
    from tracekit.verifiers.shell.reader import read_shell
    from tracekit.verifiers.shell.reading_only import only_reads

    try:
        return "read" if only_reads(read_shell(command)) else "irreversible"
    except TooLarge:
        return "irreversible"


def effect_of_sql(query: Any) -> str | None:
    """None if it is not SQL that can be read."""
    from tracekit.verifiers.sql.reader import read_sql

    try:
        statements = read_sql(query).statements if isinstance(query, str) else ()
    except (Unreadable, TooLarge):
        return None
    types = {each.type for each in statements}
    if not types:
        return None
    return "read" if types <= _SQL_READS else "write" if types <= _SQL_WRITES else "irreversible"


def effect_of_call(args: Mapping[str, Any], kinds: Mapping[str, str], usual: str) -> str:
    """The gravest effect of the commands and queries in a call, or else its tool's `usual` one.

    `kinds` are those that the guards declare. Other arguments go by their names.
    """
    effects = []
    for path, kind in {**_USUAL_NAMES, **kinds}.items():
        for value in values_at(args, path) if kind in ("shell", "sql") else ():
            effect = effect_of_shell(value) if kind == "shell" else effect_of_sql(value)
            # A `query` that is not SQL may be a search, unless the guards say that it is SQL.
            effects.append(effect or ("irreversible" if path in kinds else usual))
    return min(effects, key=_GRAVEST_FIRST.index, default=usual)
