import pytest

import tracekit


@pytest.mark.parametrize(
    ("command", "name"),
    [(["export"], "c.jsonl"), (["export"], "c.gz"), (["audit", "checkpoint"], "c.json")],
)
def test_out_replaces_only_a_file_of_its_own_kind(cli, tmp_path, command, name):
    with tracekit.session("s"):
        pass
    (tmp_path / name).touch()
    cli(*command, "--out", name)
    cli(*command, "--out", name)
    (tmp_path / name).write_text("mine")
    assert "Choose another --out" in cli(*command, "--out", name, status=2).stderr
    assert (tmp_path / name).read_text() == "mine"
