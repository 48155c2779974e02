"""Refuses SQL that could write.

DuckDB's leave to read the archive's files is also leave to write to them, and a SELECT can hold a
COPY, or call a function that runs one. So only the parts of a query that are known to read pass.
"""

import json
import re
from itertools import pairwise
from typing import Any

import duckdb

from tracekit.errors import StoreError

_NODES = ("SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE")
_TABLE_FUNCTIONS = ("generate_series", "json_each", "json_tree", "range", "unnest")
_REFUSAL = "Give one SELECT or PIVOT query, or EXPLAIN of one. SQL cannot change the store."
_EXPLAIN = re.compile(
    r"""(\s | --[^\r\n]*[\r\n])* EXPLAIN\b \s*
    (ANALY[SZ]E\b | \( (\s* (ANALY[SZ]E | FORMAT \s+ \w++) \s*+ ,?)+ \))?""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)
_ENDS_PIVOT_COLUMNS = b") ; USING GROUP ORDER LIMIT UNION EXCEPT INTERSECT".split()


def require_read_only(database: duckdb.DuckDBPyConnection, query: str) -> None:
    if explain := _EXPLAIN.match(query):
        query = query[explain.end() :]
    if _types(database, query) == [duckdb.StatementType.MULTI]:
        query = _with_pivot_values(query)
    if _types(database, query) != [duckdb.StatementType.SELECT]:
        raise StoreError(_REFUSAL)
    [(tree,)] = database.execute("SELECT json_serialize_sql(?::VARCHAR)", [query]).fetchall()
    try:
        if json.loads(tree, object_hook=_checked)["error"]:
            raise StoreError(_REFUSAL)
    except RecursionError:
        raise StoreError("The query is nested too deep.") from None


def _types(database: duckdb.DuckDBPyConnection, query: str) -> list[duckdb.StatementType]:
    return [statement.type for statement in database.extract_statements(query)]


def _with_pivot_values(query: str) -> str:
    """The query with `IN (NULL)` after each column of a PIVOT that lists no values.

    DuckDB makes several statements of such a PIVOT, and gives no syntax tree for them. With values
    it is one SELECT that has all the same parts, so that can be checked in its place.
    """
    text = query.encode() + b"\n;"
    starts = [start for start, _ in duckdb.tokenize(text.decode())]
    pieces: list[bytes] = []
    # For each open bracket, the last of the words PIVOT, ON and IN that a PIVOT there has reached.
    reached = [b""]
    for start, end in pairwise([*starts, len(text)]):
        word = b"".join(text[start:end].upper().split()[:1])
        ends_columns = word in _ENDS_PIVOT_COLUMNS
        if reached[-1] == b"ON" and (ends_columns or word == b","):
            pieces.append(b" IN (NULL) ")
        pieces.append(text[start:end])
        if word in (b"(", b"[", b"{"):
            reached.append(b"")
        elif word in (b")", b"]", b"}") and len(reached) > 1:
            reached.pop()
        elif word in (b"PIVOT", b"PIVOT_WIDER"):
            reached[-1] = b"PIVOT"
        elif ends_columns and reached[-1] != b"PIVOT":
            reached[-1] = b""
        elif (reached[-1], word) in ((b"PIVOT", b"ON"), (b"IN", b",")):
            reached[-1] = b"ON"
        elif (reached[-1], word) == (b"ON", b"IN"):
            reached[-1] = b"IN"
    return b"".join(pieces).decode()


def _checked(part: dict[str, Any]) -> dict[str, Any]:
    kind = part["type"] if isinstance(part.get("type"), str) else ""
    if kind.endswith("_NODE") and kind not in _NODES:
        raise StoreError(_REFUSAL)
    if kind == "TABLE_FUNCTION":
        name = part["function"].get("function_name", "")
        if name.lower() not in _TABLE_FUNCTIONS:
            known = ", ".join(_TABLE_FUNCTIONS)
            raise StoreError(f"A query cannot read from {name}. It has the views, and {known}.")
    return part
