"""The journal of open sessions, the Parquet archive, and SQL over both.

Arrow and DuckDB load only when a sealed session is read, or a query is run.
"""

from tracekit.store.filter import Filter
from tracekit.store.redaction import Redaction
from tracekit.store.store import Store

__all__ = ["Filter", "Redaction", "Store"]
