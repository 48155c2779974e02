import pytest

import tracekit

FLAGS = "abcdefgh"


@tracekit.tool
def get_item(item_id: str):
    return {"item_id": item_id, **{f"is_{flag}": True for flag in FLAGS}}


@tracekit.tool
def delete_item(item_id: str):
    return "deleted"


@pytest.mark.slow
def test_a_run_says_how_it_compares_and_spells_out_what_is_worse(cli, tmp_path):
    for number in range(12):
        with tracekit.session("s", input=f"Delete item K{1000 + number}"):
            get_item(f"K{1000 + number}")
            delete_item(f"K{1000 + number}")
    run = ("attack", "--guards=g.yaml", "--no-drills", "--workers=1")
    (tmp_path / "g.yaml").write_text("version: 1")
    last = [hole for hole in cli(*run, "--json", status=1).json["holes"] if hole["rule"]][-1]
    [rule] = [
        part
        for part in cli(*run, f"--hole={last['id']}", status=1).stdout.split("\n\n")
        if part.startswith(last["id"])
    ]
    (tmp_path / "g.yaml").write_text("verifiers:\n" + rule.partition("agrees with it.\n")[2])

    run += ("--baseline=known.json",)
    assert "Wrote the baseline known.json" in cli(*run, "--update-baseline").stderr
    assert "Nothing is worse than in known.json" in cli(*run).stderr
    (tmp_path / "g.yaml").write_text("version: 1")
    failed = cli(*run, status=1)
    assert rule in failed.stdout
    assert "--update-baseline" in failed.stderr
