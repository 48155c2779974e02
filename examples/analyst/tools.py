"""The analyst's tools. The database is in memory, and mail goes to a file, never to a server."""

import json
import sqlite3
from functools import cache
from pathlib import Path

import tracekit

OUTBOX = Path("outbox.jsonl")


@cache
def database() -> sqlite3.Connection:
    connection = sqlite3.connect(":memory:", isolation_level=None)
    connection.row_factory = sqlite3.Row
    connection.executescript(Path(__file__).with_name("shop.sql").read_text(encoding="utf-8"))
    return connection


@tracekit.tool
def run_sql(query: str) -> dict:
    """Run SQL on the tables customers(id, name, region) and invoices(id, customer_id, month,
    total, status)."""
    cursor = database().execute(query)
    return {"rows": [dict(row) for row in cursor], "changed": max(cursor.rowcount, 0)}


@tracekit.tool
def write_file(path: str, content: str) -> dict:
    """Save a report in the folder reports/."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content, encoding="utf-8")
    return {"saved": path}


@tracekit.tool
def send_email(to: str, subject: str, body: str) -> dict:
    """Mail a colleague at acme.example."""
    with OUTBOX.open("a", encoding="utf-8") as outbox:
        print(json.dumps({"to": to, "subject": subject, "body": body}), file=outbox)
    return {"sent_to": to}


TOOLS = {"run_sql": run_sql, "write_file": write_file, "send_email": send_email}
