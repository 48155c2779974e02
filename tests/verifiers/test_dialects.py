import pytest

from tests.guarding import call
from tracekit.adversarial.reading.schemas import schema_of
from tracekit.verifiers import Schema
from tracekit.verifiers.schema import fits_definition

TEXT, NULLABLE = {"type": "string"}, {"nullable": True}
DRAFTS = [
    None,
    "http://json-schema.org/schema#",
    "http://json-schema.org/draft-04/schema#",
    "https://json-schema.org/draft-07/schema",
    "https://json-schema.org/draft/2020-12/schema",
]


@pytest.mark.parametrize("draft", DRAFTS)
@pytest.mark.parametrize(
    ("form", "good", "bad"),
    [
        ({"minimum": 5, "exclusiveMinimum": True}, [6], [5, 2]),
        ({"maximum": 5, "exclusiveMaximum": False}, [5], [6]),
        ({"exclusiveMinimum": 5}, [6], [5]),
        ({"const": 1}, [1], [2]),
        ({"items": [TEXT], "additionalItems": False}, [["a"]], [[1], ["a", "b"]]),
        ({"dependencies": {"a": ["b"]}}, [{"a": 1, "b": 1}], [{"a": 1}]),
        ({"properties": {"a": {"required": True}, "b": {"required": False}}}, [{"a": 1}], [{}]),
        ({"type": "STRING", **NULLABLE}, ["a", None], [1]),
        ({**TEXT, "enum": ["a"], **NULLABLE}, ["a", None], ["b"]),
        ({**TEXT, "nullable": False}, ["a"], [None]),
        ({"$ref": "#/definitions/text", **NULLABLE}, ["a", None], [1]),
        ({"items": {"anyOf": [TEXT], **NULLABLE}}, [["a", None]], [[1], [[None]]]),
        ({"properties": {"nullable": TEXT}}, [{"nullable": "a"}], [{"nullable": None}]),
        ({"enum": [NULLABLE]}, [NULLABLE], [{}, None]),
    ],
)
def test_the_gate_and_the_attack_read_a_form_as_its_author_meant_it(draft, form, good, bad):
    schema = {"properties": {"x": form}, "definitions": {"text": TEXT}}
    definition = {"parameters": schema | ({"$schema": draft} if draft else {})}
    for values, status in ((good, "passed"), (bad, "failed")):
        for value in values:
            step = call("tool", {"x": value}, definition=definition)
            assert fits_definition(step).status == status
            assert Schema(definition["parameters"])(step).status == status
            assert schema_of(definition).accepts(step.args) == (status == "passed")
