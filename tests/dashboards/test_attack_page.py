import tracekit
from tests.dashboards.test_replay import words
from tracekit.adversarial import attack
from tracekit.adversarial.reports.runs import keep_run, kept_runs
from tracekit.dashboards.pages import attack as page
from tracekit.store import Store


def report_of(path, text):
    for number in range(4):
        with tracekit.session("s"):
            tracekit.tool(lambda to: "sent", name="send_note")(f"K{1000 + number}")
            tracekit.tool(lambda to: "gone", name="delete_note")(f"K{1000 + number}")
    path.write_text(text)
    return attack(Store().traces(), path, drills=False, workers=1)


def test_the_score_says_when_it_leaves_out_denied_calls(tmp_path):
    score, *_ = page._figures(report_of(tmp_path / "g.yaml", "policy: [{allow: send_note}]"))
    assert "Leaves out 4 calls that the guards deny" in words(score)


def test_the_heat_map_tells_escalated_mutants_from_those_that_run(tmp_path):
    report = report_of(tmp_path / "g.yaml", "policy: [{escalate: '*'}]")
    assert "to a human" in words(page._heat_map(report))


def test_each_bar_of_the_history_names_its_guards(tmp_path):
    for name in ("first.yaml", "second.yaml"):
        keep_run(Store(), report_of(tmp_path / name, "version: 1"))
    runs = kept_runs(Store())
    assert "first.yaml" in repr(page._history(runs, runs[-1]))
