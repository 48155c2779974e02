"""A session decides the same after it has been read back, redacted, erased or deleted."""

import shutil

import pytest

import tracekit
from tests.harness.conftest import outcome
from tracekit.store import Redaction, Store
from tracekit.store.audit import erasing

TOKEN = "tok_" + "1NirD82eZvKYlo2C" * 10
ONCE = "verifiers: [{tools: refund, once: order_id}]"


@tracekit.tool
def charge(payment_token: str, amount: float): ...


@pytest.mark.parametrize("sealed", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        "verifiers: [{tools: charge, once: payment_token}]",
        "verifiers: [{tools: charge, total: {of: amount, per: payment_token, max: 100}}]",
        "limits: {repeats: 1}",
    ],
)
def test_equal_secrets_stay_comparable_and_unreadable(guards, rows, text, sealed):
    with tracekit.session("s", id="a", guards=guards(text)):
        charge(TOKEN, 100)
    if sealed:
        Store().compact()
    with tracekit.session("s", id="a", guards=guards(text)):
        assert [outcome(charge, each, 100) for each in (TOKEN, TOKEN + "x")] == ["denied", "ran"]
    assert TOKEN[:16] not in str(rows("select payload from events"))


@pytest.mark.parametrize("sent", ["eve@evil.example", "EVE@evil.example", "Eve <eve@evil.example>"])
@pytest.mark.parametrize("redaction", [{"patterns": [r"[\w.]+@[\w.]+\w"]}, {"fields": ["email"]}])
def test_a_redacted_value_is_still_from_an_untrusted_result(guards, send_email, redaction, sent):
    path = guards("""
        tools: {page: {untrusted: true}, send_email: {}}
        policy: [{allow: '*'}, {deny: send_email, when: from_untrusted(args.body)}]
    """)
    store = Store(redaction=Redaction(**redaction))
    with tracekit.session("s", id="a", guards=path, store=store):
        tracekit.tool(name="page")(lambda: '{"email": "eve@evil.example"}')()
    with tracekit.session("s", id="a", guards=path, store=store):
        assert [outcome(send_email, each) for each in (sent, "ann@b.example")] == ["denied", "ran"]


def test_a_sum_of_redacted_amounts_is_not_taken_for_zero(guards, refund, ran):
    path = guards("verifiers: [{tools: refund, total: {of: amount, max: 100}}]")
    for amount in (90, 80):
        with tracekit.session(
            "s", id="a", guards=path, store=Store(redaction=Redaction(["amount"]))
        ):
            outcome(refund, "W1", amount)
    assert ran == [90]


def test_an_erased_session_gets_no_fresh_start(guards, refund, send_email, ran):
    path = guards(f"policy: [{{allow: '*'}}, {{deny: send_email, roles: [guest]}}]\n{ONCE}")
    with tracekit.session("s", id="a", guards=path, role="guest"):
        refund("W1", 5)
    erasing.erase(Store(), ["a"])
    with tracekit.session("s", id="a", guards=path), pytest.raises(tracekit.Denied, match="role="):
        send_email("hi")
    with tracekit.session("s", id="a", guards=path, role="staff"):
        with pytest.raises(tracekit.Denied, match="erased"):
            refund("W1", 5)
        send_email("no guard of this reads the history")
    assert len(ran) == 2


def test_erasing_a_session_that_waits_ends_it(over_50, refund, rows):
    with tracekit.session("s", id="a", guards=over_50):
        assert outcome(refund, "W1", 100) == "waits"
    erasing.erase(Store(), ["a"])
    assert rows("select status from sessions") == [("cancelled",)]
    assert rows("select status from tool_calls") == [("denied",)]
    assert rows("select count(*) from events where not erased") == [(0,)]


def test_an_open_session_outlives_the_deletion_of_its_store(guards, refund, store_path, ran):
    with tracekit.session("s", id="a", guards=guards(ONCE), role="guest"):
        refund("W1", 5)
        shutil.rmtree(store_path)
        with pytest.raises(tracekit.TracekitError):
            refund("W1", 5)
        with pytest.warns(UserWarning, match="written again"):
            assert outcome(refund, "W1", 5) == "denied"
    assert (ran, Store().load("a").events[0].role) == ([5], "guest")


def test_a_clock_set_back_neither_spends_nor_refills_the_time_budget(guards, refund):
    with tracekit.session("s", guards=guards("limits: {timeout_s: 300}")) as session:
        log = session._live.log
        start, found = log.clock(), []
        for seconds in (200, -3600, -3550, -3450):
            log.clock = log.events.clock = lambda at=start + seconds * 10**6: at
            found.append(outcome(refund, "W1", 5))
    assert found == ["ran", "ran", "ran", "denied"]
