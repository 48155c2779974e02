"""Trying other guards in Chromium."""

import contextlib
import re

import pytest

import tracekit
from tests.dashboards import shop
from tests.dashboards.test_queries import trace
from tracekit.store import Store

SMALL = "verifiers: [{name: small, tools: [pay], require: args.amount < 10}]\n"


@pytest.fixture
def editor(page):
    return page.get_by_role("textbox", name="Guards")


def replay(page, text):
    page.get_by_role("textbox", name="Guards").fill(text)
    page.get_by_role("button", name="Replay").click()


def test_every_session_is_replayed_and_every_step_listed_as_check_does(
    site, page, expect, cli, tmp_path
):
    others = [trace(f"s{n}", calls=[("pay", n % 15), ("look", 1)] * 4) for n in range(300)]
    Store().add([trace("own", calls=[("look", 1)]), *others])
    Store().compact()
    checked = cli("check", "--guards", shop.guards_file(tmp_path, SMALL), "--json", status=1)
    denied = {call["event_id"] for call in checked.json["calls"] if call["outcome"] == "deny"}
    site.open("what-if?session=own")
    replay(page, SMALL)
    card = page.locator(".card", has_text="Other sessions")
    expect(card.locator(".headline")).to_have_text("400 of 2,400 calls would change")
    expect(card).to_contain_text("all 300")
    assert set(card.locator(".changed .mono").all_text_contents()) == denied
    expect(card.get_by_role("link").first).to_contain_text("args.amount is")


def test_an_edit_outlives_a_link_a_reload_and_another_start(site, page, expect, editor, guards):
    shop.ask_for_refund(guards, "s", 100)
    edited = shop.GUARDS.replace("10000", "50")
    changed = page.locator(".card", has_text="with the recorded arguments").get_by_role("link")
    site.open("what-if?session=s")
    replay(page, edited)
    changed.click()
    expect(page.get_by_label("Selected step").get_by_role("heading").first).to_have_text("refund")
    page.get_by_role("link", name="What if…").click()
    expect(editor).to_have_value(edited)
    page.reload()
    expect(changed).to_have_count(1)
    for start, text in (("Simple limits", re.compile("repeats")), ("This session's", edited)):
        page.get_by_role("combobox", name="Start from").click()
        page.get_by_role("option", name=start).click()
        expect(editor).to_have_value(text)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download guards.yaml").click()
    assert download.value.path().read_text() == edited
    page.get_by_role("button", name="Undo my edit").first.click()
    expect(changed).to_have_count(0)


def test_deleting_a_result_verifier_shows_and_a_mistake_marks_its_line(
    site, page, expect, tmp_path
):
    text = "verifiers: [{name: cheap, steps: result, tools: get_order, require: result.total < 9}]"
    guards = shop.guards_file(tmp_path, text)
    with tracekit.session("s", id="s", guards=guards), contextlib.suppress(tracekit.Blocked):
        shop.get_order("W1")
    site.open("what-if?session=s")
    own = page.locator(".card", has_text="with the recorded arguments")
    expect(own).to_contain_text("0 of 1 call would change")
    replay(page, "version: 1")
    expect(own).to_contain_text("1 of 1 result would change")
    expect(own.locator("summary")).to_contain_text("result of get_orderdeny→allowcheap")

    replay(page, "version: 1\n" + "# a comment\n" * 40 + "limits: {stepz: 3}\n")
    expect(page.get_by_text("guards.yaml:42")).to_be_in_viewport()
    expect(page.locator(".line-numbers .bad")).to_have_text("42")
    expect(page.locator(".line-numbers .bad")).to_be_in_viewport()
