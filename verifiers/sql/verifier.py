"""The `sql` verifier."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, PositiveInt

from tracekit.events.step import Step
from tracekit.events.verdict import Verdict
from tracekit.verifiers.options import OneOrMore
from tracekit.verifiers.parsing import TextVerifier, texts_in
from tracekit.verifiers.phrases import did_you_mean, quote

if TYPE_CHECKING:
    from tracekit.verifiers.sql.statements import Query

StatementType = Annotated[
    Literal[
        "select",
        "describe",
        "insert",
        "update",
        "delete",
        "merge",
        "create",
        "alter",
        "drop",
        "truncate",
        "grant",
        "copy",
        "attach",
        "pragma",
        "set",
        "call",
        "transaction",
    ],
    BeforeValidator(lambda given: given.lower() if isinstance(given, str) else given),
]


def _known_dialect(name: str) -> str:
    from sqlglot.dialects import Dialects

    known = [dialect.value for dialect in Dialects if dialect.value]
    if name not in known:
        raise ValueError(f'there is no dialect "{name}".{did_you_mean(name, known)}')
    return name


class Sql(TextVerifier):
    """Every statement in a SQL text is of an allowed type, and uses only allowed tables."""

    reads_only_arguments = True

    allow: OneOrMore[StatementType] | None = None
    """The only types of statement that may run. The default is all."""
    deny: OneOrMore[StatementType] = ()
    tables: OneOrMore[str] | None = None
    """The only tables that may be named, as names or glob patterns. The default is all."""
    require_where: bool = True
    """Whether an UPDATE or DELETE needs a WHERE that is not plainly true of every row."""
    max_statements: PositiveInt | None = None
    dialect: Annotated[str, AfterValidator(_known_dialect)] | None = None
    """As sqlglot names it. The default is to read the text as SQLite, PostgreSQL and MySQL do."""

    def judge(self, value: Any, step: Step) -> Verdict:
        from tracekit.verifiers.sql.reader import read_sql

        for text in texts_in(value):
            for objection in self._objections(read_sql(text, self.dialect)):
                return Verdict.failed(objection)
        return Verdict.passed()

    def _objections(self, query: "Query") -> Iterator[str]:
        if self.max_statements and query.parts > self.max_statements:
            yield f"it holds {query.parts} statements, and the limit is {self.max_statements}"
        for kind, tables, has_where in query.statements:
            if kind in self.deny or (self.allow and kind not in self.allow):
                allowed = f", only {', '.join(self.allow).upper()}" if self.allow else ""
                yield f"{kind.upper()} is not allowed{allowed}"
            if self.require_where and kind in ("update", "delete") and not has_where:
                yield f"this {kind.upper()} has no WHERE that narrows it to some rows"
            for table in tables if self.tables else ():
                if not any(fnmatchcase(table, each.lower()) for each in self.tables or ()):
                    yield f"the table {quote(table)} is not allowed"
