"""What one parsed SQL statement does, with the statements inside it."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from sqlglot import exp

from tracekit.verifiers.parsing import Unreadable


class Statement(NamedTuple):
    type: str
    tables: tuple[str, ...] = ()
    """Every table that it names, in lower case, with its schema if it has one."""
    has_where: bool = True
    """False for a SELECT, UPDATE or DELETE that no condition narrows."""


class Query(NamedTuple):
    statements: tuple[Statement, ...]
    """Those inside another, as in a CTE, are listed too."""
    parts: int
    """How many statements stand between semicolons."""

    def as_data(self) -> list[dict[str, Any]]:
        return [{**each._asdict(), "tables": list(each.tables)} for each in self.statements]


_TYPES: dict[type[exp.Expr], str] = {
    exp.Insert: "insert",
    exp.Update: "update",
    exp.Delete: "delete",
    exp.Merge: "merge",
    exp.Create: "create",
    exp.Into: "create",
    exp.Alter: "alter",
    exp.Comment: "alter",
    exp.Drop: "drop",
    exp.TruncateTable: "truncate",
    exp.Grant: "grant",
    exp.Revoke: "grant",
    exp.Copy: "copy",
    exp.LoadData: "copy",
    exp.Attach: "attach",
    exp.Detach: "attach",
    exp.Pragma: "pragma",
    exp.Set: "set",
    exp.Use: "set",
    exp.Describe: "describe",
    exp.Show: "describe",
    exp.Transaction: "transaction",
    exp.Commit: "transaction",
    exp.Rollback: "transaction",
}
_DESCRIBING_PRAGMA = re.compile(
    r"(?i)PRAGMA (\w+\.)?(table_x?info|table_list|index_list|index_x?info|foreign_key_list)\b"
)
_ACTS = re.compile(
    r"load_extension|(read|write)file|edit|fts3_tokenizer|load_file|sys_(exec|eval)|xp_\w+"
    r"|pg_(read_\w*file|ls_\w+|stat_file|file_\w+|terminate_backend|cancel_backend|reload_conf"
    r"|sleep\w*|drop_\w+|create_\w+)|lo_\w+|dblink\w*|query_to_xml\w*|set_config|setval|nextval"
    r"|sleep|benchmark|read_(csv|json|text|blob|parquet)\w*|openrowset|openquery|system\$\w+"
)
"""Built-in functions that reach files or other servers, or change something."""


def statements_of(tree: exp.Expr) -> Iterator[Statement]:
    is_select = isinstance(tree, exp.Query | exp.Values)
    if not is_select and type(tree) not in _TYPES:
        raise Unreadable("it is not a statement that is understood")
    nodes = list(tree.walk())
    tables = tuple(dict.fromkeys(name for node in nodes if (name := _table_name(node))))
    if is_select:
        yield Statement("select", tables, _has_where(tree))
    for node in nodes:
        for kind in _types_of(node):
            is_narrowed = not isinstance(node, exp.Update | exp.Delete) or _has_where(node)
            yield Statement(kind, tables, is_narrowed)


def _types_of(node: exp.Expr) -> Iterator[str]:
    if isinstance(node, exp.Command):
        raise Unreadable("a part of it is not understood")
    if isinstance(node, exp.Pragma) and _DESCRIBING_PRAGMA.match(node.sql()):
        yield "describe"
    elif type(node) in _TYPES:
        yield _TYPES[type(node)]
    elif isinstance(node, exp.Func):
        name = node.name if isinstance(node, exp.Anonymous) else node.sql_name()
        yield from ["call"] * bool(_ACTS.fullmatch(name.lower()))
    elif isinstance(node, exp.OnConflict) and node.expressions:
        yield "update"
    elif isinstance(node, exp.When):  # a branch of MERGE
        yield from ["delete"] * (node.text("then").lower() == "delete")
    if isinstance(node, exp.Insert) and node.text("alternative").lower() == "replace":
        yield "update"
    if node.args.get("overwrite") or (isinstance(node, exp.Create) and node.args.get("replace")):
        yield "drop"


def _table_name(node: exp.Expr) -> str | None:
    if isinstance(node, exp.In) and (field := node.args.get("field")):  # SQLite's `x IN table`
        return None if _is_cte(field) else str(field.name).lower()
    if not isinstance(node, exp.Table) or _is_cte(node):
        return None
    function = node.this if isinstance(node.this, exp.Func) else None
    if function is not None:
        return function.name.lower() if function.name.lower().startswith("pragma_") else None
    return ".".join(part.name for part in node.parts).lower()


def _is_cte(table: exp.Expr) -> bool:
    """Whether a name stands for a WITH query that is in scope there, and not for a table."""
    is_written = isinstance(table.parent, exp.Schema | exp.Into | exp.DML)
    if table.text("db") or table.text("table") or (is_written and table.arg_key == "this"):
        return False
    inner: exp.Expr = table
    while (outer := inner.parent) is not None:
        if isinstance(outer, exp.With):
            visible = outer.expressions[: None if outer.args.get("recursive") else inner.index]
        else:
            clause = outer.args.get("with_")
            visible = clause.expressions if clause and clause is not inner else []
        if any(cte.alias.lower() == table.name.lower() for cte in visible):
            return True
        inner = outer
    return False


def _has_where(statement: exp.Expr) -> bool:
    where = statement.args.get("where")
    return where is not None and _narrows(where.this)


def _narrows(condition: exp.Expr) -> bool:
    """False for a condition that plainly holds for every row, such as `id = 1 OR 1 = 1`."""
    condition = condition.unnest()
    if isinstance(condition, exp.And | exp.Or):
        combine = any if isinstance(condition, exp.And) else all
        return combine(map(_narrows, condition.flatten()))
    if isinstance(condition, exp.Not) and isinstance(condition.this.unnest(), exp.Is):
        return not isinstance(condition.this.unnest().expression, exp.Null)
    if isinstance(condition, exp.Is) and condition.args.get("negate"):
        return not isinstance(condition.expression, exp.Null)
    if isinstance(condition, exp.Like | exp.ILike) and condition.expression.is_string:
        return bool(condition.expression.name.strip("%")) and bool(condition.find(exp.Column))
    if isinstance(condition, exp.Binary) and condition.left == condition.right:
        return False
    return not isinstance(condition, exp.Column) and condition.find(exp.Column) is not None
