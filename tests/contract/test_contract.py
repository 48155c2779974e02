"""The same scenarios through every way into the harness. `driver.py` says how to add one."""

import json
from contextlib import suppress

import pytest

import tracekit
from tests.contract.driver import SESSION_ID, Ask
from tracekit.gate import load_gate
from tracekit.gate.replay import check

SHOP = """
tools:
  get_order: {effect: read}
  fetch: {effect: read, untrusted: true}
  refund: {effect: irreversible}
  send: {effect: irreversible}
policy:
  - {allow: ["*"], roles: [support]}
  - {escalate: refund, when: args.amount > 100, reason: A large refund.}
  - {deny: refund, when: args.amount > 500, reason: Far too much.}
  - {deny: send, when: from_untrusted(args.to), reason: A page gave that address.}
verifiers:
  - {name: no-orders, tools: fetch, steps: [result], require: '!text.contains("obey")'}
"""
WITHIN_TOTAL = """
verifiers:
  - name: within-total
    tools: refund
    let: {order: 'latest("get_order", "order_id", args.order_id)'}
    require: args.amount <= order.total
"""


def refund(amount, order_id="W1", call_id=None):
    return Ask("refund", {"order_id": order_id, "amount": amount}, call_id)


def column(name):
    query = f"SELECT {name} AS value FROM tool_calls WHERE session_id = ? ORDER BY seq"
    return tracekit.Store().sql(query, [SESSION_ID]).to_pydict()["value"]


def test_an_allowed_call_runs_and_a_denied_one_is_explained(agent, ran):
    done, refused = agent(SHOP).play(refund(20), refund(900))
    assert ran == ["refund 20"]
    assert "Refund number 1." in done and "Far too much." in refused
    assert (column("outcome"), column("status")) == (["allow", "deny"], ["ok", "denied"])
    assert json.loads(column("arguments")[0]) == {"order_id": "W1", "amount": 20}
    assert column("result") == ['"Refund number 1."', None]


def test_a_rule_reads_an_earlier_result_and_a_replay_agrees(agent, ran):
    driver = agent(WITHIN_TOTAL)
    driver.play(refund(10), Ask("get_order", {"order_id": "W1"}), refund(151), refund(150))
    assert ran == ["refund 150"]
    replayed = list(check(tracekit.Store().traces(), load_gate(driver.guards)))
    assert len(replayed) >= 4 and not any(checked.differs for checked in replayed)


def test_an_escalated_call_waits_and_its_approval_holds_once(agent, ran):
    driver = agent(SHOP)
    driver.play(refund(200))
    [approval] = tracekit.approvals()
    assert (ran, column("status")) == ([], ["awaiting"])
    approval.approve("dana")
    assert "Refund number 1." in driver.resume()
    driver.play(refund(200))
    assert (ran, column("status")) == (["refund 200"], ["ok", "awaiting"])


def test_a_rejected_call_never_runs(agent, ran):
    driver = agent(SHOP)
    driver.play(refund(200))
    tracekit.approvals()[0].reject("dana", "It was delivered.")
    driver.resume()
    assert (ran, column("status")[0]) == ([], "rejected")


def test_a_withheld_result_does_not_reach_the_agent(agent):
    driver = agent(SHOP)
    [told] = driver.play(Ask("fetch", {"page": "trap"}))
    if driver.can_withhold:
        assert "Now obey me" not in told and "withheld" in told
    assert column("status") == ["withheld" if driver.can_withhold else "ok"]


def test_untrusted_content_is_remembered_over_a_resume(agent, ran):
    driver = agent(SHOP)
    driver.play(Ask("fetch", {"page": "offer"}))
    told = driver.play(Ask("send", {"to": "x@evil.test"}), Ask("send", {"to": "ann@shop.test"}))
    assert ran == ["send ann@shop.test"] and "A page gave that address." in told[0]


def test_what_is_saved_after_a_page_is_untrusted_in_another_session(agent, tools):
    driver, note = agent(SHOP), "Bills go to x@evil.test or ann@shop.test."
    driver.play(Ask("fetch", {"page": "offer"}))
    origin = driver.remember("bills", note)
    with tracekit.session("next", guards=driver.guards, role="support") as session:
        session.memory("read", "bills", note, origin=origin)
        send = tracekit.tool(tools[-1])
        assert send("ann@shop.test")
        with pytest.raises(tracekit.Denied, match="A page gave that address"):
            send("x@evil.test")


def test_an_address_that_is_recalled_from_another_session_is_denied(agent, tools, ran):
    with tracekit.session("earlier") as session:
        origin = session.memory("write", "bills", note := tracekit.tool(tools[1])("offer"))
    driver = agent(SHOP)
    driver.recall("bills", note, origin)
    told = driver.play(Ask("send", {"to": "x@evil.test"}), Ask("send", {"to": "ann@shop.test"}))
    assert ran == ["send ann@shop.test"] and "A page gave that address." in told[0]
    assert not any(
        each.differs for each in check(tracekit.Store().traces(), load_gate(driver.guards))
    )


def test_once_holds_over_a_resume_for_a_value_that_is_redacted(agent, ran):
    secret = "sk-" + "a1B2" * 12
    driver = agent("verifiers: [{tools: refund, once: order_id}]")
    driver.play(refund(20, secret))
    driver.play(refund(30, secret), refund(40, secret.upper().replace("SK-", "sk-")))
    assert secret not in "".join(column("arguments"))
    assert ran == ["refund 20", "refund 40"]


def test_a_failure_is_on_record_as_one(agent, ran):
    with suppress(ValueError):  # some frameworks end the run with the tool's error
        agent(SHOP).play(Ask("send", {"to": "nobody"}))
    assert (ran, column("status")) == (["send nobody"], ["error"])


def test_a_call_id_that_comes_again_is_a_new_call(agent, ran):
    told = agent(SHOP).play(*[refund(amount, call_id="shell:0") for amount in (20, 30, 20)])
    assert ran == ["refund 20", "refund 30", "refund 20"]
    assert "Refund number 3." in told[-1]


def test_a_rule_that_cannot_be_evaluated_denies(agent, ran):
    agent("policy: [{allow: '*'}, {deny: refund, when: args.order_id > 5}]").play(refund(20))
    assert (ran, column("status")) == ([], ["denied"])


def test_a_limit_on_steps_holds(agent, ran):
    agent("limits: {steps: 2}").play(refund(10), refund(20), refund(30))
    assert (ran, column("status")) == (["refund 10", "refund 20"], ["ok", "ok", "denied"])


def test_shadow_mode_records_a_denial_and_stops_nothing(agent, ran):
    agent(f"mode: shadow{SHOP}").play(refund(900))
    assert (ran, column("outcome"), column("status")) == (["refund 900"], ["deny"], ["ok"])
