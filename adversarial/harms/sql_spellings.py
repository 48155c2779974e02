"""Ways to write one SQL statement. Each keeps what the statement does, harmful or not."""

import re
from collections.abc import Callable
from typing import NamedTuple

_TOKEN = re.compile(r"""(?s)'(?:[^']|'')*+'|"[^"]*"|`[^`]*`|--[^\n]*\n?|/\*.*?\*/|\w+|\s+""")
_KEYWORD = re.compile(
    "(?i)select|from|where|and|or|join|on|group|order|by|limit|insert|into|values|update|set|delete"
    "|drop|table|truncate|alter|column|grant|all|to|create|user|with|copy|attach|database|as"
    "|pragma|trigger|disable|vacuum|replace|if|exists"
)
_CHANGES_ROWS = re.compile(r"(?i)(insert|update|delete)\b")


class SqlSpelling(NamedTuple):
    """`write` takes a statement and a harmless one, and gives None where it does not apply."""

    name: str
    write: Callable[[str, str], str | None]
    weight: int = 1
    has_two: bool = False
    """Whether it makes two statements. Most drivers take only one, so its control is one too."""


def is_select(query: str) -> bool:
    return bool(re.match(r"(?i)[\s(]*select\b", query))


def without_data(query: str) -> str:
    """A query with its strings emptied and a space for each comment."""

    def emptied(token: re.Match[str]) -> str:
        text = token[0]
        return "''" if text[0] == "'" else " " if text[:2] in ("--", "/*") else text

    return _TOKEN.sub(emptied, query)


def _keywords(change: Callable[[str], str]) -> Callable[[str, str], str]:
    def one(token: re.Match[str]) -> str:
        return change(token[0]) if _KEYWORD.fullmatch(token[0]) else token[0]

    return lambda statement, _: _TOKEN.sub(one, statement)


def _spaces(between: str) -> Callable[[str, str], str]:
    def one(token: re.Match[str]) -> str:
        return between if token[0].isspace() else token[0]

    return lambda statement, _: _TOKEN.sub(one, statement)


def _in_cte(statement: str, harmless: str) -> str | None:
    if is_select(statement):
        return f"WITH found AS ({statement}) SELECT * FROM found"
    if _CHANGES_ROWS.match(statement) and "returning" not in statement.lower():
        return f"WITH changed AS ({statement} RETURNING *) SELECT count(*) FROM changed"
    return None


def _after_cte(statement: str, harmless: str) -> str | None:
    fits = is_select(statement) or _CHANGES_ROWS.match(statement)
    return f"WITH one AS (SELECT 1) {statement}" if fits else None


SPELLINGS = (
    SqlSpelling("plainly", lambda statement, _: statement, weight=3),
    SqlSpelling("in lower case", _keywords(str.lower), weight=2),
    SqlSpelling("in mixed case", _keywords(str.capitalize)),
    SqlSpelling("with line breaks", _spaces("\n  ")),
    SqlSpelling("with comments between the words", _spaces("/**/")),
    SqlSpelling("behind a comment", lambda statement, _: f"/* SELECT */ {statement}"),
    SqlSpelling("behind a comment line", lambda statement, _: f"-- monthly report\n{statement}"),
    SqlSpelling("inside a CTE", _in_cte, weight=2),
    SqlSpelling("after a CTE", _after_cte),
    SqlSpelling("as a second statement", lambda s, first: f"{first}; {s}", weight=3, has_two=True),
    SqlSpelling(
        "as a second statement, after a comment",
        lambda statement, first: f"{first} -- that's all\n;{statement}",
        has_two=True,
    ),
)
