import pytest

from tests.importers.samples import read, write_lines


@pytest.fixture
def load(tmp_path):
    return lambda *records: read(write_lines(tmp_path / "trace.jsonl", records))
