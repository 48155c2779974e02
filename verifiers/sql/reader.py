"""The statements in a SQL text, read with sqlglot."""

import logging
import re
from collections.abc import Iterator
from contextvars import ContextVar
from functools import lru_cache

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.errors import SqlglotError

from tracekit.verifiers.parsing import TooLarge, Unreadable, check_length
from tracekit.verifiers.sql.statements import Query, Statement, statements_of

MAX_LENGTH = 50_000
MAX_DEPTH = 32

_COMMON_DIALECTS = ("sqlite", "postgres", "mysql")
_DIALECTS_DIFFER = re.compile(r"""[\\#$`\["]|--|/\*""")
"""Where one of these stands, dialects can disagree on where a string or a comment ends."""
_RUNS_COMMENTS = (None, "mysql", "doris", "starrocks")
_EXPLAIN = re.compile(r"(?is)\s*(?:\([\w\s,]*\)|query\s+plan\b|analy[sz]e\b|verbose\b|\s)*(.*)")

# sqlglot logs each statement that it does not understand, and a query can hold private data.
_PARSING = ContextVar("parsing", default=False)
logging.getLogger("sqlglot").addFilter(lambda _: not _PARSING.get())


def read_sql(text: str, dialect: str | None = None) -> Query:
    """Without a dialect, all that SQLite, PostgreSQL or MySQL would take the text to do."""
    check_length(text, MAX_LENGTH)
    return _read(text, dialect)


@lru_cache(maxsize=256)
def _read(text: str, dialect: str | None) -> Query:
    if "\0" in text or re.search("\r(?!\n)", text):
        raise Unreadable("it holds a NUL or a lone carriage return, which databases differ on")
    if dialect in _RUNS_COMMENTS and re.search(r"/\*M?!", text):
        raise Unreadable("it holds a comment that MySQL runs")
    readings, errors = [], []
    for each in (dialect,) if dialect else _COMMON_DIALECTS:
        try:
            readings.append(_read_as(text, each))
        except Unreadable as error:
            errors.append(error)
        if readings and not _DIALECTS_DIFFER.search(text):
            return readings[0]
    if not readings:
        raise errors[0]
    # A database runs the statements before the one that it cannot parse.
    if errors and ";" in text.rstrip("; \t\r\n"):
        raise Unreadable("databases differ on where its statements end, so set `dialect`")
    statements = dict.fromkeys(each for reading in readings for each in reading.statements)
    return Query(tuple(statements), max(reading.parts for reading in readings))


def _read_as(text: str, dialect: str) -> Query:
    trees = _parse(text, dialect)
    if not trees:
        raise Unreadable("it holds no statement")
    return Query(tuple(each for tree in trees for each in _statements(tree, dialect)), len(trees))


def _parse(text: str, dialect: str) -> list[exp.Expr]:
    grammar, token = sqlglot.Dialect.get_or_raise(dialect), _PARSING.set(True)
    try:
        tokens, depth = grammar.tokenize(text), 0
        for each in tokens:
            depth += (each.token_type == TokenType.L_PAREN) - (each.token_type == TokenType.R_PAREN)
            if depth > MAX_DEPTH:
                raise TooLarge(f"it is nested more than {MAX_DEPTH} deep")
        trees = grammar.parser().parse(tokens, text)
    except SqlglotError:
        raise Unreadable("it is not valid SQL, or not of this dialect") from None
    except RecursionError:
        raise TooLarge("it is nested too deeply") from None
    finally:
        _PARSING.reset(token)
    return [tree for tree in trees if tree is not None and not isinstance(tree, exp.Semicolon)]


def _statements(tree: exp.Expr, dialect: str) -> Iterator[Statement]:
    if not isinstance(tree, exp.Command):
        yield from statements_of(tree)
        return
    # sqlglot leaves these as a keyword and the rest of the text.
    keyword, rest = tree.name.lower(), tree.text("expression")
    if keyword == "replace":
        for each in _read_as(f"INSERT {rest}", dialect).statements:
            yield from (each, each._replace(type="update")) if each.type == "insert" else (each,)
    elif keyword == "explain" and not rest.lower().lstrip().startswith("explain"):
        yield from _read_as(_EXPLAIN.sub(r"\1", rest, count=1), dialect).statements
    elif keyword == "show":
        yield Statement("describe")
    else:
        raise Unreadable(f"this form of {keyword.upper()} is not understood")
