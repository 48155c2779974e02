"""The CEL functions that parse text. Each raises where the text cannot be read, which denies."""

from typing import Any

from tracekit.verifiers.address import read_addresses
from tracekit.verifiers.parsing import Unreadable, texts_in
from tracekit.verifiers.url import read_url


def shell(command: Any) -> list[dict[str, Any]]:
    from tracekit.verifiers.shell.reader import read_shell

    script = read_shell(command)
    if script.doubts:
        raise Unreadable(f"nobody can tell what the command would run: {script.doubts[0]}")
    return script.as_data()


def sql(query: str, dialect: str | None = None) -> list[dict[str, Any]]:
    from tracekit.verifiers.sql.reader import read_sql

    return read_sql(query, dialect).as_data()


def url(text: str) -> dict[str, Any]:
    return read_url(text)._asdict()


def address(value: Any) -> list[dict[str, Any]]:
    return [each._asdict() for text in texts_in(value) for each in read_addresses(text)]
