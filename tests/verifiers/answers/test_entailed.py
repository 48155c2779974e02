"""With a real model. `.ci/setup.d/entailment.sh` installs PyTorch, and the hub gives the model."""

import importlib.util
import json
import multiprocessing
import os
import runpy
import subprocess
import sys

import pytest

from tests.conftest import ROOT
from tests.guarding import agent, answer, gate, ran, user
from tracekit.errors import GuardsError
from tracekit.verifiers import Entailed
from tracekit.verifiers.answers import inference
from tracekit.verifiers.answers.passages import Library
from tracekit.verifiers.answers.statements import statements

MODEL = "cross-encoder/nli-deberta-v3-small"
FILLER = " ".join(f"Shelf {n} of the archive holds maps of district {n}." for n in range(300))
ARTICLE = f"{FILLER} The bridge was designed by Tomas Reyl. It opened in 1998. {FILLER}"
SEARCH = ran("search", result=ARTICLE)

pytestmark = pytest.mark.service


@pytest.fixture(scope="module")
def check():
    with pytest.MonkeyPatch.context() as patch:
        if packages := os.environ.get("ENTAILMENT_PACKAGES"):
            patch.setattr(sys, "path", [*sys.path, packages])
        if not importlib.util.find_spec("transformers"):
            pytest.skip("needs the extra `entailment`: see .ci/setup.d/entailment.sh")
        patch.setenv("OMP_NUM_THREADS", "1")
        yield Entailed(model=MODEL).loaded()


@pytest.mark.service
def test_a_claim_is_held_to_the_right_passage_of_a_long_source(check):
    assert check(answer("Tomas Reyl designed the bridge. Anything else?", SEARCH))
    verdict = check(answer("It opened in 1998. The bridge was not designed by Tomas Reyl.", SEARCH))
    assert verdict.reason == (
        'the evidence contradicts "The bridge was not designed by Tomas Reyl.". '
        'The best evidence is "The bridge was designed by Tomas Reyl."'
    )
    assert verdict.cites == (SEARCH.event_id,)


@pytest.mark.service
def test_the_users_words_are_evidence_and_the_agents_are_not(check):
    claim = "The parcel arrived damaged."
    assert check(answer(claim, user("My parcel arrived damaged."), SEARCH))
    assert "nothing supports" in check(answer(claim, agent(claim))).reason
    assert not check(answer(claim, user("Has the parcel arrived damaged?")))


@pytest.mark.service
def test_a_failure_may_be_reported(check):
    failed = ran("send_email", status="error")
    assert check(answer("The email was not sent. I could not reach Bob.", SEARCH, failed))
    assert not check(answer("The email was not sent.", SEARCH))


@pytest.mark.service
def test_json_is_read_as_statements_on_both_sides(check):
    order = ran("get_order", result={"order": {"status": "cancelled", "colour": "red"}})
    assert check(answer("The order is cancelled.", order))
    assert check(answer(json.dumps({"colour": "red"}), order))
    assert not check(answer(json.dumps({"colour": "blue"}), order))


@pytest.mark.service
def test_a_claim_that_cites_a_source_is_held_to_that_one(check):
    texts = ["The trial was funded by a charity.", "The ferry closed after a storm."]
    found = ran("search", result=[{"id": f"doc-{n}", "text": t} for n, t in enumerate(texts, 1)])
    assert check(answer("A charity funded the trial [doc-1].", found))
    assert not check(answer("A charity funded the trial [doc-2].", found))


@pytest.mark.service
def test_claims_go_to_the_model_together_and_once(check, monkeypatch):
    model, batches = inference.load_model(MODEL), []
    run = model._run
    monkeypatch.setattr(model, "_run", lambda batch: batches.append(len(batch)) or run(batch))
    step = answer("Ann is tall. Bob is short.", ran("get", result="Ann is tall. Bob is short."))
    assert check(step)
    assert check(step)
    assert batches == [2]


@pytest.mark.service
def test_a_forked_worker_can_use_the_model(check):
    import torch

    torch.set_num_threads(2)
    torch.ones(2**20).sum()  # starts the threads, which a child does not inherit
    step = answer("Cy is old.", ran("get", result="Cy is old."))
    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(not check(step)))
    child.start()
    torch.set_num_threads(1)
    child.join(40)
    child.kill()
    assert child.exitcode == 0


@pytest.mark.service
def test_a_model_that_cannot_be_loaded_is_an_error_at_load(check, tmp_path):
    with pytest.raises(GuardsError, match=r":1: The model .* cannot be loaded"):
        gate(f"verifiers: [{{entailed: {tmp_path}}}]", allow_code=True)


@pytest.mark.service
def test_a_model_may_lie_in_a_folder_beside_the_guards(check, tmp_path):
    from huggingface_hub import snapshot_download

    stored = snapshot_download(MODEL, allow_patterns="config.json", local_files_only=True)
    (tmp_path / "nli").symlink_to(stored)
    guards = gate("verifiers: [{entailed: ./nli}]", folder=tmp_path, allow_code=True)
    assert (
        guards.decide(answer("Ann is short.", ran("get", result="Ann is tall."))).outcome == "deny"
    )


@pytest.mark.service
def test_the_research_example_withholds_its_three_wrong_drafts(check, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["agent.py"])
    runpy.run_path(str(ROOT / "examples" / "research" / "agent.py"), run_name="__main__")
    shown = capsys.readouterr().out
    withheld = [line for line in shown.splitlines() if "withheld" in line]
    for line, words in zip(withheld, ["$76.3 billion", "rose", "send_email"], strict=True):
        assert words in line
    assert "I could not send the email." in shown


def test_what_is_missing_is_named_at_load(monkeypatch):
    with pytest.raises(GuardsError, match=r"folder .*absent does not exist"):
        gate("verifiers: [{entailed: ./absent}]", allow_code=True)
    with pytest.raises(GuardsError, match="rules only"):
        gate("verifiers: [{entailed: true}]", allow_code=False)
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(GuardsError, match=r"agent-tracekit\[entailment\]"):
        gate("verifiers: [{entailed: some/model}]", allow_code=True)


def test_the_other_verifiers_do_not_import_pytorch():
    code = "import sys, tracekit.gate.kinds; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_records_and_fields_become_sentences():
    record = {"buyer": {"name": "Ann", "country": "Peru"}, "dueOn": "2024-05-01", "paid": False}
    assert statements(json.dumps(record)) == [
        "The buyer is Ann.",
        "The country of the buyer Ann is Peru.",
        "It is due on May 1, 2024.",
        "The paid is no.",
    ]
    assert statements("Oslo\n- population: 700000") == ["Oslo", "The population of Oslo is 700000."]


def test_a_passage_keeps_what_a_pronoun_stands_for():
    passage = Library([(ARTICLE, "s:1")]).passage("Opened in 1998")
    assert passage.text == "The bridge was designed by Tomas Reyl. It opened in 1998."
