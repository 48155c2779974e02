import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.store.samples import imported, session, write
from tracekit.errors import StoreError
from tracekit.store import Filter
from tracekit.store.audit.exporting import export
from tracekit.store.audit.unpacked_size import require_within_limit


@pytest.mark.slow
def test_an_export_is_verified_only_within_the_limit(store, cli, tmp_path):
    write(store, session("long", "ha" * 2**20))
    export(store, tmp_path / "out", Filter())
    refused = cli("audit", "verify", "--store", "out", "--max-unpacked-mb", 1, status=2)
    assert "unpacks to over 1 MB" in refused.stderr
    assert "No problem" in cli("audit", "verify", "--store", "out").stdout


@pytest.mark.slow
def test_a_small_file_that_repeats_one_value_is_refused_by_default(store, cli, tmp_path):
    store.add([imported("a")])
    export(store, tmp_path / "out", Filter())
    [file] = (tmp_path / "out").rglob("*.parquet")
    repeated = pa.DictionaryArray.from_arrays([0] * 300, ["x" * 2**20])
    pq.write_table(pa.table({"payload": repeated}), file, compression="zstd", row_group_size=20)
    assert file.stat().st_size < 2**20
    assert "which is the limit" in cli("audit", "verify", "--store", "out", status=2).stderr


def test_one_row_group_cannot_take_all_memory(tmp_path):
    repeated = pa.DictionaryArray.from_arrays([0] * 1000, ["x" * 2**20])
    pq.write_table(pa.table({"payload": repeated}), tmp_path / "a", compression="zstd")
    with pytest.raises(StoreError, match="unpacks to over 1 MB"):
        require_within_limit(tmp_path, 1)
