"""The incident replay in Chromium: what it says must be true, and it must hold still."""

import contextlib
import json
import re
import subprocess
import sys

import pytest

import tracekit
from tests.dashboards import shop
from tracekit.store import Store

KILLED = """
import contextlib, os, signal, tracekit

@tracekit.tool
def get_order(order_id: str):
    raise KeyError("no such order")

@tracekit.tool
def refund(order_id: str, amount: float):
    os.kill(os.getpid(), signal.SIGKILL)

with tracekit.session("support", id="killed"):
    with contextlib.suppress(KeyError):
        get_order("W0")
    refund("W1", 250)
"""
PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmM"
    "IQAAAABJRU5ErkJggg=="
)
LEFT_EDGE = """(element, text) => {
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    while (!walker.nextNode().data.includes(text));
    const range = new Range(), at = walker.currentNode.data.indexOf(text);
    range.setStart(walker.currentNode, at);
    range.setEnd(walker.currentNode, at + text.length);
    return range.getBoundingClientRect().left;
}"""


@pytest.fixture
def banner(page):
    return page.get_by_role("status").first


@pytest.fixture
def steps(page):
    return page.get_by_label("Steps", exact=True)


@pytest.fixture
def selected(page):
    return page.get_by_label("Selected step")


def returning(result, name="look_up"):
    return tracekit.tool(lambda **arguments: result, name=name)


def call_ids(session_id):
    records = Store().load(session_id).records
    return [record.event_id for record in records if record.kind == "tool_call"]


def test_a_killed_session_opens_at_the_call_in_flight(site, expect, banner, selected):
    assert subprocess.run([sys.executable, "-c", KILLED]).returncode == -9
    site.open("replay?session=killed")
    expect(banner).to_contain_text(re.compile(r'refund\(order_id: "W1", amount: 250.*in flight'))
    expect(banner).to_contain_text("Its effect is unknown")
    expect(banner).not_to_contain_text("no such order")
    expect(selected.get_by_role("heading").first).to_have_text("refund")


def test_a_running_session_grows_while_the_page_holds_still(site, page, expect, steps, selected):
    with tracekit.session("live", id="live"):
        for number in range(70):
            returning("\n".join(map(str, range(200))))(page=number)
        site.open(f"replay?event={call_ids('live')[0]}")
        result, pane = selected.locator("pre"), steps.locator(".pane")
        expect(result).to_contain_text("199")
        for box in (result, pane):
            box.evaluate("box => box.scrollTop = 300")
        returning("done", "just_now")()
        expect(steps).to_contain_text("just_now")
        assert [box.evaluate("box => box.scrollTop") for box in (result, pane)] == [300, 300]

        with pytest.raises(KeyError):
            shop.get_order("missing")
        site.open(f"replay?view=conversation&event={call_ids('live')[69]}")
        fold = selected.locator("details").last
        fold.locator("summary").click()
        returning("done", "after_that")()
        expect(steps).to_contain_text("after_that")
        expect(fold).to_have_attribute("open", "")

        page.get_by_role("link", name="Follow", exact=True).click()
        expect(selected.get_by_role("heading").first).to_have_text("after_that")
        returning("done", "the_last")()
        expect(selected.get_by_role("heading").first).to_have_text("the_last")
        expect(steps.locator("[aria-current]")).to_be_in_viewport()


def test_origins_are_those_that_the_gate_would_find(site, page, expect, selected):
    rows = [f"row {number}" for number in range(150)]
    with (
        tracekit.session("outer", id="outer", input="注文W123を返金して"),
        tracekit.session("inner", id="inner", input="Handle it"),
    ):
        returning({"rows": rows, "email": "ann.lee@corp.com", "credit": 50})()
        act = returning("ok", "act")
        act(stranger="ann@lee-corp.com", debit=-50, order="W123", email="ann.lee@corp.com")
    site.open(f"replay?event={call_ids('inner')[1]}")
    origins = selected.locator(".arguments > .entry > :last-child")
    own, typed = "the agent's own", "← user message, in a parent session"
    expect(origins).to_have_text([own, own, typed, "← result of look_up"])
    origins.last.click()
    expect(selected.locator("mark")).to_have_text("ann.lee@corp.com")
    expect(selected.locator("mark")).to_be_in_viewport()
    page.go_back()
    selected.get_by_role("link", name=typed).click()
    expect(selected.locator("mark")).to_have_text("W123")


def test_a_loop_on_the_overview_is_in_the_replay_however_far_apart(site, page, expect, banner):
    with tracekit.session("support", id="spread") as session:
        for number in range(5):
            session.message({"role": "user", "content": "Try again."})
            with contextlib.suppress(KeyError):
                shop.get_order("missing")
            for other in range(6):
                returning("ok")(page=number * 10 + other)
    site.open("")
    page.get_by_role("row", name=re.compile("Loop: get_order . 5")).click()
    expect(banner).to_contain_text("get_order failed 5 times with the same arguments")
    expect(banner).not_to_contain_text("Also")


def test_a_parent_shows_how_its_sub_session_went(site, expect, banner, steps, selected, guards):
    @tracekit.tool
    def delegate():
        shop.ask_for_refund(guards, "child", 20_000)

    (guards.parent / "lax.yaml").write_text("version: 1")
    with tracekit.session("manager", id="parent", guards=guards.parent / "lax.yaml"):
        delegate()
    site.open("replay?session=parent")
    expect(banner).to_contain_text("In the sub-session support, refund was denied")
    expect(steps.get_by_role("link", name="Open the sub-session")).to_contain_text("completed")
    expect(steps).not_to_contain_text("running")
    expect(steps.locator("strong")).to_have_text(["Session started", "delegate", "Session ended"])
    banner.get_by_role("link").click()
    expect(selected).to_contain_text("too-much")


def test_a_link_to_a_denial_has_its_banner_and_keys_count(site, page, expect, banner, guards):
    with tracekit.session("support", id="s", guards=guards):
        with contextlib.suppress(KeyError):
            shop.get_order("missing")
        with pytest.raises(tracekit.Denied) as denied:
            shop.refund("W1", 20_000)
        for number in range(12):
            shop.get_order(f"K{number}K")
    site.open(f"replay?event={denied.value.event_id}")
    expect(banner).to_contain_text("refund was denied")
    expect(banner).not_to_contain_text("no such order")
    for key in ["ArrowRight"] * 10 + ["ArrowLeft"] * 2:
        page.keyboard.press(key)
    assert page.url.endswith(call_ids("s")[9])
    expect(page.get_by_label("Selected step")).to_contain_text("K7K")


def test_a_search_finds_what_the_page_shows_and_goes_to_it(site, page, expect, selected):
    rows = [f"row {number}" for number in range(150)]
    with tracekit.session("shop", id="found"):
        returning(json.dumps([*rows, "José of 東京", "İstanbul", "left the depot"]))()
    with tracekit.session("shop", id="other", input="the depot left"):
        pass
    for typed, shown in [
        ("josé", "José"),
        ("東京", "東京"),
        ("İstanbul", "İstanbul"),
        ('"left the depot"', "left the depot"),
    ]:
        site.open("sessions")
        expect(page.get_by_role("heading", name="2 sessions")).to_be_visible()
        page.get_by_label("Search").fill(typed)
        page.keyboard.press("Enter")
        expect(page.locator("tbody mark")).to_have_text(shown)
        page.locator("tbody tr").click()
        expect(selected.locator("mark")).to_have_text(shown)
        expect(selected.locator("mark")).to_be_in_viewport()


def test_results_and_right_to_left_text_read_as_they_should(site, expect, steps, selected):
    result = {"log": "one\ntwo \x1b[31mFAILED\x1b[0m", "picture": {"data": PIXEL}}
    with tracekit.session("s", id="s", input="שלום עולם!"):
        returning(result)(payee="דנה", amount=250, note="תודה", count=7)
    site.open(f"replay?event={call_ids('s')[0]}")
    shown = selected.locator("[data-key=Result] pre")
    expect(shown.locator(".bad")).to_have_text("FAILED")
    assert re.search(r"one\n +two FAILED", shown.inner_text())
    assert shown.get_by_role("img").evaluate("image => image.decode().then(() => image.width)") == 1
    call = steps.locator("[aria-current]")
    lefts = [call.evaluate(LEFT_EDGE, text) for text in ("payee", "דנה", "250", "תודה", "count")]
    assert lefts == sorted(lefts)
    steps.get_by_role("link", name="User").click()
    said = selected.locator(".prose")
    expect(said).to_contain_text("שלום")
    assert said.evaluate(LEFT_EDGE, "!") < said.evaluate(LEFT_EDGE, "עולם")
