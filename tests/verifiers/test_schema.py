import select
import socket

import pytest
from pydantic import BaseModel

from tests.guarding import answer, call, gate, result
from tracekit.errors import GuardsError
from tracekit.verifiers import Schema

AMOUNT = {"type": "object", "properties": {"amount": {"type": "number"}}, "required": ["amount"]}
DEFINED = {"definition": {"parameters": AMOUNT}, "offered": frozenset({"refund"})}


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("version: 1", "allow"),
        ("tools: {refund: {effect: write}}", "deny"),
        ("tools: {refund: {schema: {}}}", "allow"),
        ("tools: {refund: {schema: {required: [amount]}}}", "allow"),
        ("tools: {refund: {schema: {required: [order_id]}}}", "deny"),
        ("verifiers: [{schema: definition}]", "deny"),
    ],
)
def test_a_listed_tool_is_held_to_its_schema_or_else_to_its_definition(text, outcome):
    assert gate(text).decide(call("refund", {"amount": "20"}, **DEFINED)).outcome == outcome


def test_a_misfit_names_the_place():
    reason = Schema(AMOUNT)(call("refund", {"amount": "20"})).reason
    assert reason == 'args.amount: "20" is not of type "number"'


@pytest.mark.parametrize("amount", [float("nan"), float("inf"), True, b"1"])
def test_what_json_cannot_hold_is_neither_a_number_nor_null(amount):
    schema = Schema({"properties": {"amount": {"type": ["number", "null"]}}})
    assert schema(call("refund", {"amount": amount})).status == "failed"


def test_a_tool_that_the_model_was_never_offered_is_refused():
    step = call("refnd", offered=frozenset({"refund"}))
    assert 'Did you mean "refund"?' in gate("verifiers: [{schema: definition}]").decide(step).reason


def test_a_reference_is_never_fetched(tmp_path):
    (tmp_path / "any.json").write_text("{}")
    with socket.create_server(("127.0.0.1", 0)) as server:
        for url in (f"http://127.0.0.1:{server.getsockname()[1]}/s", f"file://{tmp_path}/any.json"):
            with pytest.raises(GuardsError, match="stands alone"):
                Schema({"$ref": url})
            step = call(definition={"parameters": {"$ref": url}})
            assert gate("tools: {refund: }").decide(step)[::3][:2] == ("deny", True)
        assert select.select([server], [], [], 0)[0] == []


def test_a_schema_that_refers_to_itself_ends():
    assert Schema({"$ref": "#", "required": ["a"]})(call()).status == "failed"


class Order(BaseModel):
    total: float


def test_results_and_answers_fit_a_pydantic_model():
    schema = Schema(Order)
    assert schema(result("get", {"total": 4})) and schema(answer('{"total": 4.5}'))
    assert schema(result("get", {"total": "4"})).reason.startswith("result.total: ")
    assert not schema(answer("Four."))
    assert schema(result("get", "Error", failed=True)).status == "not_applicable"
