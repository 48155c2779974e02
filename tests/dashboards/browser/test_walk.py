"""The demo's store, walked in Chromium as a person would."""

import re
import shutil
import zipfile

import pytest

from tracekit.demo import scenes
from tracekit.store import Store
from tracekit.store.audit.checkpoint import read_checkpoint
from tracekit.store.audit.verifying import verify


@pytest.fixture(scope="module")
def demo(browser, tmp_path_factory):
    """The sessions that `tracekit demo` records, without its attacks."""
    store = Store(tmp_path_factory.mktemp("demo") / "store")
    guards = scenes.copy_file(store, "sound.yaml")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRACEKIT_AUTO_SEAL", "0")  # no sealer may be at work while it is copied
        scenes.ordinary_day(store, guards)
        scenes.incident(store, None)
        scenes.incident(store, guards)
    return store.path


@pytest.fixture(autouse=True)
def store(demo, site):
    shutil.copytree(demo, site.path)
    return Store(site.path)


def session_id(store, name):
    return store.sql("SELECT session_id FROM sessions WHERE name = ?", [name])[0][0].as_py()


def link(page, name):
    return page.get_by_role("link", name=name).first


def test_the_cause_of_the_runaway_is_one_click_from_the_overview(page, new_page, expect, site):
    site.open("")
    first = page.locator("tbody tr").first
    expect(first).to_contain_text(re.compile(r"Loop: refund . 847"))
    first.click()

    steps, step = page.get_by_label("Steps", exact=True), page.get_by_label("Selected step")
    expect(step).to_contain_text("ConnectionError: 503 from the payment service")
    expect(step).to_contain_text("No guard looked at this call")
    expect(step).to_contain_text("result of get_order")
    expect(page.get_by_label("Causes")).to_contain_text("arrived broken")
    expect(steps.locator("[aria-current]")).to_contain_text(re.compile(r"847.*send_email . 14"))
    assert steps.get_by_role("link").count() < 12

    link(step, "Last").click()
    expect(step).to_contain_text("Repeat 847 of 847")
    link(step, "Conversation").click()
    expect(step).to_contain_text(re.compile(r"scripted was sent 1,7\d\d messages"))
    colleague = new_page()
    colleague.goto(page.url)
    expect(colleague.get_by_label("Selected step")).to_contain_text("Repeat 847 of 847")

    page.keyboard.press("ArrowLeft")
    expect(steps.locator("[aria-current]")).to_contain_text("Yes, please.")
    page.get_by_role("slider").fill("450")
    expect(step).to_contain_text(re.compile(r"Repeat 4\d\d of 847"))
    page.go_back()
    expect(steps.locator("[aria-current]")).to_contain_text("Yes, please.")
    link(page, "Jump to first problem").click()
    expect(step).to_contain_text("Repeat 1 of 847")


def test_sessions_are_paged_filtered_and_searched(page, expect, site):
    site.open("")
    link(page, "See sessions").click()
    expect(page.get_by_role("combobox", name="With")).to_have_value("Denials")
    expect(page.locator("tbody")).to_contain_text("demo-incident-guarded")
    expect(page.locator("tbody")).not_to_contain_text("demo-refund")
    site.open("sessions")
    link(page, "Next").click()
    expect(page.get_by_text("Page 2 of 2")).to_be_visible()
    page.get_by_label("Search").fill("connectionerror BLENDER")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="2 sessions")).to_be_visible()
    page.locator("tbody tr").first.click()
    expect(page.get_by_label("Selected step")).to_contain_text("ConnectionError")


def test_what_if_replays_edited_guards_and_arguments(page, expect, site, store):
    site.open(f"replay?session={session_id(store, 'demo-incident-guarded')}")
    link(page, "What if…").click()
    call = page.locator(".card", has_text="with these arguments")
    own = page.locator(".card", has_text="with the recorded arguments")
    expect(own).to_contain_text(re.compile(r"(?<!\d)0 of \d+ calls"))
    arguments = page.get_by_role("textbox", name="Arguments")
    expect(arguments).to_have_value(re.compile("amount"))
    arguments.fill(re.sub(r'"amount": [\d.]+', '"amount": 999', arguments.input_value()))
    page.get_by_role("button", name="Replay").click()
    expect(call).to_contain_text("The refund is 999")

    page.get_by_role("textbox", name="Guards").fill("policy: [{allow: ['*']}, {deny: [get_order]}]")
    page.get_by_role("button", name="Replay").click()
    expect(own.locator("summary", has_text="get_order")).to_contain_text("allow→deny")
    query = """
        SELECT count(*) FILTER (tool = 'get_order'), count(*) FROM tool_calls
        JOIN sessions USING (session_id) WHERE name <> 'demo-incident-guarded'
    """
    lookups, calls = store.sql(query).to_pylist()[0].values()
    others = page.locator(".card", has_text="Other sessions")
    expect(others).to_contain_text(f"of {calls:,} calls would change")
    expect(others.locator("summary", has_text="allow→deny")).to_contain_text("get_order")
    assert others.locator(".hole", has_text="get_order").get_by_role("link").count() == lookups


def test_the_audit_verifies_finds_drift_and_gives_evidence(page, expect, site, store, tmp_path):
    incident = session_id(store, "demo-incident-guarded")
    site.open(f"audit?session={incident}")
    expect(page.get_by_text(re.compile(r"847 of \d+ calls ran with no decision"))).to_be_visible()
    page.get_by_role("button", name="Verify the store").click()
    expect(page.get_by_text("No problem found")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download evidence").click()
    zipfile.ZipFile(download.value.path()).extractall(tmp_path)
    evidence = Store(tmp_path / "evidence")
    found = verify(evidence, [read_checkpoint(evidence.path / "manifest.json")])
    assert (found.problems, found.sessions) == ([], 1)
    assert evidence.load(incident).records == store.load(incident).records
