"""A store of format 1 stays readable, and docs/format.md is enough to read it."""

import re
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from tests.store.make_fixture import make
from tests.store.samples import append, problems, rows, session
from tracekit.adversarial.reports.runs import kept_runs
from tracekit.store import Redaction, Store
from tracekit.store.audit import erasing
from tracekit.store.audit.checkpoint import read_checkpoint

HERE = Path(__file__).parent


@pytest.fixture(params=["committed", "made now"])
def store(request, store_path):
    if request.param == "committed":
        shutil.copytree(HERE / "format-1", store_path)
    else:
        make(store_path)
    return Store(redaction=Redaction(fields=["pin"]))


def test_it_is_served_verifies_and_can_be_continued(store):
    pinned = read_checkpoint(store.path / "checkpoint.json")
    assert rows(store, "SELECT session_id, status, denials, erased FROM sessions ORDER BY 1") == [
        ("awaiting", "awaiting", 1, False),
        ("erased", "completed", 1, True),
        ("imported: é\n", "completed", 1, False),
        ("resumed", "completed", 1, False),
    ]
    assert erasing.holds(store) == ["resumed"] and not problems(store, pinned)
    assert [run.report.sessions for run in kept_runs(store)] == [2]
    for name in ("awaiting", "resumed"):
        with closing(store.open(name)) as writer:
            stored = append(writer, session(name)[7]._replace(seq=8))
            start = session(name, context={"pin": "1234"})[0]
            assert name == "awaiting" or writer.redact(start.data) == stored[0].data
    assert store.compact().events == 10 and not problems(store, pinned)


def test_the_reader_in_the_docs_reads_it(store):
    page = (HERE.parent.parent / "docs" / "format.md").read_text()
    exec(re.search(r"(?s)```python\n(.*?)```", page)[1], namespace := {})
    assert len(namespace["read_sealed"](store.path)) == 24
