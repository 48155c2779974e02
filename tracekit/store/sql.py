"""Runs a query in a DuckDB of its own, in memory, over the archive and the journal."""

import glob
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import duckdb

from tracekit.errors import StoreError, TracekitError
from tracekit.events.encoding import clean_text
from tracekit.events.trace import Trace
from tracekit.store.archive import parquet, raise_if_outage
from tracekit.store.archive.reader import UNREADABLE, is_intact
from tracekit.store.chain import Segment, owner_key
from tracekit.store.changes import batches
from tracekit.store.ledger.catalog import File
from tracekit.store.read_only import require_read_only
from tracekit.store.reading import report_ledger, session_ids, unsealed
from tracekit.store.storage import Storage

Parameters = Sequence[Any] | Mapping[str, Any]

_NO_SIGN_OF_DAMAGE = (
    duckdb.BinderException,
    duckdb.CatalogException,
    duckdb.ConversionException,
    duckdb.ParserException,
    duckdb.PermissionException,
)


class _Snapshot(NamedTuple):
    journal: list[Segment]
    owned: set[str]
    files: list[File]


def run(store: Storage, query: str, parameters: Parameters = ()) -> Any:
    left_out: set[File] = set()
    while True:
        snapshot = _snapshot(store)
        readable = [file for file in snapshot.files if file not in left_out]
        if suspects := _resized(store, readable):
            left_out |= _judge(store, suspects)
            readable = [file for file in readable if file not in left_out]
            if _files(store) != snapshot.files:
                continue
        try:
            sealed = store.archive.scan([file.path for file in readable]) if readable else None
            return _execute(query, parameters, snapshot, sealed)
        except (duckdb.Error, *UNREADABLE) as error:
            raise_if_outage(error)
            # A merge may have replaced a file under the query, or a file is damaged.
            if set(snapshot.files) <= set(_files(store)):
                blamed = isinstance(error, _NO_SIGN_OF_DAMAGE)
                changed = [] if blamed else [f for f in readable if not is_intact(store.archive, f)]
                if not (damaged := _judge(store, changed)) and _files(store) == snapshot.files:
                    raise _query_error(error) from None
                left_out |= damaged


def matching_ids(store: Storage, condition: str, values: list[Any]) -> Iterator[str]:
    """The sessions whose row of `sessions` meets a condition, in the order of `session_ids`."""
    table = run(store, f"SELECT session_id FROM sessions WHERE {condition}", values)
    chosen = set(table["session_id"].to_pylist())
    return (name for name in session_ids(store) if name in chosen)


def select_traces(traces: Iterable[Trace], condition: str, values: list[Any]) -> Iterator[Trace]:
    """The traces whose row of `sessions` meets a condition."""
    for batch in batches(traces):
        segments = {}
        for trace in batch:
            name, records = clean_text(trace.session_id), list(trace.records)
            segments[name] = Segment(name, 0, b"", b"", records, [b""] * len(records))
        alive = {owner_key(clean_text(t.session_id)) for t in batch if not t.interrupted}
        query = f"SELECT session_id FROM sessions WHERE {condition}"
        try:
            table = _execute(query, values, _Snapshot(list(segments.values()), alive, []), None)
        except duckdb.Error as error:
            raise _query_error(error) from None
        chosen = set(table["session_id"].to_pylist())
        yield from (trace for trace in batch if clean_text(trace.session_id) in chosen)


def _snapshot(store: Storage) -> _Snapshot:
    ids = store.open_ids()
    owned = store.journal.owned()
    tails = [tail for name in ids if (tail := store.journal.read(name)) is not None]
    owned |= store.journal.owned()
    with store.ledger.catalog() as catalog:
        places = catalog.places(tail.session_id for tail in tails)
        sealed_files, state = catalog.files(), catalog.state()
    report_ledger(store, state)
    tails = [unsealed(tail, places[tail.session_id]) for tail in tails]
    for tail in tails:
        if tail.damage:
            store.report(f"{tail.problem} It and the session's later events are left out.")
    return _Snapshot(tails, owned, sealed_files)


def _files(store: Storage) -> list[File]:
    with store.ledger.catalog() as catalog:
        return catalog.files()


def _resized(store: Storage, committed: list[File]) -> list[File]:
    """Hashing every file would cost more than most queries, but a change of size is free to see."""
    sizes = store.archive.sizes() if committed else {}
    return [file for file in committed if sizes.get(file.path) != file.size]


def _judge(store: Storage, suspects: list[File]) -> set[File]:
    """Report the files that are not as they were committed, and give those that are unreadable."""
    unreadable = set()
    for file in suspects:
        place = f"{file.path} in the archive {store.archive}"
        try:
            for _ in parquet.read_groups(store.archive.open(file.path)):
                pass
        except UNREADABLE as error:
            raise_if_outage(error)
            if file in _files(store):
                cause = "is missing" if isinstance(error, FileNotFoundError) else "is unreadable"
                store.report(f"{place} {cause}. Its {file.rows:,} events are left out.")
                unreadable.add(file)
        else:
            store.report(f"{place} was changed after sealing. Run `tracekit audit verify`.")
    return unreadable


def _execute(query: str, parameters: Parameters, snapshot: _Snapshot, sealed: Any) -> Any:
    query = clean_text(query)
    with tempfile.TemporaryDirectory(prefix="tracekit-") as spill:
        settings: dict[str, Any] = {
            "temp_directory": spill,
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
        }
        with duckdb.connect(config=settings) as database:
            _attach(database, snapshot, sealed)
            database.execute(
                "SET TimeZone = 'UTC'; SET enable_progress_bar = false;"
                "SET enable_external_access = false; SET lock_configuration = true;"
                + _definitions(query)
            )
            require_read_only(database, query)
            return database.sql(query, params=parameters or None).to_arrow_table()


def _attach(database: duckdb.DuckDBPyConnection, snapshot: _Snapshot, sealed: Any) -> None:
    database.execute(
        f"CREATE VIEW _owned AS SELECT unnest({_sql_list(snapshot.owned)}::VARCHAR[]) AS key"
    )
    sources = []
    if isinstance(sealed, list):
        patterns = [glob.escape(path) for path in sealed]
        database.execute(f"SET allowed_paths = {_sql_list({*sealed, *patterns})}")
        sources.append(f"FROM read_parquet({_sql_list(patterns)}, hive_partitioning = false)")
    elif sealed is not None:
        database.register("_sealed", sealed)
        sources.append("FROM _sealed")
    if not sources or any(segment.records for segment in snapshot.journal):
        database.register("_journal", parquet.to_table(snapshot.journal))
        sources.append("FROM _journal")
    database.execute(f"CREATE VIEW _stored AS {' UNION ALL '.join(sources)}")


def _sql_list(texts: Iterable[str]) -> str:
    return "[" + ", ".join("'" + text.replace("'", "''") + "'" for text in texts) + "]"


@cache
def _statements() -> dict[str, str]:
    script = re.sub(r"(?m)^ *--.*\n", "", (files(__package__) / "views.sql").read_text())
    return {
        statement.split()[2].partition("(")[0]: statement for statement in script.split(";\n")[:-1]
    }


def _definitions(query: str) -> str:
    """The statements that a query needs, since each takes some milliseconds to bind."""
    statements = _statements()
    words = set(re.findall(r"\w+", query.lower()))
    if words.isdisjoint(statements):
        return ";".join(statements.values())
    needed: list[str] = []
    for name, statement in reversed(statements.items()):
        if name in words:
            needed.insert(0, statement)
            words.update(re.findall(r"\w+", statement))
    return ";".join(needed)


def _query_error(error: Exception) -> TracekitError:
    message = str(error).strip()
    if isinstance(error, duckdb.CatalogException) and "Table with name" in message:
        views = ", ".join(name for name in _statements() if not name.startswith("_"))
        message = f"{message.splitlines()[0]} The views are {views}."
    kind = StoreError if isinstance(error, OSError) else TracekitError
    return kind(f"The query failed. {message}")
