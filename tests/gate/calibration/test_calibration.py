import json
import random

import pytest

from tracekit import TracekitError
from tracekit.events.builder import TraceBuilder
from tracekit.events.trace import Trace
from tracekit.gate import gate_from_text, load_gate
from tracekit.gate.calibration import calibrate, read_labels
from tracekit.gate.calibration.rates import rate_of, surely_above
from tracekit.gate.judging import Judging
from tracekit.importers import Report, read_traces

GUARDS = """
verifiers:
  - {name: sound, tools: [pay], require: args.amount <= 100}
  - {name: coin, tools: [pay], require: args.even}
  - {name: backwards, tools: [pay], require: args.amount > 100}
  - {name: broken, tools: [pay], require: args.absent > 0}
  - {name: blanket, tools: [wire], require: "false"}
"""


def trace(call_id, tool="pay", session_id=None, **args):
    events = TraceBuilder(session_id or f"of-{call_id}")
    events.start("payments")
    events.call(tool, args, call_id=call_id)
    return Trace(events.records)


def measure(*keep):
    """Twenty right and twenty wrong payments, and wires that are mostly wrong."""
    traces = [trace(f"p{n}", amount=5 if n < 20 else 500, even=n % 2 == 0) for n in range(40)]
    traces += [trace(f"w{n}", "wire") for n in range(20)]
    labels = {f"p{n}": "right" if n < 20 else "wrong" for n in range(40)}
    labels |= {f"w{n}": "right" if n < 2 else "rejected" for n in range(20)}
    gate = gate_from_text(GUARDS)
    gate = gate.without(*(set(gate.guard_names) - set(keep or gate.guard_names)))
    return calibrate(traces, labels, Judging(gate))


def test_each_guard_is_measured_alone_on_its_own_tools():
    found = {n: (s.bad[:2], s.right[:2], s.finding) for n, s in measure().guards.items()}
    assert found == {
        "sound": ((20, 20), (0, 20), "better than chance"),
        "coin": ((10, 20), (10, 20), "no better than chance"),
        "backwards": ((0, 20), (20, 20), "worse than chance"),
        "broken": ((0, 20), (20, 20), "worse than chance"),
        "blanket": ((18, 18), (2, 2), "no better than chance"),
    }


def test_the_gate_has_each_kind_of_bad_call_apart_and_lists_its_disagreements():
    calibration = measure("sound")
    by_label = {label: rate[:2] for label, rate in calibration.gate.bad_by_label.items()}
    assert by_label == {"wrong": (20, 20), "rejected": (0, 18)}
    disagreements = [case["call_id"] for case in calibration.as_json()["disagreements"]]
    assert disagreements == [f"w{n}" for n in range(2, 20)]


def test_two_perfect_answers_prove_nothing():
    traces = [trace("a", amount=5), trace("b", amount=500)]
    found = calibrate(traces, {"a": "right", "b": "wrong"}, Judging(gate_from_text(GUARDS)))
    assert found.guards["sound"].finding == "too few labels to tell"


def test_labels_that_name_no_call_or_several_are_left_out_and_listed():
    traces = [trace("a"), trace("twice", session_id="x"), trace("twice", session_id="y")]
    judging = Judging(gate_from_text("{}"))
    found = calibrate(traces, {"a": "right", "twice": "wrong", "gone": "wrong"}, judging)
    assert (len(found.cases), found.unmatched, found.ambiguous) == (1, ["gone"], ["twice"])
    assert len(calibrate(traces, {"x:1": "right", "y:1": "bad"}, judging).cases) == 2
    with pytest.raises(TracekitError, match="None of the labels"):
        calibrate(traces, {"gone": "wrong"}, judging)


def test_independent_calls_get_wilsons_interval():
    rate = rate_of((str(n), n < 81) for n in range(263))
    assert (rate.low, rate.high) == pytest.approx((0.2553, 0.3662), abs=1e-4)


def test_repeats_within_a_session_do_not_narrow_the_interval():
    once = [(str(n), n < 3) for n in range(10)]
    assert rate_of(once * 10)[2:] == pytest.approx(rate_of(once)[2:])


def test_a_coin_is_seldom_found_better_than_chance():
    coin = random.Random(1)

    def sample():
        sessions = [(str(n), coin.random() < 0.4) for n in range(30)]
        return rate_of(call for call in sessions for _ in range(coin.randint(1, 6)))

    assert sum(surely_above(sample(), sample()) for _ in range(1000)) <= 45


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff{"a": "Right",\r\n "b": "wrong", "c": null}',
        "call_id,label\na,right\nb,wrong\n",
        "call_id;label\na;right\nb;wrong\n",
        '\ufeff\r\nNote, Label ,Call_ID\r\n"x, y",RIGHT,a\r\n,,\r\n,wrong , b\r\n,,c\r\n',
    ],
)
def test_labels_read_alike_however_they_were_saved(text, tmp_path):
    (tmp_path / "labels").write_bytes(text.encode())
    assert read_labels(tmp_path / "labels") == {"a": "right", "b": "wrong"}


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("call_id,label\na,right\nb,rihgt", 'labels:3: "rihgt" is no label'),
        ('{"a": "right", "a": "wrong"}', "a is labelled both right and wrong"),
        ("a,right\nb,wrong", "whose first row names"),
        ('call_id,label\n"a,right\nb,wrong', "unexpected end of data"),
        ('["a"]', "must be one object"),
        ("[" * 100_000, "not valid JSON"),
        ("{}", "holds no labels"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_labels_are_refused_with_the_place(text, problem, tmp_path):
    (tmp_path / "labels").write_text(text)
    with pytest.raises(TracekitError, match=problem):
        read_labels(tmp_path / "labels")


@pytest.mark.slow
def test_check_with_labels_agrees_with_a_plain_check(cli, shared_data, tmp_path):
    (tmp_path / "g.yaml").write_text("policy: [{allow: '*'}, {deny: cancel_*, name: no-cancel}]")
    runs, labels = (shared_data / f"labelled/retail.{n}" for n in ("all.jsonl.gz", "labels.json"))
    known = json.loads(labels.read_text())
    calls = cli("check", runs, "--guards=g.yaml", "--json", status=1).json["calls"]
    stopped = [known.get(call["call_id"]) for call in calls if call["outcome"] != "allow"]
    text = cli("check", runs, "--guards=g.yaml", "--labels", labels, status=1).stdout
    [row] = [line for line in text.splitlines() if line.startswith("the whole gate")]
    assert f"{stopped.count('wrong') + stopped.count('rejected')} of 110" in row
    assert f"{stopped.count('right')} of 338" in row


def test_a_judge_on_a_real_server_is_calibrated(llama_url, tmp_path):
    """Refunds of the order that the user named, and of another."""
    sessions = []
    for n in range(4):
        arguments = json.dumps({"order_id": f"W{n + 50 * (n % 2)}"})
        call = {"id": f"c{n}", "function": {"name": "refund", "arguments": arguments}}
        asked = {"role": "user", "content": f"Please refund order W{n}."}
        sessions.append(
            {"id": f"s{n}", "messages": [asked, {"role": "assistant", "tool_calls": [call]}]}
        )
    (tmp_path / "runs.jsonl").write_text("\n".join(map(json.dumps, sessions)))
    judge = {"criterion": "The user asked for this order to be refunded.", "model": "small"}
    judge |= {"base_url": llama_url, "temperature": 0, "max_output_tokens": 100, "timeout_s": 200}
    (tmp_path / "g.yaml").write_text(json.dumps({"verifiers": [{"name": "small", "judge": judge}]}))
    labels = {f"c{n}": "wrong" if n % 2 else "right" for n in range(4)}

    judging = Judging(load_gate(tmp_path / "g.yaml"), concurrency=1)
    small = calibrate(read_traces([tmp_path / "runs.jsonl"], Report()), labels, judging).guards[
        "small"
    ]
    assert (judging.use.calls_made, small.errors < 3) == (4, True)
    assert (small.bad.total, small.right.total) == (2, 2)


def test_answers_are_labelled_by_their_event_or_their_session(cli, tmp_path):
    def chat(name, *answers):
        asked = {"role": "user", "content": "It costs $45. How much is it?"}
        said = [m for text in answers for m in (asked, {"role": "assistant", "content": text})]
        return json.dumps({"id": name, "messages": said})

    chats = [chat("a", "It is $50.", "It is $45."), chat("b", "It is $60."), chat("c", "A lot.")]
    (tmp_path / "chats.jsonl").write_text("\n".join(chats))
    (tmp_path / "guards.yaml").write_text("verifiers: [{name: figures, supported: true}]")
    (tmp_path / "labels.csv").write_text("session_id,label\na,right\nb,wrong\nc,wrong\n")
    shown = cli(
        "check", "chats.jsonl", "--guards", "guards.yaml", "--labels", "labels.csv", status=1
    )
    assert "Bad answers not caught: 1" in shown.stdout

    traces = list(read_traces([tmp_path / "chats.jsonl"], Report()))
    first = next(step for step in traces[0].steps() if step.kind == "answer")
    labels = read_labels(tmp_path / "labels.csv") | {first.event_id: "wrong"}
    found = calibrate(traces, labels, Judging(load_gate(tmp_path / "guards.yaml")))
    assert (found.guards["figures"].bad[:2], found.gate.right[:2]) == ((2, 3), (0, 1))
    with pytest.raises(TracekitError, match="if a guard looks at answers"):
        calibrate(traces, labels, Judging(gate_from_text(GUARDS)))
