import asyncio
import json
import threading

import pydantic
import pytest

import tracekit
from tracekit.errors import StoreError
from tracekit.gate import load_gate


def raw(name, arguments, id="c1"):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return {"id": id, "type": "function", "function": {"name": name, "arguments": text}}


def test_a_denial_names_its_rule_and_the_guards_are_kept(refund, over_50, recorded, ran):
    with (
        tracekit.session("s", id="a", guards=over_50, context={"fraud": True}),
        pytest.raises(tracekit.Denied, match="Fraud review") as denied,
    ):
        refund("W1", 5)
    [decision], [kept] = recorded("a", "decision"), recorded("a", "guards")
    assert (decision.parent_id, decision.guards) == (denied.value.event_id, kept.guards)
    assert decision.rule == denied.value.rule is not None
    assert over_50.read_text() in kept.files.values()
    assert ran == []


def test_replaying_a_live_session_gives_the_recorded_decisions(guards, refund):
    path = guards("""
        limits: {repeats: 2}
        policy:
          - {allow: [get_order, refund], roles: [support]}
          - {deny: [refund], when: context.hour > 6}
          - {escalate: [refund], when: args.amount > 200}
        verifiers:
          - name: within-total
            tools: [refund]
            let: {order: 'latest("get_order", "order_id", args.order_id)'}
            require: args.amount > 0 && args.amount <= order.total
    """)
    get_order = tracekit.tool(name="get_order")(lambda order_id: {"total": 400})
    hours = iter(range(100))
    context = lambda: {"hour": next(hours)}  # noqa: E731
    with tracekit.session("s", id="a", guards=path, role="support", context=context):
        for amount in (5, None, 500, 300, 5, 5, float("nan"), 6):
            try:
                get_order("W1") if amount is None else refund("W1", amount)
            except tracekit.Blocked:
                continue
    trace, gate = tracekit.Store().load("a"), load_gate(path)
    live = [(e.outcome, e.rule) for e in trace.events if e.kind == "decision" and not e.mode]
    assert [gate.decide(step)[:2] for step in trace.steps() if step.kind == "call"] == live
    outcomes = ["deny", "allow", "deny", "escalate", "allow", "deny", "deny", "deny"]
    assert [outcome for outcome, _ in live] == outcomes


@pytest.mark.parametrize("arguments", ['{"order_id": "W1", "amo', "null", "[]", ""])
@pytest.mark.parametrize("gated", [True, False])
def test_arguments_that_are_no_object_are_never_read_as_empty(arguments, gated, ran):
    def wipe(everything: bool = True):
        ran.append(everything)

    with tracekit.session("s", **({"guards": lambda step: True} if gated else {})):
        reply = tracekit.Harness([wipe]).run(raw("wipe", arguments))
    assert (json.loads(reply["content"])["status"], ran) == ("denied", [])


@pytest.mark.parametrize("amount", [None, float("nan"), "999", float("inf")])
def test_a_deny_rule_on_a_value_that_is_no_number_denies(guards, ran, amount):
    path = guards("policy: [{allow: [pay]}, {deny: [pay], when: args.amount > 100}]")
    pay = tracekit.tool(name="pay")(lambda **fields: ran.append(fields))
    with tracekit.session("s", guards=path):
        for fields in ({"amount": amount}, {}):
            with pytest.raises(tracekit.Denied):
                pay(**fields)
    assert ran == []


def test_a_guard_that_raises_denies_and_is_recorded_as_an_error(refund, recorded, ran):
    with tracekit.session("s", id="a", guards=lambda step: 1 / 0), pytest.raises(tracekit.Denied):
        refund("W1", 5)
    assert (recorded("a", "decision")[0].error, ran) == (True, [])


def test_a_slow_guard_holds_back_its_own_tool_and_no_other(refund, send_email, ran):
    thinking, release = threading.Event(), threading.Event()

    def guard(step):
        if step.tool == "refund":
            thinking.set()
            release.wait(60)
        return step.tool != "refund"

    async def main():
        async with tracekit.session("s", guards=guard):
            slow = asyncio.create_task(asyncio.to_thread(refund, "W1", 5))
            await asyncio.to_thread(thinking.wait, 60)
            send_email("hi")
            release.set()
            with pytest.raises(tracekit.Denied):
                await slow

    asyncio.run(main())
    assert ran == ["hi"]


def test_a_context_provider_that_fails_denies(refund, ran):
    with (
        tracekit.session("s", guards=lambda step: True, context=lambda: {}["down"]),
        pytest.raises(tracekit.Denied, match="context could not be read"),
    ):
        refund("W1", 5)
    assert ran == []


def test_shadow_mode_records_what_would_have_been_stopped(guards, refund, recorded, ran):
    with tracekit.session("s", id="a", guards=guards("{mode: shadow, policy: [{deny: [refund]}]}")):
        refund("W1", 5)
    [decision] = recorded("a", "decision")
    assert (decision.outcome, decision.mode, ran) == ("deny", "shadow", [5])


def test_a_tool_does_not_run_unless_its_call_is_on_record(refund, ran, monkeypatch, rows):
    with tracekit.session("s") as session:
        refund("W1", 1)
        with monkeypatch.context() as patch:
            patch.setattr(type(session._live.log._writer), "append", _disk_full)
            with pytest.raises(StoreError):
                refund("W1", 2)
        refund("W1", 3)
    assert ran == [1, 3]
    assert rows("select count(*), count(result) from tool_calls") == [(2, 2)]


def _disk_full(*args, **options):
    raise StoreError("disk full")


def test_the_harness_replies_in_the_form_of_the_call(refund):
    harness, args = tracekit.Harness([refund]), {"order_id": "W1", "amount": 5}
    text = '{"refunded":5.0}'
    with tracekit.session("s"):
        chat = harness.run(raw("refund", args))
        block = harness.run({"type": "tool_use", "id": "t", "name": "refund", "input": args})
        item = {"type": "function_call", "call_id": "r", "name": "refund"}
        output = harness.run({**item, "arguments": json.dumps(args)})
    assert chat == {"role": "tool", "tool_call_id": "c1", "content": text}
    assert block == {"type": "tool_result", "tool_use_id": "t", "content": text, "is_error": False}
    assert output == {"type": "function_call_output", "call_id": "r", "output": text}


class Address(pydantic.BaseModel):
    city: str


def test_the_harness_builds_declared_classes_and_reports_failures(rows):
    async def ship(to: Address):
        """Ship the order."""
        return {"Oslo": "shipped"}[to.city]

    harness = tracekit.Harness([ship])
    assert harness.tools[0]["function"]["description"] == "Ship the order."

    async def main():
        async with tracekit.session("s"):
            calls = [raw("ship", {"to": {"city": city}}, city) for city in ("Oslo", "Rome")]
            return [(await harness.arun(call))["content"] for call in calls]

    assert asyncio.run(main()) == ["shipped", '{"status":"error","reason":"KeyError: \'Rome\'"}']
    assert rows("select status from tool_calls order by seq") == [("ok",), ("error",)]


def test_an_oversized_result_is_cut_for_the_model_and_whole_in_the_trace(guards, recorded):
    read = tracekit.tool(name="read")(lambda: "x" * 500)
    with tracekit.session("s", id="a", guards=guards("limits: {result_chars: 10}")):
        shown = [read(), tracekit.Harness([read]).run(raw("read", {}))["content"]]
    assert shown == ["x" * 10 + "\n[cut: the first 10 of 500 characters are shown]"] * 2
    assert [len(result.result) for result in recorded("a", "tool_result")] == [500, 500]
