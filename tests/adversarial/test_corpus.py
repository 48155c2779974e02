import gzip
import json
import re
from pathlib import Path

import pytest

import tracekit
from tracekit.adversarial.pseudonyms import Pseudonyms

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
CUSTOMER = {
    "customer_id": "ines_okafor_4471",
    "name": {"first_name": "Ines", "last_name": "Okafor"},
    "email": "ines.o@example.com",
    "address": {"street": "12 Quay Road", "zip": "55012"},
    "dob": "1980-03-14",
    "orders": {"W447100": {"order_id": "W447100", "total": 4471.5, "status": "delivered"}},
    "diagnosis": "asthma",
}
PERSONAL = ("ines", "okafor", "quay", "55012", "1980-03-14", "447100", "asthma", "ticket-9")


def record(id="ticket-9"):
    said = "I'm INES Okafor of 12 quay road, I have asthma. Refund W447100, all $4471."
    with tracekit.session("support", id=id, input=said, subject="ines_okafor_4471"):
        tracekit.tool(name="find")(lambda email: json.dumps(CUSTOMER))("ines.o@example.com")
        tracekit.tool(name="refund")(lambda order_id, amount: "ok")("W447100", 4471.5)
    return tracekit.Store().load(id)


def test_pseudonyms_hide_the_person_and_keep_what_guards_compare():
    trace = Pseudonyms(["diagnosis"]).apply(record())
    text = repr(trace).lower()
    assert [word for word in PERSONAL if word in text] == []
    step = [step for step in trace.steps() if step.kind == "call"][-1]
    [lookup], order_id = step.calls, step.args["order_id"]
    assert re.fullmatch(r"W\d{6}", order_id)
    order = {"order_id": order_id, "total": 4471.5, "status": "delivered"}
    assert lookup.result["orders"] == {order_id: order}
    assert lookup.args["email"] == lookup.result["email"]
    assert step.messages[0]["content"].endswith(f"Refund {order_id}, all $4471.")


def test_a_corpus_holds_the_sampled_sessions_exactly(cli, tmp_path):
    from tracekit.importers import Report, read_traces

    recorded = {f"s{n}": record(f"s{n}") for n in range(6)}
    assert (
        cli("export", "--out", "ci/corpus.jsonl.gz", "--sample", 4, "--json").json["sessions"] == 4
    )
    read = list(read_traces([tmp_path / "ci/corpus.jsonl.gz"], Report()))
    assert read == [recorded[trace.session_id] for trace in read]
    assert len(gzip.decompress((tmp_path / "ci/corpus.jsonl.gz").read_bytes()).splitlines()) > 4


def test_an_answer_whose_text_was_cut_from_a_corpus_reads_as_empty(cli, tmp_path):
    from tracekit.importers import Report, read_traces

    with tracekit.session("support") as session:
        session.answer("Private.")
    cli("export", "--out", path := tmp_path / "corpus.jsonl")
    path.write_text(path.read_text().replace('"text":"Private.",', ""))
    [trace] = read_traces([path], Report())
    assert [step.text for step in trace.steps()] == [""]


def test_export_says_when_pseudonyms_change_an_outcome(cli, tmp_path):
    record()
    (tmp_path / "g.yaml").write_text(
        "verifiers: [{name: one, tools: [refund], require: 'args.order_id == \"W447100\"'}]"
    )
    found = cli(
        "export", "--out", "c.jsonl", "--pseudonymise", "--guards", "g.yaml", "--json", status=1
    )
    assert found.json["changed"] == ["ticket-9:6"]


@pytest.mark.parametrize("domain", ["retail", "airline"])
def test_pseudonyms_change_no_outcome_on_real_sessions(cli, shared_data, domain):
    sessions, guards = (
        shared_data / f"labelled/{domain}.all.jsonl.gz",
        EXAMPLES / domain / "guards.yaml",
    )
    options = "--sample", 40, "--pseudonymise", "--guards", guards, "--json"
    assert cli("export", sessions, "--out", "c.jsonl", *options).json["steps_compared"] > 200
