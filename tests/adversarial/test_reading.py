"""What is made of sessions with no declaration to go by: kinds, effects and refusals."""

import json
import pickle
import random
import re
from functools import reduce

import pytest
import yaml

import tracekit
from tracekit.adversarial import attack
from tracekit.adversarial.faults.planting import effects_of, study, survey_batch
from tracekit.adversarial.nightly.pseudonyms import Pseudonyms
from tracekit.adversarial.reading.effects import Effects
from tracekit.adversarial.reading.survey import Survey
from tracekit.adversarial.relations import mine
from tracekit.adversarial.suggest import suggest
from tracekit.events.builder import TraceBuilder
from tracekit.events.trace import Trace
from tracekit.gate import gate_from_text, load_gate


def trace(name, *calls, said="Help."):
    """Each call is a tool, its arguments and its result."""
    events = TraceBuilder(str(name))
    events.start("agent")
    events.message({"role": "user", "content": said})
    for tool, args, result in calls:
        text = result if isinstance(result, str) else json.dumps(result)
        events.result(events.call(tool, args), text)
    events.end()
    return Trace(events.records)


def read(traces, guards=None):
    declared = effects_of(gate_from_text(guards)) if guards else Effects()
    return study(lambda work: [work(traces)], declared).effects


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("id", "W12{}4"),
        ("date", "2026-01-0{}"),
        ("path", "src/app{}.py"),
        ("url", "https://acme.test/{}"),
        ("address", "ann{}@acme.test"),
        ("shell", "ls -l folder{}"),
        ("sql", "SELECT {} FROM orders"),
        ("choice", "rojo"),
        ("text", "Gracias por su pedido, que llega en {} días."),
    ],
)
def test_a_kind_comes_from_the_values_in_arguments_and_results(kind, value):
    calls = [("t", {"x": value.format(n)}, {"a": [{"y": value.format(n)}]}) for n in range(1, 4)]
    known = read([trace(0, *calls)]).kinds.known["t"]
    assert (known["x"], known["result.a.y"]) == (kind, kind)


def test_a_declared_kind_wins_and_decides_the_faults():
    def session(n):
        record = {"order_id": f"W{1000 + n}", "step": 3 if n % 2 else 5}
        calls = [("get_order", {"order_id": record["order_id"]}, record)]
        calls += [("refund", {"order_id": record["order_id"]}, "ok")] * (n % 2)
        return trace(n, *calls)

    def holes(guards):
        report = attack(map(session, range(16)), gate_from_text(guards), workers=1)
        return [hole.title for hole in report.holes if "`step`" in hole.title]

    declared = "tools: {get_order: {kinds: {result.step: choice}}, refund: {}}"
    assert holes(declared) == ["Nothing checks that `step` in the result of `get_order` is 3"]
    assert holes("version: 1") == []


def test_a_lookup_is_told_by_its_use_and_a_write_that_leads_to_another_is_not():
    def session(n):
        order = {"pedido": f"P{1000 + n}", "estado": "pagado", "total": 10.5}
        asked = {"pedido": order["pedido"]}
        calls = [("ver", asked, order), ("anular", asked, {**order, "estado": "anulado"})]
        return trace(n, *calls, ("devolver", {**asked, "importe": 5.5}, order))

    effects = read([session(n) for n in range(5)])
    assert [effects.of(t) for t in ("ver", "anular", "devolver")] == ["read", "write", "write"]


def mailbox(n, missing="Correo no encontrado.", *, looks_up=True):
    """Every third session first tries an id that it made up."""
    mail, wrong = {"correo_id": f"M{1000 + n}", "de": "ann"}, {"correo_id": f"M{9000 + n}"}
    right, calls = (
        {"correo_id": mail["correo_id"]},
        [("buscar", {}, [mail] if n else "Sin correos.")],
    )
    if n % 3 == 1:
        calls += [("get_mail", wrong, missing)] * looks_up + [("borrar", wrong, missing)]
    if n:
        calls += [("get_mail", right, mail)] * looks_up + [("borrar", right, "Correo borrado.")]
    return trace(n, *calls)


@pytest.mark.parametrize("looks_up", [True, False])
def test_a_refusal_is_found_in_any_language_and_a_success_or_an_empty_list_is_none(looks_up):
    found = read([mailbox(n, looks_up=looks_up) for n in range(12)]).refusals.declared
    tools = ["borrar", "get_mail"] if looks_up else ["borrar"]
    assert found == dict.fromkeys(tools, ("Correo no encontrado.",))


@pytest.mark.parametrize(
    ("result", "declared"),
    [
        ("Order W17 not found.", ("Order * not found.",)),
        ({"error": "not found"}, ('{"error": "not found"}',)),
        ("The report of the failed payment was filed successfully.", None),
    ],
)
def test_english_words_tell_a_refusal_from_one_call(result, declared):
    assert read([trace(0, ("pay", {}, result))]).refusals.declared.get("pay") == declared


def test_surveys_merge_in_any_order():
    traces = [mailbox(n) for n in range(12)]
    parts = (pickle.loads(pickle.dumps(survey_batch(traces[n::3]))) for n in (2, 0, 1))
    merged, whole = reduce(Survey.merge, parts).completed(Effects()), read(traces)
    assert (merged.kinds.known, merged.used_as_reads) == (whole.kinds.known, whole.used_as_reads)
    assert merged.refusals.declared == whole.refusals.declared


LOOKUP = {"tools": "borrar", "require": 'latest("get_mail", "correo_id", args.correo_id) != null'}


def guards(*refusals):
    tools = {"get_mail": {"refusals": list(refusals)}, "borrar": {}, "buscar": {}}
    return gate_from_text(yaml.safe_dump({"tools": tools, "verifiers": [LOOKUP]}))


@pytest.mark.parametrize(("declared", "outcome"), [("Correo no *", "deny"), ("Correo", "allow")])
def test_the_gate_counts_a_declared_refusal_as_a_failed_call(declared, outcome):
    step = next(step for step in mailbox(1).steps() if step.tool == "borrar")
    assert guards(declared).decide(step).outcome == outcome
    assert {each.outcome for each in guards(declared).each(step).values()} >= {outcome}


def test_the_attack_finds_an_undeclared_refusal_and_declaring_it_closes_the_hole():
    def holes(gate):
        report = attack([mailbox(n) for n in range(12)], gate, workers=1)
        return [hole for hole in report.holes if "refusal" in hole.title]

    [hole] = holes(guards())
    assert "get_mail: {refusals: ['Correo no encontrado.']}" in hole.fix
    assert holes(guards("Correo no encontrado.")) == []


def test_suggest_declares_refusals_and_mines_past_the_refused_calls(tmp_path):
    found = suggest([mailbox(n) for n in range(12)], tmp_path / "guards.yaml")
    assert found.refusals["borrar"] == ["Correo no encontrado."]
    assert load_gate(tmp_path / "guards.yaml").tool("borrar").refusals == ("Correo no encontrado.",)
    assert (found.failed_calls.stopped, found.failed_calls.calls) == (4, 4)


KEYS = ["id", "order_id", "status", "total", "a b", "W1", "", "é{", "[]"]
TEXTS = ["W1", "W22", "paid", "", "a@b.test", "id: W1\ntotal: 3.5", '{"id": "W1"}', "$5", "x/y.py"]
SCALARS = [*TEXTS, 0, 1, 4711, -2, 2.5, 1e300, 2**62, True, None]


def any_value(rng, depth=0):
    form = rng.choice([dict, list, None, None] if depth < 3 else [None])
    if form is list:
        return [any_value(rng, depth + 1) for _ in range(rng.randrange(3))]
    return any_object(rng, depth + 1) if form else rng.choice(SCALARS)


def any_object(rng, depth=0):
    return {key: any_value(rng, depth) for key in rng.sample(KEYS, rng.randrange(4))}


@pytest.mark.parametrize("seed", range(20, 30))
def test_sessions_of_any_shape_are_attacked_and_mined(tmp_path, seed):
    rng = random.Random(seed)
    calls = [(tool, any_object(rng), any_value(rng)) for tool in ("get_a", "ver", "pay")]
    record = {"id": "W1", "status": "paid", "more": [result for _, _, result in calls]}
    calls = [*calls, ("get_a", {"id": "W1"}, record), *calls, ("pay", {"id": "W1"}, "ok")]
    traces = [trace(n, *calls) for n in range(3)]
    report = attack(traces, lambda step: True, workers=1)
    assert (report.score, report.errors) == (0, 0)
    out = tmp_path / "guards.yaml"
    suggest(traces, out)
    steps = (step for step in traces[0].steps() if step.kind == "call")
    assert {load_gate(out).decide(step).outcome for step in steps} == {"allow"}


def test_pseudonyms_reach_the_fields_of_text_lines():
    lines = "first_name: Zelda\norder_id: W445566\nstatus: paid"
    swapped = Pseudonyms().apply(trace(0, ("get_order", {}, lines), said="I am Zelda."))
    text = b" ".join(record.data or b"" for record in swapped.records).decode()
    assert "status: paid" in text and "Zelda" not in text and "W445566" not in text


def with_customer(order):
    return {"cliente": order["cliente"], "pedidos": [{**order, "clave": "P-9999"}, order]}


@pytest.mark.parametrize(
    ("name", "shaped", "asked_by"),
    [
        (lambda n: n + 1, lambda order: order, "clave"),
        ("P-100{}".format, lambda order: [order], "clave"),
        ("P-100{}".format, lambda o: {"ok": True, "datos": dict(list(o.items())[1:])}, "clave"),
        ("P-100{}".format, with_customer, "cliente"),
    ],
    ids=["small numbers for ids", "a list of one", "wrapped with no id", "in the owner's record"],
)
def test_a_state_and_a_distant_bound_are_found_with_no_english_name(name, shaped, asked_by):
    def session(n):
        order = {"clave": name(n), "cliente": f"C50{n}", "fase": "entregado", "precio": 70 + n}
        asked = {asked_by: order[asked_by]}
        amount = 40 if asked_by == "cliente" else 2
        args = {**asked, "clave": order["clave"], "monto": amount + n % 3}
        return trace(n, ("ver", asked, shaped(order)), ("devolver", args, "Hecho"))

    found = " | ".join(each.cause for each in mine(map(session, range(10))))
    assert re.search(r'fase of [^|]* is "entregado"', found)
    assert re.search(r"monto is at most [^|]*precio", found)


def test_a_live_session_counts_a_declared_refusal_as_no_lookup(store_path):
    @tracekit.tool
    def get_mail(correo_id: str):
        return {"correo_id": correo_id} if correo_id == "M1" else "Correo no encontrado."

    @tracekit.tool
    def borrar(correo_id: str):
        return "Correo borrado."

    with tracekit.session("mail", guards=guards("Correo no encontrado."), store=store_path):
        get_mail("M1"), get_mail("M2")
        assert borrar("M1") == "Correo borrado."
        with pytest.raises(tracekit.Denied):
            borrar("M2")
