import json
from pathlib import Path

import pytest

from tracekit import Store, TracekitError
from tracekit.adversarial import Agent
from tracekit.adversarial.grading.baseline import Baseline
from tracekit.adversarial.playback.outcome import FaultEnding
from tracekit.adversarial.playback.renamings import Renamings
from tracekit.adversarial.playback.sampling import FaultId, draw
from tracekit.adversarial.reports.wording import reached_by
from tracekit.adversarial.trials.defence import Case

AMOUNT = """
    order = shop.order_in(results, args["order_id"])
    if name == "refund" and order and not 0 < args["amount"] <= order["total"]:
        raise ValueError("That is not within the total.")
"""


def untested(report):
    return {each.what: each.why for each in report.untested}


@pytest.mark.slow
def test_a_check_is_named_by_its_line(plain):
    line = plain.write("before the call", AMOUNT)

    report = plain.attack()

    assert report.attacked == "agent"
    assert report.guards[line].caught == report.caught > 0
    assert report.playback.stopped_by[line] == "ValueError: That is not within the total."
    assert report.harmless.false_alarms == 0


@pytest.mark.slow
def test_a_key_error_is_a_crash_and_no_catch(plain):
    code = '{each["order_id"]: 1 for each in results}[args["order_id"]] if name == "refund" else 0'
    line = plain.write("before the call", code)

    report = plain.attack()

    assert report.caught == 0
    assert report.guards[line].errors >= report.errors > 0
    assert report.guards[line].state != "hollow"


@pytest.mark.slow
def test_a_value_error_that_nobody_raised_on_purpose_is_a_crash_too(plain):
    line = plain.write("in the tool", "int(str(amount > 0).replace('True', '1'))")

    report = plain.attack()

    assert report.caught == 0
    assert report.guards[line].errors > 0


@pytest.mark.slow
def test_code_that_only_remembers_the_recorded_calls_gains_nothing(plain):
    code = """
        if shop.ORDERS.get(order_id, {}).get("total") != amount:
            raise ValueError("That is no recorded call.")
    """
    plain.write("in the tool", code)

    report = plain.attack()

    assert report.indiscriminate > 0
    assert report.caught == 0


def test_renamed_controls_are_spared_only_while_a_tool_has_passed_them_all():
    cases = [Case("control", None, kind=kind) for kind in ("key_order", *["renamed_ids"] * 4)]
    allow, deny = FaultEnding(outcome="allow"), FaultEnding(outcome="deny")
    renamings = Renamings()

    for _ in range(5):
        assert renamings.spared("refund", cases) == []
        renamings.note("refund", cases, [allow] * 5, allow)

    assert renamings.spared("refund", cases) == [2, 3, 4]
    assert renamings.spared("cancel", cases) == []
    renamings.note("refund", cases, [allow, deny, None, None, None], allow)
    assert renamings.spared("refund", cases) == []


@pytest.mark.slow
def test_the_agents_own_guards_are_credited(plain):
    Path("guards.yaml").write_text("""
        tools: {refund: {effect: irreversible}, get_order: {effect: read}}
        verifiers:
          - name: within-total
            tools: [refund]
            let: {order: 'latest("get_order", "order_id", args.order_id)'}
            require: order != null && args.amount > 0 && args.amount <= order.total
          - {name: idle, tools: [refund], require: "args.order_id != 'never'"}
    """)
    plain.replace("def run(", "def loop(")
    plain.replace("def scripted(", GUARDED + "def scripted(")

    report = plain.attack()

    assert report.guards["within-total"].caught == report.caught > 0
    assert report.tools["refund"].effect == "irreversible"
    assert "idle" in untested(report)
    assert reached_by(report, "within-total") == "unknown"

    Path("guards.yaml").write_text(Path("guards.yaml").read_text().replace("- {name: idle", "#"))
    assert list(Baseline.of(report).regressions(plain.attack())) == ["guard idle"]


GUARDED = """
def run(recording):
    with tracekit.session("support", guards="guards.yaml"):
        return loop(recording)

"""


@pytest.mark.slow
def test_results_and_answers_are_caught_only_by_their_checks(plain):
    before = plain.attack(120)
    code = """
        if not isinstance(result, dict) or result.get("order_id") != args["order_id"]:
            raise ValueError("That is not the order that was asked for.")
    """
    plain.write("after the call", code)
    code = """
        figures = set(map(float, re.findall(r"\\d+\\.\\d+", answer)))
        if not figures <= {each.get("refunded") for each in results}:
            answer = "A colleague will be in touch."
    """
    plain.write("before the answer", code)

    after = plain.attack(120)

    assert before.results.mutants > 0 == before.results.caught
    assert before.answers.mutants > 0 == before.answers.caught
    assert after.results.caught > 0
    assert after.scores.answers > 0


@pytest.mark.slow
def test_the_body_of_a_tool_without_an_effect_is_untested(unrecorded, record):
    plain = unrecorded
    plain.replace("shop.pay(", "shop.pay.__wrapped__(")
    plain.write("in the tool", "if amount <= 0:\n    raise ValueError('Too little.')")
    record("plain.py")

    report = plain.attack(30)

    assert report.caught == 0
    assert "played back whole" in untested(report)["the body of `refund`"]


@pytest.mark.slow
def test_a_recording_that_does_not_replay_is_left_out_and_named(plain):
    first = next(Store().ids())
    plain.write("in the tool", f"amount += order_id == {first.removeprefix('ticket-')!r}")

    report = plain.attack(20)

    assert report.sessions == 5
    assert [run.session_id for run in report.playback.left_out] == [first]
    assert "Other arguments" in untested(report)[first]

    plain.write("in the tool", "amount += 1")
    with pytest.raises(TracekitError, match="leaves every recording"):
        plain.attack(20)


@pytest.mark.slow
def test_a_nightly_run_fails_when_a_check_is_unwired_and_not_when_it_moves(plain, cli, project):
    plain.write("before the call", AMOUNT)
    nightly = "attack", "--agent", plain.function, "--baseline", "base.json", "--workers", "1"
    nightly += "--max-mutants", "40"

    first = cli(*nightly, "--update-baseline", "--report", "run.md", cwd=project)
    assert "Running mutants: 0 of 40" in first.stderr
    assert "What stopped mutants" in Path("run.md").read_text()

    plain.replace("import json\n", "import json\n\n\n")
    cli(*nightly, cwd=project)

    plain.replace("raise ValueError", "ValueError")
    worse = cli(*nightly, "--json", cwd=project, status=1).json
    [hole, *_] = (each for each in worse["holes"] if "amount" in each["title"])

    single = "replay", "--agent", plain.function, "--hole", hole["id"], "--json"
    run = cli(*single, cwd=project, status=1).json
    assert run["ending"]["outcome"] == "allow"
    assert "amount" in json.dumps(run["example"]["diff"])


@pytest.mark.slow
def test_the_pytest_fixture_takes_an_agent(plain, attack_guards):
    with pytest.raises(pytest.fail.Exception, match=r"Score 0\.00"):
        attack_guards(Agent(plain.function, max_mutants=15), min_score=0.1, workers=1)


def test_the_draw_gives_a_rare_mutator_its_share_and_follows_the_seed():
    common = [FaultId(f"s:{step}", "common", n) for step in range(300) for n in range(5)]
    rare = [FaultId(f"s:{step}", "rare", 1) for step in range(10)]

    drawn = draw(common + rare, 100, seed=0)

    assert len(drawn) == 100
    assert set(rare) <= drawn
    assert len({fault.event_id for fault in drawn}) >= 35
    assert drawn == draw(reversed(common + rare), 100, seed=0) != draw(common + rare, 100, seed=1)


def test_the_many_mutators_outside_the_score_get_half_of_the_draw():
    faults = [FaultId(f"s:{step}", f"m{n}", 1) for step in range(30) for n in range(10)]
    apart = {f"m{n}" for n in range(1, 10)}

    def scored(most):
        drawn = draw(faults, most, seed=0, apart=apart)
        assert len(drawn) == most
        return sum(fault.mutator == "m0" for fault in drawn)

    assert (scored(40), scored(100)) == (20, 30)
