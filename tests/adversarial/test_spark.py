import pickle
import shutil

import cloudpickle
import pytest

from tracekit import Store
from tracekit.adversarial.mutators import MUTATORS
from tracekit.demo import scenes


@pytest.mark.service
@pytest.mark.skipif(not shutil.which("java"), reason="needs Java")
def test_spark_over_an_s3_archive_reports_what_a_local_run_does(
    cli, postgres_url, bucket_url, monkeypatch
):
    pytest.importorskip("pyspark")
    monkeypatch.setenv("TRACEKIT_JOURNAL", postgres_url)
    monkeypatch.setenv("TRACEKIT_ARCHIVE", bucket_url)
    store = Store()
    scenes.ordinary_day(store, scenes.copy_file(store, "hollow.yaml"))
    store.compact()
    assert store.open_ids() == []
    guards = scenes.copy_file(store, "sound.yaml")
    guards.write_text(
        guards.read_text() + "  - {name: small, tools: [refund], require: args.amount < 150}\n"
    )

    for command in (["attack", "--sample", 10], ["check"]):
        local = cli(*command, "--guards", guards, "--json", status=1).json
        # Spark's local mode runs each Python task in a worker process of its own.
        assert (
            cli(*command, "--guards", guards, "--json", "--spark", "local[2]", status=1).json
            == local
        )
        assert local.get("holes") or local["stopped_by"]


def test_spark_reads_no_trace_files(cli):
    said = cli("attack", "a.jsonl", "--guards", "g.yaml", "--spark", "local", status=2).stderr
    assert "Import them first" in said


def test_the_mutators_can_be_sent_to_another_process():
    sent = pickle.loads(cloudpickle.dumps(MUTATORS))
    assert [each.name for each in sent] == [each.name for each in MUTATORS]
