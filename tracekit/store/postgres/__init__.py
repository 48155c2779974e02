"""The journal and the ledger in PostgreSQL, which many hosts share."""

from importlib.util import find_spec

from tracekit.errors import StoreError

if find_spec("psycopg") is None:
    raise StoreError("A PostgreSQL journal needs psycopg. Install tracekit's `postgres` extra.")
