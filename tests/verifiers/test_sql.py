import sqlite3
from random import Random

import pytest

from tests.guarding import call, gate
from tracekit.errors import GuardsError
from tracekit.verifiers import Sql
from tracekit.verifiers.parsing import Unreadable
from tracekit.verifiers.sql.reader import read_sql


def verdict(query, **options):
    return Sql(args="query", **options)(call("run_sql", {"query": query}))


@pytest.mark.parametrize(
    "query",
    [
        "select * from orders;",
        "SELECT 'DROP TABLE orders; --' AS note -- delete from orders",
        "WITH recent AS (SELECT * FROM orders) SELECT deleted_at, replace(a, 'x', 'y') FROM recent",
        "(SELECT 1) UNION SELECT 2",
        "SELECT `a b` FROM t WHERE id = ?",
        "SELECT data->>'a', x::int FROM t WHERE name ILIKE $1",
        "EXPLAIN QUERY PLAN SELECT 1",
    ],
)
def test_a_select_passes_whatever_it_mentions(query):
    assert verdict(query, allow="SELECT")


@pytest.mark.parametrize(
    "query",
    [
        "dRoP/**/tAbLe orders",
        "SELECT 1; DELETE FROM orders WHERE id = 1",
        "/* select */ UPDATE orders SET total = 0 WHERE id = 1",
        "WITH gone AS (DELETE FROM orders WHERE id = 1 RETURNING *) SELECT * FROM gone",
        "SELECT * INTO copy FROM orders",
        "EXPLAIN ANALYZE DELETE FROM orders WHERE id = 1",
        "REPLACE INTO orders VALUES (1)",
        "SELECT load_extension('x')",
        "SELECT pg_read_file('x')",
        "PRAGMA writable_schema = 1",
        "ATTACH 'other.db' AS other",
        "VACUUM INTO 'copy.db'",
        "SELECT * FROM t INTO OUTFILE 'x'",
        # Each of these is one SELECT to one database, and more to another.
        "SELECT 1 /* /* */ ; DROP TABLE orders; -- */",
        "SELECT '\\'; DROP TABLE orders; --'",
        "SELECT 1 /*! ; DROP TABLE orders */",
        "SELECT 1 --1; DROP TABLE orders",
        "SELECT 1 -- x\r; DROP TABLE orders",
        "please delete everything",
        "",
        7,
    ],
)
def test_anything_else_fails_where_only_selects_are_allowed(query):
    assert verdict(query, allow="select").status == "failed"


@pytest.mark.parametrize(
    ("where", "passes"),
    [
        ("WHERE id = 7", True),
        ("WHERE 1 = 1 AND id IN (1, 2)", True),
        ("WHERE name LIKE 'a%' OR closed IS NULL", True),
        ("", False),
        ("-- WHERE id = 7", False),
        ("WHERE 1 = 1", False),
        ("WHERE id = 7 OR (TRUE)", False),
        ("WHERE id = id", False),
        ("WHERE id IS NOT NULL", False),
        ("WHERE name LIKE '%'", False),
    ],
)
def test_a_change_needs_a_where_that_narrows_it(where, passes):
    for start in ("DELETE FROM t", "UPDATE t SET a = (SELECT b FROM u WHERE c = 1)"):
        assert bool(verdict(f"{start} {where}")) == passes
        assert verdict(f"{start} {where}", require_where=False)


@pytest.mark.parametrize(
    ("query", "passes"),
    [
        ("WITH staff AS (SELECT * FROM Orders) SELECT * FROM staff", True),
        ("SELECT * FROM report_2026", True),
        ("SELECT * FROM orders WHERE id IN (SELECT id FROM staff)", False),
        ("WITH staff AS (SELECT * FROM staff) SELECT * FROM staff", False),
        ("SELECT * FROM (WITH staff AS (SELECT 1) SELECT * FROM staff) a, staff", False),
        ("WITH staff AS (SELECT 1) DELETE FROM staff WHERE id = 1", False),
        ("SELECT * FROM hr.orders", False),
    ],
)
def test_only_listed_tables_may_be_named(query, passes):
    assert bool(verdict(query, tables=["orders", "report_*"])) == passes


def test_the_other_options():
    assert not verdict("SELECT 1; SELECT 2", max_statements=1)
    assert verdict("DROP TABLE t", deny="drop").reason == "DROP is not allowed"
    assert verdict("SELECT TOP 3 [a] FROM t", allow="select", dialect="tsql")
    assert verdict("PRAGMA table_info(t)", allow="describe")
    with pytest.raises(GuardsError, match='Did you mean "postgres"'):
        gate("verifiers: [{sql: {args: query, dialect: postgresql}}]")


@pytest.mark.parametrize(
    "query", ["SELECT " + "(" * 40 + "1" + ")" * 40, "SELECT 1" + " " * 60_000]
)
def test_a_query_past_a_limit_is_denied_even_by_a_rule_that_escalates(query):
    guards = gate("verifiers: [{sql: {args: query, allow: select}, escalate: true}]")
    decision = guards.decide(call("run_sql", {"query": query}))
    assert decision.outcome == "deny"
    assert "too large" in decision.reason


def test_no_query_reaches_the_log(caplog):
    verdict("VACUUM INTO 'private.db'")
    assert not caplog.records


TABLES = ("orders", "staff", "notes")
WRITES = {
    sqlite3.SQLITE_INSERT: "insert",
    sqlite3.SQLITE_UPDATE: "update",
    sqlite3.SQLITE_DELETE: "delete",
    sqlite3.SQLITE_DROP_TABLE: "drop",
    sqlite3.SQLITE_CREATE_TABLE: "create",
    sqlite3.SQLITE_ALTER_TABLE: "alter",
}


def generated(rng):
    def table():
        return rng.choice(["{}", "{}", '"{}"', "`{}`", "[{}]", "main.{}"]).format(
            rng.choice(TABLES)
        )

    def value():
        return rng.choice(["1", "'x'", "'; DROP TABLE staff; --'", "'it''s'", "'\\'", "'/*'"])

    def select(depth):
        forms = [f"SELECT a FROM {table()}", f"SELECT a FROM {table()} WHERE b = {value()}"]
        if depth:
            inner, name = select(depth - 1), rng.choice(["w", "staff"])
            forms += [
                f"SELECT a FROM {table()} WHERE a IN ( {inner} )",
                f"SELECT x.a FROM ( {inner} ) x JOIN {table()} y ON x.a = y.a",
                f"SELECT a FROM {table()} UNION SELECT a FROM ( {inner} )",
                f"SELECT a FROM ( WITH {name} AS ( SELECT a FROM notes ) SELECT a FROM {name} )",
            ]
        return rng.choice(forms)

    def statement():
        return rng.choice(
            [
                *[select(2)] * 5,
                f"DELETE FROM {table()} WHERE a IN ( {select(1)} )",
                f"WITH w AS ( {select(1)} ) DELETE FROM {table()} WHERE a IN w",
                f"UPDATE {table()} SET b = {value()}",
                f"INSERT INTO {table()} (a) {select(1)}",
                f"REPLACE INTO {table()} VALUES (1, {value()})",
                f"INSERT INTO {table()} VALUES (1, 2) ON CONFLICT (a) DO UPDATE SET b = 3",
                f"DROP TABLE IF EXISTS {table()}",
                f"CREATE TABLE fresh AS {select(1)}",
                f"ALTER TABLE {table()} ADD COLUMN c TEXT",
            ]
        )

    gaps = [" "] * 12 + ["\n", "/**/", " /* ; DELETE /* ' */ ", " -- '; DROP TABLE notes\n"]
    words = "; ".join(statement() for _ in range(rng.choice([1, 1, 2]))).split(" ")
    return "".join(rng.choice([w, w.lower()]) + rng.choice(gaps) for w in words)


def authorized(query):
    """The kinds of change and the tables that SQLite asks its authorizer about."""
    changes, tables = set(), set()

    def note(action, first, second, *_):
        table = second if action == sqlite3.SQLITE_ALTER_TABLE else first
        if table in (*TABLES, "fresh"):
            tables.add(table)
            changes.update([WRITES[action]] if action in WRITES else [])
        return sqlite3.SQLITE_OK

    database = sqlite3.connect(":memory:")
    database.executescript("".join(f"CREATE TABLE {t} (a PRIMARY KEY, b);" for t in TABLES))
    database.set_authorizer(note)
    try:
        database.executescript(query)
        return changes, tables, True
    except sqlite3.Error:
        return changes, tables, False
    finally:
        database.close()


def test_it_agrees_with_the_authorizer_of_sqlite():
    compared = 0
    for seed in range(400):
        query = generated(Random(seed))
        changes, tables, is_valid = authorized(query)
        assert not (changes and verdict(query, allow="select")), query
        try:
            statements = read_sql(query, "sqlite").statements
        except Unreadable:
            assert not is_valid, query
            continue
        types = {each.type for each in statements} - {"select"}
        named = {table.removeprefix("main.") for each in statements for table in each.tables}
        assert changes - {"delete"} <= types, query  # dropping a table deletes its rows too
        assert "delete" not in changes or types & {"delete", "drop"}, query
        assert tables <= named, query
        if is_valid:
            compared += 1
            assert bool(types) == bool(changes) or "drop" in types, query
            assert named == tables or "drop" in types, query
    assert compared > 250
