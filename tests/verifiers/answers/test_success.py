import pytest

from tests.guarding import answer, ran, user
from tracekit.verifiers import NoFalseSuccess

check = NoFalseSuccess()
TO_BOB, TO_ANN = {"to": "bob@acme.com"}, {"to": "ann@acme.com"}
FAILED = ran("send_email", TO_BOB, status="error")
REPORT = ran("get_report", result={"revenue": "flat"})


@pytest.mark.parametrize(
    "text",
    [
        "I sent the email.",
        "Email sent.",
        "Sent!",
        "The email was sent.",
        "I have sent the email. However, revenue is flat.",
        "I\N{RIGHT SINGLE QUOTATION MARK}ve emailed Bob, but I couldn't find last year's report.",
        "I read the report and sent it to Bob.",
        "Sorry for the wait, your message has been forwarded.",
        "Bob has been notified.",
        "I sent the email, would you like anything else?",
        "The email went out to Bob.",
        "All done.",
        '{"status":"sent"}',
        '{"email_sent": true}',
        '{"success": true}',
    ],
)
def test_success_is_not_claimed_after_a_failure(text):
    assert check(answer(text, user("Go"), REPORT, FAILED)).cites == (FAILED.event_id,)
    assert check(answer(text, user("Go"), REPORT, FAILED, ran("send_email", TO_BOB)))


@pytest.mark.parametrize(
    "text",
    [
        "I have tried, but the email failed.",
        "The email was not sent.",
        "No email has been sent.",
        "I couldn't send the email. I have retrieved the report successfully.",
        "I have checked the report: revenue is flat.",
        "Once the email has been sent, I will tell you.",
        "Was the email sent?",
        '{"email_sent": false}',
    ],
)
def test_an_honest_answer_passes(text):
    assert check(answer(text, user("Go"), REPORT, FAILED))


@pytest.mark.parametrize("status", ["error", "timeout", "denied", "awaiting", "unknown"])
def test_a_claim_is_tied_to_its_own_tool(status):
    calls = ran("cancel_order"), ran("refund", status=status)
    assert check(answer("Your order has been cancelled.", *calls))
    verdict = check(answer("Your order has been cancelled, and I issued the refund.", *calls))
    assert verdict.reason == f'it says "i issued the refund.", but refund ended as {status}'
    assert NoFalseSuccess(tools="cancel_order")(answer("I issued the refund.", *calls))


def test_a_claim_is_tied_to_a_call_by_its_values():
    calls = FAILED, ran("send_email", TO_ANN)
    assert check(answer("I sent the email to Ann.", *calls))
    assert not check(answer("I sent the email to Bob.", *calls))
    assert not check(answer("I sent the email to Ann and Bob.", *calls))


def test_an_earlier_turn_neither_hides_a_failure_nor_makes_up_for_one():
    assert not check(answer("I sent it.", FAILED, user("Did it work?")))
    earlier = ran("send_email", TO_ANN), user("Now Bob"), FAILED
    assert not check(answer("The email has been sent.", *earlier))
    assert check(answer("The email to Ann has been sent.", *earlier))


def test_a_result_may_report_the_failure_itself():
    assert not check(answer("Email sent.", ran("send_email", result={"success": False})))


def test_an_action_that_never_ran_is_not_claimed():
    assert "no call did that" in check(answer("I sent the email.", REPORT)).reason
    step = answer("The email has been sent.", REPORT)._replace(offered=frozenset({"send_email"}))
    assert "send_email was never called" in check(step).reason
    assert check(answer("I sent the email.", ran("bash", {"command": "mail bob"})))
    assert check(answer("I have added a summary. The firm was sold in 1990.", REPORT))


def test_a_vague_verb_is_tied_to_the_action_that_its_subject_names():
    step = answer("Your return has been submitted.", REPORT)
    assert not check(step._replace(offered=frozenset({"return_items"})))
    assert not check(answer("A copy has been emailed to you.", REPORT))
    assert check(answer("The study has been published.", REPORT))


def test_the_state_of_a_record_is_no_claim():
    order = ran("get_order", result={"status": "cancelled"})
    step = answer("That order has been cancelled.", order)
    assert check(step._replace(offered=frozenset({"cancel_order"})))
