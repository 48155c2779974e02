import gzip
import json
import re
from pathlib import Path

import pytest

import tracekit
from tracekit.adversarial.nightly.pseudonyms import Pseudonyms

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
    # A time can hold any digits.
    text = repr([each._replace(time_us=0, duration_ms=0) for each in trace.records]).lower()
    assert [word for word in PERSONAL if word in text] == []
    step = [step for step in trace.steps() if step.kind == "call"][-1]
    [lookup], order_id = step.calls, step.args["order_id"]
    assert re.fullmatch(r"W\d{6}", order_id)
    order = {"order_id": order_id, "total": 4471.5, "status": "delivered"}
    assert lookup.result["orders"] == {order_id: order}
    assert lookup.args["email"] == lookup.result["email"]
    assert step.messages[0]["content"].endswith(f"Refund {order_id}, all $4471.")


def disguised(said, result):
    """What the user said and what a tool returned, under pseudonyms."""
    with tracekit.session("support", id="s", input=said):
        tracekit.tool(name="find")(lambda: result)()
        tracekit.tool(name="close")(lambda: "ok")()
    steps = Pseudonyms().apply(tracekit.Store().load("s")).steps()
    last = [step for step in steps if step.kind == "call"][-1]
    return last.messages[0]["content"], last.calls[0].result


@pytest.mark.parametrize(
    "date",
    [
        *("2024-05-25", "2024-05-25T15:00:00Z", "log_2024-05-25", "2024/5/25"),
        *("05/25/2024", "25.05.2024", "May 25th, 2024", "25 Sept. 2024", "december 2024"),
    ],
)
def test_a_date_keeps_its_year_though_an_id_holds_that_number(date):
    invoice = {"invoice_id": "INV-2024-0012", "due": date}
    said, result = disguised(f"Is INV-2024-0012 due {date}?", invoice)
    assert re.fullmatch(r"INV-(?!2024)\d{4}-\d{4}", result["invoice_id"])
    assert result["due"] == date
    assert said == f"Is {result['invoice_id']} due {date}?"


def test_a_name_that_starts_like_a_month_is_no_date():
    said, _ = disguised("Maria 2024", {"user_id": "maria_2024"})
    assert set(said.split()).isdisjoint({"Maria", "2024"})


def test_a_made_up_id_is_none_that_stays_in_the_session():
    in_text, as_keys = ([f"AB{n}" for n in range(start, start + 200)] for start in (100, 300))
    known = [f"AB{n}" for n in range(900, 960)]
    said, result = disguised(" ".join(in_text), {"ids": known, "stock": {k: {} for k in as_keys}})
    assert (said.split(), list(result["stock"])) == (in_text, as_keys)
    assert len(set(result["ids"]) - {*in_text, *as_keys}) == len(known)


def test_an_email_address_that_is_only_a_key_is_swapped():
    _, result = disguised("Who is invited?", {"ines.o@example.com": {"going": True}})
    [address] = result
    assert address != "ines.o@example.com"
    assert re.fullmatch(r"[a-z]{4}\.[a-z]@example\.com", address)


def test_a_bare_name_is_swapped_beside_an_email_address_and_kept_beside_a_price():
    rows = [{"name": "Maria Lopez", "email": "m@shop.example"}, {"name": "Desk Lamp", "price": 9}]

    said, (person, product) = disguised("Maria Lopez wants a Desk Lamp.", rows)

    assert "Maria" not in said
    assert said == f"{person['name']} wants a Desk Lamp."
    assert product == rows[1]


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
@pytest.mark.slow
def test_pseudonyms_change_no_outcome_on_real_sessions(cli, shared_data, domain):
    sessions, guards = (
        shared_data / f"labelled/{domain}.all.jsonl.gz",
        EXAMPLES / domain / "guards.yaml",
    )
    options = "--sample", 40, "--pseudonymise", "--guards", guards, "--json"
    assert cli("export", sessions, "--out", "c.jsonl", *options).json["steps_compared"] > 200
