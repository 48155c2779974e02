import json
import threading
from collections import Counter

import pytest

from tests.fake_judge import Raw, fenced, vote
from tracekit import Step
from tracekit.gate import load_gate
from tracekit.gate.judging import Judging
from tracekit.gate.judging.replay import check_judged
from tracekit.gate.judging.sampling import even_order
from tracekit.importers import Report, read_traces
from tracekit.verifiers.judge.cache import Cache

GUARDS = """
prices: {{m: {{input: 10, output: 50}}}}
verifiers:
  - {{name: positive, tools: [pay], require: args.amount > 0}}
  - name: wanted
    tools: [pay]
    judge: {{criterion: {criterion}, model: m, base_url: "{url}", votes: {votes}, retries: 0}}
"""


@pytest.fixture
def setup(tmp_path, fake_judge):
    """Writes guards, and a session with a look-up and a payment for each amount."""

    def write(amounts, votes=1, criterion="The user wanted it."):
        text = GUARDS.format(url=fake_judge.url, votes=votes, criterion=criterion)
        (tmp_path / "guards.yaml").write_text(text)
        sessions = (json.dumps(session(n, amount)) for n, amount in enumerate(amounts))
        (tmp_path / "runs.jsonl").write_text("\n".join(sessions))

    def fails_large(evidence):
        large = fenced(evidence, "step")[0]["arguments"]["amount"] > 100
        return vote("fail" if large else "pass", "too much", [1])

    fake_judge.script = fails_large
    return write


def session(number, amount):
    calls = [
        {"id": f"{tool}{number}", "function": {"name": tool, "arguments": json.dumps(args)}}
        for tool, args in (("balance", {}), ("pay", {"amount": amount}))
    ]
    messages = [{"role": "user", "content": "Pay."}, {"role": "assistant", "tool_calls": calls}]
    return {"id": f"s{number}", "messages": messages}


@pytest.fixture
def replay(tmp_path):
    def run(**options):
        judging = Judging(
            load_gate(tmp_path / "guards.yaml"), Cache(tmp_path / "c", bytes), **options
        )
        rows = check_judged(read_traces([tmp_path / "runs.jsonl"], Report()), judging)
        return [row for row in rows if row.step.tool == "pay"], judging.use

    return run


def test_the_judge_is_asked_after_the_rules_pass_and_only_of_its_tools(setup, replay, fake_judge):
    setup([5, -5, 500])
    rows, use = replay()
    assert [row.decision[:2] for row in rows] == [
        ("allow", None),
        ("deny", "positive"),
        ("deny", "wanted"),
    ]
    assert len(fake_judge.requests) == use.calls_made == use.calls_planned == 2


def test_a_second_replay_is_the_same_and_free_until_the_question_changes(setup, replay):
    setup([5, 500])
    first, _ = replay()
    second, use = replay()
    assert [row.decision for row in second] == [row.decision for row in first]
    assert (use.calls_uncached, use.calls_made) == (0, 0)
    setup([5, 500], criterion="Another criterion.")
    assert replay()[1].calls_made == 2


def test_errors_and_damaged_files_are_asked_again(setup, replay, fake_judge, tmp_path):
    setup([5])
    fake_judge.replies(Raw(500), vote("pass"), vote("pass"))
    [row], use = replay()
    assert (row.decision.outcome, row.decision.error, use.errors) == ("deny", True, 1)
    assert replay()[0][0].decision.outcome == "allow"
    [file] = (tmp_path / "c").iterdir()
    file.write_text('{"verdict": ')
    assert replay()[1].calls_made == 1


def test_the_cap_holds_and_leaves_the_same_steps_unjudged_each_time(setup, replay, fake_judge):
    setup([500] * 40, votes=3)
    rows, use = replay(cap=20)
    assert (len(fake_judge.requests), use.sampled, use.calls_needed) == (18, 6, 120)
    assert Counter((row.unjudged, row.decision.outcome) for row in rows) == {
        (False, "deny"): 6,
        (True, "allow"): 34,
    }
    assert [row.unjudged for row in replay(cap=20)[0]] == [row.unjudged for row in rows]


def test_the_estimate_comes_before_any_call(setup, replay, fake_judge):
    setup([5, 6])
    heard = []
    replay(announce=lambda estimate: heard.append((estimate, len(fake_judge.requests))))
    [(estimate, calls_so_far)] = heard
    assert ("up to 2 calls" in estimate, calls_so_far) == (True, 0)


def test_steps_are_judged_at_once(setup, replay, fake_judge):
    setup([5, 6, 7])
    all_there = threading.Barrier(3, timeout=30)
    fake_judge.script = lambda evidence: vote("pass", str(all_there.wait()))
    assert {row.decision.outcome for row in replay(concurrency=3)[0]} == {"allow"}


def test_a_server_that_never_answers_is_given_up_on(setup, replay, fake_judge):
    setup([5] * 50)
    fake_judge.script = lambda evidence: Raw(401)
    rows, _ = replay(concurrency=1)
    assert all(row.decision.error for row in rows)
    assert len(fake_judge.requests) == 20


def test_every_beginning_of_the_order_has_the_tools_in_proportion():
    tools = ["pay"] * 300 + ["mail"] * 100
    steps = [Step(tool=tool, event_id=f"s{n}:1") for n, tool in enumerate(tools)]
    order = even_order(steps)
    assert sorted(order) == list(range(400))
    for size in (8, 40, 200):
        assert abs(sum(tools[index] == "mail" for index in order[:size]) - size / 4) <= 1
    assert {index // 100 for index in order[:40]} == {0, 1, 2, 3}


def test_check_prices_the_calls_and_caches_no_secret(setup, cli, fake_judge, store_path):
    setup([5, 6, 7])
    secret = "ghp_" + "a1B2" * 9
    fake_judge.script = lambda evidence: vote("fail", f"It quotes {secret}.")
    done = cli("check", "runs.jsonl", "--guards=guards.yaml", "--judge-cap=2", "--json", status=1)
    assert "even sample of 2" in done.stderr
    assert done.json["judge"]["cost_usd"] == pytest.approx(2 * (1000 * 10 + 20 * 50) / 1e6)
    [left_out] = [call for call in done.json["calls"] if call["unjudged"]]
    kept = [file.read_text() for file in store_path.rglob("judge-cache/*")]
    sessions = {call["session_id"] for call in done.json["calls"]} - {left_out["session_id"]}
    assert {json.loads(text)["session_id"] for text in kept} == sessions
    assert all("It quotes" in text and secret not in text for text in kept)


def test_a_live_judge_blocks_and_its_cost_is_kept_apart(setup, fake_judge, tmp_path):
    import tracekit

    setup([])
    paid = []

    @tracekit.tool
    def pay(amount: int):
        paid.append(amount)

    with tracekit.session("live", id="live", guards=tmp_path / "guards.yaml"):
        pay(5)
        with pytest.raises(tracekit.Denied, match="too much"):
            pay(500)
        fake_judge.script = lambda evidence: ""
        with pytest.raises(tracekit.Denied, match="reply is empty"):
            pay(6)
    assert paid == [5]
    store = tracekit.Store()
    calls = [event for event in store.load("live").events if event.kind == "judge_call"]
    assert [(call.rule, call.cost_usd) for call in calls] == [("wanted", pytest.approx(0.011))] * 3
    assert store.sql("SELECT count(*) AS n FROM llm_calls").to_pylist() == [{"n": 0}]
