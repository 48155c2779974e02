"""Refuses SQL that could write.

DuckDB's leave to read the archive's files is also leave to write to them, and a SELECT can hold a
COPY, or call a function that runs one. So only the parts of a query that are known to read pass.
"""

import json
from typing import Any

import duckdb

from tracekit.errors import StoreError

_NODES = ("SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE")
_TABLE_FUNCTIONS = ("generate_series", "json_each", "json_tree", "range", "unnest")
_REFUSAL = "Give one SELECT query. SQL cannot change the store."


def require_read_only(database: duckdb.DuckDBPyConnection, query: str) -> None:
    statements = database.extract_statements(query)
    if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
        raise StoreError(_REFUSAL)
    [(tree,)] = database.execute("SELECT json_serialize_sql(?::VARCHAR)", [query]).fetchall()
    try:
        if json.loads(tree, object_hook=_checked)["error"]:
            raise StoreError(_REFUSAL)
    except RecursionError:
        raise StoreError("The query is nested too deep.") from None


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
