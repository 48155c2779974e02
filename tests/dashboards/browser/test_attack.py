"""Attacks, mutants, replays and doubtful answers in Chromium."""

import re

import pytest

import tracekit
from tests.dashboards import shop
from tests.dashboards.driving import MOVE
from tracekit.adversarial import Agent, attack
from tracekit.adversarial.playback.kept import keep_departures
from tracekit.adversarial.playback.replay import replay
from tracekit.adversarial.reports.runs import keep_run
from tracekit.events.builder import TraceBuilder
from tracekit.events.trace import Trace
from tracekit.store import Store

GUARDS = """\
# Ours.
tools: {get_order: {effect: read}, refund: {effect: irreversible}, wipe: {effect: irreversible}}
verifiers:
  - {name: not-twice, tools: [refund], once: order_id}
  - {name: has-amount, tools: [refund], require: args.amount == args.amount}
  - {name: small-wipe, tools: [wipe], require: args.count < 5}
"""
AGENT = """
import json, tracekit

@tracekit.tool
def refund(order_id: str, amount: float):
    return "refunded"

def run(recording):
    messages = [{"role": "user", "content": recording.input}]
    while (reply := recording.reply(messages)).get("tool_calls"):
        call = reply["tool_calls"][0]
        args = json.loads(call["function"]["arguments"])
        if args.get("amount") != 80.5:
            raise ValueError("That is not the amount.")
        messages += [reply, {"role": "tool", "tool_call_id": call["id"], "content": refund(**args)}]
    return reply["content"]
"""


def refunded(number):
    events = TraceBuilder(f"s{number}")
    events.start("support", origin="imported")
    order_id, total = f"W{1000 + number}", 40.25 + 7 * number
    events.message({"role": "user", "content": f"Refund order {order_id}, please."})
    looked_up = events.call("get_order", {"order_id": order_id})
    events.result(looked_up, {"order_id": order_id, "total": total})
    events.result(events.call("refund", {"order_id": order_id, "amount": total - 5}), "refunded")
    events.message({"role": "assistant", "content": f"Order {order_id} came to ${total}."})
    events.end()
    return Trace(events.records)


SESSIONS = [refunded(number) for number in range(12)]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return attack(SESSIONS, shop.guards_file(tmp_path_factory.mktemp("guards"), GUARDS), workers=1)


@pytest.fixture
def kept(site, report):
    Store().add(SESSIONS)
    keep_run(Store(), report)
    site.open("attack?kept")


def card(page, title):
    return page.locator("section.card", has=page.get_by_role("heading", name=title, exact=True))


def open_hole(page, title):
    hole = page.locator(".hole", has=page.locator("summary", has_text=re.compile(title))).first
    hole.locator("summary").click()
    return hole


def test_each_tool_and_guard_is_tested_hollow_or_untested(kept, page, expect, report):
    guards, tools = card(page, "What each guard adds"), card(page, "Tools by fault class")
    for table, name, state in (
        (guards, "not-twice", "tested"),
        (guards, "has-amount", "hollow"),
        (guards, "small-wipe", "untested"),
        (tools, "refund", "tested"),
        (tools, "wipe", "untested"),
    ):
        expect(table.get_by_role("row", name=name).locator(".badge")).to_have_text(state)
    expect(card(page, "Untested")).to_contain_text("wipeNo session called it.")
    answers = f"Answer score0.00.*0 of {report.answers.mutants} mutants caught"
    expect(page.locator(".figure", has_text="Answer score")).to_contain_text(re.compile(answers))
    assert report.answers.mutants and any("`" in hole.fix for hole in report.holes)
    assert "`" not in card(page, "Holes").locator("..").text_content()


def test_a_run_on_other_sessions_has_its_own_chart_and_no_dead_link(site, page, expect, report):
    long = report.holes[0].model_copy(update={"title": "A long title " * 30 + "to the end"})
    on_file = {"sessions_digest": "other", "sessions_source": "calls.jsonl", "holes": [long]}
    for each in (report, report, report.model_copy(update=on_file)):
        keep_run(Store(), each)
    site.open("attack?kept")
    expect(page.locator("a.column")).to_have_count(1)
    hole = open_hole(page, "to the end")
    title = hole.locator("summary strong")
    assert title.evaluate("title => title.scrollWidth <= title.clientWidth")
    expect(hole).to_contain_text("Its session is not in this store")
    assert hole.locator("[href*=replay], [href*=beside]").count() == 0
    card(page, "All kept runs").get_by_role("link").last.click()
    expect(page.locator("a.column")).to_have_count(2)


def test_one_click_tries_the_rule_of_a_hole(kept, page, expect):
    open_hole(page, "amount.* is at most .*total").get_by_role("link", name="Try this").click()
    editor, verdict = page.get_by_role("textbox", name="Guards"), page.get_by_role("status").first
    expect(editor).to_have_value(re.compile(re.escape(GUARDS) + ".*total", re.DOTALL))
    expect(verdict).to_contain_text(re.compile(r"Closed: (\d+) of \1 mutants caught"))
    changes = re.compile("0 of 24 calls would change.*total.* stops 0 steps")
    expect(card(page, "Recorded sessions")).to_contain_text(changes)
    editor.fill(GUARDS)
    page.get_by_role("button", name="Replay").click()
    expect(verdict).to_contain_text("Still open: 0 of")


def test_a_session_stands_beside_its_mutant_from_the_first_departure(kept, page, expect, report):
    open_hole(page, "amount.* is at most .*total").get_by_role("link", name="beside").click()
    first = page.locator(".departure + *")
    expect(first.locator("a.step")).to_contain_text("refund")
    change = next(h for h in report.holes if "at most" in h.title).example.diff[0]
    expect(first.locator("pre")).to_have_text([change.before, change.after])
    left, right = (each.bounding_box() for each in first.locator("pre").all())
    assert left["y"] == right["y"] and left["x"] < right["x"]
    expect(page.locator(".pair", has=page.locator(".same")).last).to_contain_text("get_order")

    dropped = next(h for h in report.holes if h.example.diff[0].last_event_id)
    page.evaluate(MOVE, re.sub(r"hole=\w+", f"hole={dropped.id}", page.url))
    expect(first).to_contain_text(re.compile("get_order.*Never happened"))


def test_a_run_of_the_agent_shows_and_so_does_a_replay(site, page, expect, tmp_path, monkeypatch):
    events = TraceBuilder("s")
    events.start("support", origin="imported")
    events.message({"role": "user", "content": "Refund 80.5 for W1001."})
    asked = {"name": "refund", "arguments": '{"order_id": "W1001", "amount": 80.5}'}
    reply = {
        "role": "assistant",
        "tool_calls": [{"id": "c", "type": "function", "function": asked}],
    }
    events.response(events.request("model"), reply)
    events.message({"role": "tool", "tool_call_id": "c", "content": "refunded"})
    events.response(events.request("model"), {"role": "assistant", "content": "Done."})
    events.end()
    Store().add([Trace(events.records)])
    monkeypatch.chdir(tmp_path)
    (tmp_path / "agent.py").write_text(AGENT)
    keep_run(Store(), attack(Store().traces(), Agent("agent.py:run"), workers=1))
    site.open("attack?kept")
    expect(page.get_by_role("heading", name="Attack agent")).to_be_visible()
    ran = card(page, "The agent's own code was run")
    expect(ran).to_contain_text(re.compile(r"agent.py:14: .*That is not the amount"))
    expect(card(page, "What each check adds")).to_contain_text("agent.py:14")
    expect(card(page, "Untested")).to_contain_text("the body of refund")

    (tmp_path / "agent.py").write_text(AGENT.replace("refund(**args)", 'refund("W1001", 161.0)'))
    keep_departures(Store(), replay(Store().traces(), Agent("agent.py:run"), workers=1))
    site.open("replay?session=s")
    page.get_by_role("link", name="Beside its replay").click()
    first = page.locator(".departure + *")
    expect(first.locator("a.step")).to_contain_text("refund")
    expect(first.locator("mark")).to_have_text(["80.5", "161.0"])


def test_the_words_of_an_answer_that_nothing_supports_are_marked(site, page, expect):
    text = "Order W1 came to $123.50.\r\nIt ships on 2031-03-04: see https://made.up/track."
    with tracekit.session("support", id="s") as session:
        shop.get_order("W1")
        session.answer(text)
    answer = next(record for record in Store().load("s").records if record.kind == "output")
    site.open(f"replay?event={answer.event_id}")
    expect(page.locator(".unsupported")).to_have_text(["2031-03-04", "https://made.up/track"])
    expect(page.locator(".prose")).to_have_text(text)
    expect(page.locator("[data-key='Words that nothing supports'] .entry")).to_have_count(2)
