import json

import jsonschema
import pytest

import tracekit
from tests.importers.samples import calls_of, chat, read, write_lines
from tests.integrations.otel.test_processor import summary
from tests.integrations.otel.test_serve import serving
from tracekit import Store, TracekitError
from tracekit.integrations.otel import export_otlp
from tracekit.integrations.otel.export import session_spans


@pytest.fixture
def imported(tmp_path):
    return read(write_lines(tmp_path / "a.jsonl", [chat(id="s")]))[0]


def test_a_session_survives_the_trip_to_a_backend_and_a_refusal_is_an_error(imported):
    with serving(TRACEKIT_SERVE_TOKEN="key") as (_, url):
        base = url.removesuffix("/v1/traces")
        with pytest.raises(TracekitError, match="took 0 spans and no more"):
            export_otlp([imported], base)
        for _ in range(2):
            assert export_otlp([imported], base, headers={"Authorization": "Bearer key"}) == (1, 4)
    assert summary(Store().load("s")) == summary(imported)
    assert len(calls_of(imported)) == 1


def test_decisions_and_verdicts_are_spans_below_their_call():
    @tracekit.tool
    def refund(amount): ...

    def modest(step):
        return tracekit.Verdict.failed("too much")

    with tracekit.session("support", guards=modest) as session, pytest.raises(tracekit.Denied):
        refund(900)
    call, verdict, decision, root = session_spans(Store().load(session.id))
    assert verdict.parent.span_id == decision.parent.span_id == call.context.span_id
    assert call.parent.span_id == root.context.span_id
    assert (verdict.name, decision.name) == ("verdict modest failed", "decision modest deny")
    assert "too much" in decision.attributes["tracekit.reason"]


def test_messages_follow_the_published_schemas(imported, shared_data):
    chats = [span for span in session_spans(imported) if span.name == "chat"]
    assert len(chats) == 2
    for side in ("input", "output"):
        schema = json.loads((shared_data / f"schemas/gen-ai-{side}-messages.json").read_text())
        for span in chats:
            jsonschema.validate(json.loads(span.attributes[f"gen_ai.{side}.messages"]), schema)
