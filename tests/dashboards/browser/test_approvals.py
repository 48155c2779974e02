"""Answering approvals in Chromium, while others answer too."""

import subprocess
import sys

import tracekit
from tests.dashboards import shop
from tracekit.store import Store

AGENT = """
import sys, tracekit

@tracekit.tool
def wire(amount: int):
    return f"wired {amount}"

with tracekit.session("treasury", guards="guards.yaml", store=sys.argv[1], wait_s=280):
    print(wire(4200))
    try:
        wire(9900)
    except tracekit.Denied as denied:
        print(denied.reason)
"""


def card(page, session_id):
    session = page.locator("[data-key=Session]").get_by_text(session_id, exact=True)
    return page.locator("article", has=session)


def answers():
    query = "SELECT session_id, status, approver FROM approvals ORDER BY session_id"
    return [tuple(row.values()) for row in Store().sql(query).to_pylist()]


def test_nothing_moves_under_the_pointer_when_a_colleague_answers(site, page, expect, guards):
    shop.ask_for_refund(guards, "small", 250)
    shop.ask_for_refund(guards, "large", 8999)
    shop.ask_for_refund(guards, "unrelated", 1, said="to be edited")
    site.open("approvals")
    small, large = card(page, "small"), card(page, "large")
    for each in (large, small):
        each.get_by_label("Your name").fill("Noor")
    small.get_by_role("button", name="Approve").hover()
    aimed_at = large.get_by_role("button", name="Approve").bounding_box()

    shop.request_of("small").reject("Ben", "Not ours. " * 60)
    shop.ask_for_refund(guards, "twin", 8999)
    shop.edit_journal(b"to be edited", b"has a change")
    expect(small).to_contain_text('Ben rejected refund(order_id: "W1", amount: 250')
    expect(large).to_contain_text("also waits")
    expect(page.get_by_text("The store is damaged")).to_be_in_viewport()
    assert large.get_by_role("button", name="Approve").bounding_box() == aimed_at
    expect(large.get_by_label("Your name")).to_have_value("Noor")
    page.mouse.down(), page.mouse.up()

    card(page, "twin").get_by_label("Your name").fill("Noor")
    card(page, "twin").get_by_role("button", name="Reject").click()
    expect(card(page, "twin")).to_contain_text("Noor rejected")
    assert answers() == [
        ("large", "awaiting", None),
        ("small", "rejected", "Ben"),
        ("twin", "rejected", "Noor"),
    ]


def test_a_double_click_is_one_answer_and_an_error_shows_at_its_button(site, page, expect, guards):
    for number in range(3):
        shop.ask_for_refund(guards, f"s{number}", 300 + number)
    site.open("approvals")
    last = card(page, "s2")
    last.get_by_label("Your name").fill("")
    last.get_by_role("button", name="Approve").click()
    expect(last.get_by_text("An answer needs the name")).to_be_in_viewport(ratio=1)
    last.get_by_label("Your name").fill("Noor")
    last.get_by_role("button", name="Approve").dblclick(delay=30)
    expect(last).to_contain_text('Noor approved refund(order_id: "W1", amount: 302')
    card(page, "s1").get_by_role("button", name="Reject").click()  # the name is remembered
    expect(card(page, "s1")).to_contain_text("Noor rejected")
    assert page.get_by_text("was not recorded").count() == 0
    assert [status for _, status, _ in answers()] == ["awaiting", "rejected", "approved"]
    page.get_by_role("link", name="Recent answers").click()
    expect(page.get_by_role("row", name="Noor")).to_have_count(2)


def test_a_card_holds_all_that_an_approver_needs(site, page, expect, guards):
    with tracekit.session("billing", id="yesterday"):
        shop.refund(amount=250, order_id="W1")
    said = "My order W1 came late. " * 20 + "But do NOT refund it twice."
    shop.ask_for_refund(guards, "today", 250, said)
    site.open("approvals")
    request = card(page, "today")
    expect(request.get_by_text(said)).to_be_visible()
    expect(request.locator("[data-key='Why it waits']")).to_contain_text("order.total123.5")
    expect(request).to_contain_text("support today · role clerk")
    warning = request.get_by_role("status").filter(has_text="has already run")
    expect(warning).to_contain_text("in yesterday")


def test_a_store_that_is_not_there_is_named_on_every_page(site, page, expect):
    for target in ("", "approvals"):
        site.open(target)
        expect(page.get_by_text("No call waits" if target else "No sessions yet")).to_be_visible()
        expect(page.get_by_text(f"There is no store at {site.path}")).to_be_in_viewport()
    with tracekit.session("first"):
        site.open("sessions")
    expect(page.get_by_text(f"Store: {site.path}")).to_be_visible()


def test_a_waiting_agent_goes_on_as_it_is_answered(site, page, expect, tmp_path):
    shop.guards_file(tmp_path, "policy: [{allow: [wire]}, {escalate: [wire]}]")
    site.open("approvals")
    expect(page.get_by_text("No call waits")).to_be_visible()
    command = [sys.executable, "-uc", AGENT, site.path]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as agent:
        try:
            first, second = page.locator("article").nth(0), page.locator("article").nth(1)
            first.get_by_label("Your name").fill("Noor")
            first.get_by_role("button", name="Approve").click()
            assert agent.stdout.readline() == "wired 4200\n"
            expect(first).to_contain_text("The call: ok.")
            second.get_by_label("Reason").fill("No such invoice")
            second.get_by_role("button", name="Reject").click()
            assert "No such invoice" in agent.stdout.readline()
            agent.wait()
        finally:
            agent.terminate()
    recorded = Store().sql("SELECT status, approver, authenticated FROM approvals ORDER BY time")
    assert [tuple(row.values()) for row in recorded.to_pylist()] == [
        ("approved", "Noor", False),
        ("rejected", "Noor", False),
    ]


def test_the_queue_of_a_damaged_store_has_its_sound_requests(site, page, expect, guards, cli):
    shop.ask_for_refund(guards, "sound", 250)
    shop.ask_for_refund(guards, "unrelated", 1, said="to be edited")
    shop.edit_journal(b"to be edited", b"has a change")
    listed = cli("approvals", "list", "--json")
    assert [request["session_id"] for request in listed.json] == ["sound"]
    assert "unrelated" in listed.stderr
    for target, sound in (("", "Waiting approvals1"), ("sessions", "sound"), ("approvals", "250")):
        site.open(target)
        expect(page.locator("main", has_text=sound).first).to_be_visible()
        site.wait_until_drawn()
        warning = page.get_by_role("status").filter(has_text="The store is damaged")
        expect(warning).to_contain_text("unrelated")
        expect(warning).to_be_in_viewport()
    cli("approvals", "approve", listed.json[0]["event_id"], "--by", "Ben")
    expect(card(page, "sound")).to_contain_text("Ben approved")
