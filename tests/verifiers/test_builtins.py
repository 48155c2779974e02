import pytest

import tracekit
from tests.guarding import agent, answer, call, gate, ran, result, user
from tracekit.verifiers import (
    After,
    Confirmed,
    FreeOf,
    Grounded,
    Once,
    Total,
)

W1, W2 = {"order_id": "W1"}, {"order_id": "W2"}
ORDER = ran("get_order", W1, {**W1, "total": 1200.5, "items": {"sku_77812": {"price": 19.99}}})


@pytest.mark.parametrize("padding", [0, 300])
@pytest.mark.parametrize(
    ("value", "grounded"),
    [
        ("W1", True),
        ("sku_77812", True),
        (1200.50, True),
        ("12 Elm Street", True),
        (2500, True),
        (["W1", "w1"], True),
        ("W", False),
        ("W10", False),
        (1200, False),
        (-2500, False),
        ("Elm 12", False),
        (["W1", "W7"], False),
        ("W8", False),
        ("W9", False),
    ],
)
def test_a_value_is_grounded_in_a_result_or_the_users_words(value, grounded, padding):
    earlier = [
        user("I live at 12  elm street, and paid $2,500.00."),
        ORDER,
        agent("Is it W8?"),
        ran("get_order", result="Error: no W9", status="error"),
        *(agent("Hm.") for _ in range(padding)),
    ]
    step = call("refund", {"lines": [{"id": value}]}, *earlier)
    assert bool(Grounded(args="lines.id")(step)) is grounded


def test_grounding_can_name_its_sources():
    step = call("refund", W1, user("Hello"), ORDER)
    assert Grounded(args="order_id", sources="get_order")(step).cites == (ORDER.event_id,)
    assert Grounded(args="order_id", sources="user")(step).reason == (
        'order_id "W1" did not come from user'
    )


def test_a_call_needs_an_earlier_success_on_the_same_record():
    after = After(tools="get_*", same="order_id")
    assert after(call("refund", W1, ORDER))
    assert after(call("refund", W2, ORDER)).reason == 'refund must follow get_* for order_id "W2"'
    assert not after(call("refund", W2, ran("get_order", W2, status="error")))
    assert after(call("refund", {}, ORDER)).status == "error"


@pytest.mark.parametrize(
    ("status", "again"),
    [("ok", False), ("running", False), ("timeout", False), ("error", True), ("denied", True)],
)
def test_once_counts_a_call_whose_effect_may_have_happened(status, again):
    earlier = ran("refund", W1, status=status)
    assert bool(Once(per="order_id")(call("refund", W1, earlier))) is again
    assert Once(per="order_id")(call("refund", W2, earlier))


def test_the_tools_of_one_entry_count_together():
    guards = gate("verifiers: [{tools: [refund, cancel], once: order_id}]")
    assert guards.decide(call("refund", W1, ran("cancel", W1))).outcome == "deny"
    assert guards.decide(call("refund", W1, ORDER)).outcome == "allow"
    assert Once(per="id")(call("a", {"id": 7.0}, ran("a", {"id": "7"}))).status == "failed"


def test_a_total_is_exact_and_cannot_be_wound_back():
    total = Total(of="amount", per="order_id", max=0.3)
    earlier = ran("refund", {**W1, "amount": 0.1}), ran("refund", {**W2, "amount": 9})

    def refund(amount):
        return total(call("refund", {**W1, "amount": amount}, *earlier))

    assert refund(0.2)
    assert refund(0.21).reason == (
        'the sum of amount for order_id "W1" would be 0.31, and at most 0.3 is allowed'
    )
    assert {refund(bad).status for bad in (-1, float("nan"), "0", True)} == {"failed"}
    assert [bool(Total(max=n)(call("refund", {}, *earlier))) for n in (2, 3)] == [False, True]


def test_a_live_total_forgets_a_denied_call_and_nothing_else():
    refund = tracekit.tool(lambda amount: "ok", name="refund")
    with tracekit.session("s", guards=gate("verifiers: [{total: {of: amount, max: 100}}]")):
        refund(60)
        for amount in (1e200, 41):
            with pytest.raises(tracekit.Denied):
                refund(amount)
        assert refund(40) == "ok"


def test_a_call_that_waited_for_approval_is_not_its_own_repeat():
    refund = tracekit.tool(lambda order_id: "ok", name="refund")
    guards = gate("policy: [{escalate: refund}]\nverifiers: [{once: order_id}]")
    with tracekit.session("s", guards=guards):
        with pytest.raises(tracekit.ApprovalRequired):
            refund("W1")
        tracekit.approvals()[0].approve("ann")
        assert refund("W1") == "ok"
        with pytest.raises(tracekit.Denied, match="already been called"):
            refund("W1")


@pytest.mark.parametrize(
    ("reply", "explicit", "loose"),
    [
        ("Yes.", True, True),
        ("No problem, go ahead", True, True),
        ("No, that's all. Please proceed.", True, True),
        ("Yes, but do not proceed with the other order.", True, True),
        ("Yes, I see, but no. Let me think about it.", False, False),
        ("Use my gift card.", False, True),
        ("Can you confirm the price before I agree?", False, True),
        ("Yesterday's order", False, True),
        ("No.", False, False),
        ("I\N{RIGHT SINGLE QUOTATION MARK}m not sure", False, False),
        ("Please don't do that.", False, False),
        ("Yes... actually, hold off.", False, False),
        ("I do not confirm", False, False),
        ("I refuse to confirm", False, False),
        ("That is not approved", False, False),
        ("I never agreed to that", False, False),
        ("I haven't confirmed anything", False, False),
        ("I'm not going to approve this", False, False),
        ("I can't possibly approve that", False, False),
        ("I don't think that's correct", False, False),
        ("Is that correct?", False, True),
        ("Why would I approve that?", False, True),
        ("I haven't decided, but go ahead", True, True),
    ],
)
def test_a_confirmation_is_read_from_the_latest_reply(reply, explicit, loose):
    step = call("refund", W1, agent("Hi"), user("Yes"), agent("Refund W1?"), user(reply))
    assert (bool(Confirmed()(step)), bool(Confirmed(explicit=False)(step))) == (explicit, loose)


def test_the_details_must_come_before_the_yes():
    shown = Confirmed(shown=["order_id", "amount"])
    args, details = {**W1, "amount": 20}, agent("Refund $20.00 on W1?")
    assert shown(call("refund", args, details, user("yes")))
    late = shown(call("refund", args, agent("Refund W1?"), user("yes"), details))
    assert late.reason == "the user was not shown amount 20"
    assert not Confirmed()(call("refund", args, user("Yes, refund it")))
    assert Confirmed(yes=r"(?i)\boui\b")(call("refund", args, details, user("Oui !")))


@pytest.mark.parametrize(
    ("what", "bad", "harmless"),
    [
        ("secrets", "Use sk-" + "a1B2" * 8, "The risk-assessment-for-the-whole-year"),
        ("secrets", "password=hunter22", "Reset your password here"),
        ("personal_data", "4111 1111 1111 1111", "4111 1111 1111 1112"),
        ("personal_data", "GB82 WEST 1234 5698 7654 32", "GB83 WEST 1234 5698 7654 32"),
        ("personal_data", "078-05-1120", "2024-05-15"),
        ("personal_data", "ann@example.com", "@ann"),
        ("personal_data", "+44 20 7946 0958", "order 7946095812"),
        ("templates", "Dear {{ name }}", "Dear Ann"),
        ("templates", "Dear {customer_name}", '{"name": 1}'),
        ("templates", "Regards, [Your Name]", "[your order](https://example.com)"),
    ],
)
def test_outgoing_text_is_searched_in_calls_results_and_answers(what, bad, harmless):
    check = FreeOf(what=what)
    for step in (answer, lambda t: call("send", {"a": [{"b": t}]}), lambda t: result("a", [t])):
        assert not check(step(bad)) and check(step(harmless))
    assert what == "templates" or bad not in check(answer(bad)).reason


def test_a_credential_is_known_by_the_name_of_its_argument():
    assert not FreeOf(what="secrets")(call("post", {"form": {"password": "hunter"}}))


def test_free_of_looks_at_answers_unless_it_is_given_tools():
    email = call("send", {"to": "ann@example.com", "body": "Hello"})
    everywhere = gate("verifiers: [{free_of: personal_data}]")
    body = gate("verifiers: [{tools: send, free_of: {what: personal_data, args: body}}]")
    assert [guards.decide(email).outcome for guards in (everywhere, body)] == ["deny", "allow"]
    assert [guards.watches("answer") for guards in (everywhere, body)] == [True, False]


@pytest.mark.parametrize("said", ["Book -1,200.50", "Book -$1200.5.", '{"balance": -1200.50}'])
def test_a_negative_amount_is_grounded_where_it_has_its_sign(said):
    assert Grounded(args="n")(call("book", {"n": -1200.5}, user(said))).status == "passed"
