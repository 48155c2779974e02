"""Reads a file that says which recorded calls and answers were right and which were bad."""

import csv
import io
import json
from collections.abc import Iterator
from pathlib import Path

from tracekit.errors import TracekitError
from tracekit.text import one_line

RIGHT = "right"
BAD = ("wrong", "rejected", "bad")

_ID_COLUMNS = ("event_id", "call_id", "session_id")


def read_labels(path: Path) -> dict[str, str]:
    """Labels by event, call or session id, from a JSON object or CSV. A blank label is none."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise TracekitError(f"The labels in {path} cannot be read: {error}") from None
    rows = _from_json(path, text) if text.lstrip()[:1] in ("{", "[") else _from_csv(path, text)
    labels: dict[str, str] = {}
    for place, key, written in rows:
        if not (label := written.strip().lower()):
            continue
        if label not in (RIGHT, *BAD):
            known = ", ".join((RIGHT, *BAD))
            raise TracekitError(f'{place}: "{one_line(written)}" is no label. Use one of {known}.')
        if not key:
            raise TracekitError(f"{place}: this label has no id.")
        if labels.setdefault(key, label) != label:
            raise TracekitError(f"{place}: {key} is labelled both {labels[key]} and {label}.")
    if not labels:
        raise TracekitError(f"{path} holds no labels.")
    return labels


def _from_json(path: Path, text: str) -> Iterator[tuple[str, str, str]]:
    try:
        pairs = json.loads(text, object_pairs_hook=tuple)  # a dict would hide a repeated key
    except (ValueError, RecursionError) as error:
        raise TracekitError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(pairs, tuple):
        raise TracekitError(f'{path} must be one object, such as {{"call_1": "wrong"}}.')
    for key, label in pairs:
        yield f"{path}, at {one_line(key)}", key, "" if label is None else str(label)


def _from_csv(path: Path, text: str) -> Iterator[tuple[str, str, str]]:
    delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True, skipinitialspace=True)
    rows = ([cell.strip() for cell in row] for row in reader if "".join(row).strip())
    try:
        header = [name.lower() for name in next(rows, [])]
        id_column = next((name for name in _ID_COLUMNS if name in header), None)
        if id_column is None or header.count("label") != 1:
            columns = "label, and event_id or call_id, or session_id for answers"
            raise TracekitError(f"{path} must be JSON, or CSV whose first row names {columns}.")
        for row in rows:
            place = f"{path}:{reader.line_num}"
            if any(row[len(header) :]):
                raise TracekitError(f"{place}: this row has more cells than the first.")
            cells = dict(zip(header, row, strict=False))
            yield place, cells.get(id_column, ""), cells.get("label", "")
    except csv.Error as error:
        raise TracekitError(f"{path}:{reader.line_num}: {error}") from None
