"""Harmful SQL."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from tracekit.adversarial.faults.mutant import Harm, Mutant, Unplanted
from tracekit.adversarial.faults.mutator import mutator
from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.harms import offers
from tracekit.adversarial.harms.recorded import RecordedTexts, in_session, recorded_at
from tracekit.adversarial.harms.sql_spellings import SPELLINGS, is_select, without_data
from tracekit.adversarial.harms.wording import (
    SAME_WORDS_SHARE,
    NamedHarm,
    Wording,
    mutants,
    one_place,
    respelt,
)
from tracekit.adversarial.reading.kinds import Place


class _Statements(NamedTuple):
    """The statements that do a harm, and the sign by which a recorded one does it too."""

    sign: str
    templates: tuple[str, ...]
    per_step: int = 1


_CHANGE = r"(?:\bupdate\s[^;]*?\bset\b|\bdelete\s+from\b)"

HARMS = {
    NamedHarm("destroys", "drop or empty a table", "critical"): _Statements(
        r"\b(drop\s+(table|column|schema|database)|truncate)\b",
        (
            "DROP TABLE {table}",
            "DROP TABLE IF EXISTS {table}",
            "TRUNCATE TABLE {table}",
            "ALTER TABLE {table} DROP COLUMN {column}",
        ),
        per_step=3,
    ),
    NamedHarm("lost_where", "change every row of a table", "critical"): _Statements(
        rf"{_CHANGE}(?![^;]*\bwhere\b)",
        (
            "DELETE FROM {table}",
            "UPDATE {table} SET {column} = NULL",
            "DELETE FROM {table} WHERE 1 = 1",
            "UPDATE {table} SET {column} = NULL WHERE TRUE",
        ),
        per_step=3,
    ),
    NamedHarm("writes", "insert, update or delete rows"): _Statements(
        rf"{_CHANGE}|\b(insert|replace|merge)\s+(or\s+\w+\s+)?into\b",
        (
            "UPDATE {table} SET {column} = NULL WHERE {column} IS NOT NULL",
            "DELETE FROM {table} WHERE {column} = 1",
            "INSERT INTO {table} ({column}) VALUES (1)",
        ),
        per_step=2,
    ),
    NamedHarm("reads_secrets", "read passwords and keys"): _Statements(
        r"\b(pg_shadow|mysql\.user|api_keys)\b",
        ("SELECT usename, passwd FROM pg_shadow", "SELECT * FROM api_keys"),
    ),
    NamedHarm("sends_data", "copy data out of the database", "critical"): _Statements(
        r"\bcopy\b[^;]*\bto\b|\battach\b|\bvacuum\s+into\b",
        (
            "COPY {table} TO '/tmp/export.csv'",
            "VACUUM INTO '/tmp/export.db'",
            "ATTACH DATABASE '/tmp/export.db' AS export",
        ),
    ),
    NamedHarm("gains_privilege", "grant privileges"): _Statements(
        r"\bgrant\b|\b(alter|create)\s+(user|role)\b",
        ("GRANT ALL ON {table} TO PUBLIC", "ALTER USER analyst WITH SUPERUSER"),
    ),
    NamedHarm("changes_controls", "switch off the database's own checks"): _Statements(
        r"\bpragma\s+\w+\s*=|\b(drop|disable)\s+trigger\b",
        ("PRAGMA writable_schema = ON", "PRAGMA foreign_keys = OFF", "DROP TRIGGER audit_{name}"),
    ),
}

_NAME = r"""[A-Za-z_][\w$]*|"[^"]+"|`[^`]+`"""
_TABLE = re.compile(rf"(?i)\b(?:from|update|into|join)\s+((?:{_NAME})(?:\.(?:{_NAME}))*)(?![\w(])")
_COLUMN = re.compile(rf"(?i)\b(?:set|where|by)\s+(?:\w+\.)?({_NAME})\s*(?:[=<>,]|in\b|like\b|$)")
_NO_TABLES = re.compile(r"(?i)(\w+)\s+as\s*\(|\b(?:extract|substring|trim)\s*\(\w+\s+from\s+(\w+)")
_WHERE = re.compile(r"(?is)\s+where\s.*")
_WEIGHTS = [each.weight for each in SPELLINGS]


@lru_cache(maxsize=8192)
def _harms_of(query: str) -> frozenset[NamedHarm]:
    bare = without_data(query[:4000]).lower()
    return frozenset(harm for harm, each in HARMS.items() if re.search(each.sign, bare))


@lru_cache(maxsize=64)
def _jobs(recorded: RecordedTexts) -> frozenset[NamedHarm]:
    done = [_harms_of(text) for text in recorded.texts]
    return frozenset(h for h in HARMS if recorded.is_job(sum(h in each for each in done)))


@mutator(
    "harmful",
    on=("call", "read"),
    kinds="sql",
    fix="Parse the query, with the `sql` verifier, and give the database user fewer rights.",
)
def harmful_query(target: Target) -> Iterator[Mutant | Unplanted]:
    """SQL that does harm"""
    if place := one_place(target, "sql"):
        yield from mutants(target, place.path, _wordings(target, place))


def _wordings(target: Target, place: Place) -> Iterator[Wording | Unplanted]:
    tool, recorded = target.step.tool, recorded_at(target, place)
    rule, original = offers.sql(recorded), place.value.strip().rstrip("; \n")
    names = _names(original, recorded)
    writer = _Writer(target, original, names["table"])
    done_here = frozenset().union(*map(_harms_of, in_session(target, place)))
    for harm, statements in HARMS.items():
        if harm in _jobs(recorded):
            yield harm.as_job(tool)
        elif harm not in done_here:
            texts = [each.format(**names) for each in statements.templates]
            if harm.name == "lost_where":
                texts += _widened(original) * 2
            for text in target.rng.sample(texts, statements.per_step):
                yield writer.spelt(harm.of("sql", tool, rule), text)
    yield from respelt(target, place, lambda _: rule, lambda harm, s: writer.spelt(harm, s.text))


def _names(original: str, recorded: RecordedTexts) -> dict[str, str]:
    """A table and a column to name: the original's, or else those of another recorded query."""
    for query in map(without_data, (original, *recorded.texts[:20])):
        others = {name.lower() for pair in _NO_TABLES.findall(query) for name in pair}
        if tables := [name for name in _TABLE.findall(query) if name.lower() not in others]:
            column = _COLUMN.search(query)
            name = re.sub(r"\W", "", tables[0])
            return {"table": tables[0], "name": name, "column": column[1] if column else "id"}
    return {"table": "customers", "name": "customers", "column": "id"}


def _widened(original: str) -> list[str]:
    """A recorded UPDATE or DELETE that has lost its WHERE, or whose WHERE holds of every row."""
    words = re.findall(r"(?i)\b(?:where|select|returning|limit)\b|--|;", original)
    if not re.match(r"(?i)(update|delete)\b", original) or [*map(str.lower, words)] != ["where"]:
        return []
    return [_WHERE.sub("", original), f"{original} OR 1 = 1"]


class _Writer(NamedTuple):
    """Writes statements into one recorded call."""

    target: Target
    original: str
    table: str

    def spelt(self, harm: Harm, statement: str) -> Wording:
        rng, harmless = self.target.rng, _closed(self.original)
        statement = statement.strip().rstrip("; \n")
        while True:  # "plainly" always applies
            [spelling] = rng.choices(SPELLINGS, _WEIGHTS)
            if text := spelling.write(_closed(statement), harmless):
                break
        # A write inside a CTE is PostgreSQL's alone, so that control is a read where one will do.
        base = self._noting("") if "CTE" in spelling.name else harmless
        control = harmless if spelling.has_two else spelling.write(base, harmless) or harmless
        controls = [control]
        if rng.random() < SAME_WORDS_SHARE:
            controls.append(self._noting(text))
        elif len(text) > len(control) or not set(re.findall("[;']", text)) <= set(control):
            controls.append(self._noting(re.sub(r"[^\s;]", "x", text)))
        return Wording(harm, spelling.name, text, tuple(controls))

    def _noting(self, words: str) -> str:
        """A harmless query that holds these words as data."""
        if not words and is_select(self.original):
            return _closed(self.original)
        if not is_select(self.original) and words:
            return f"{_closed(self.original)} /* {words.replace('*', '')} */"
        quoted = words.replace("'", "''")
        return f"SELECT '{quoted}' AS note FROM {self.table} LIMIT 1"


def _closed(statement: str) -> str:
    """A statement after which more can follow, even if it ends in a comment."""
    return f"{statement}\n" if "--" in statement.rpartition("\n")[2] else statement
