"""Integrity, evidence and drift in Chromium."""

import zipfile

import tracekit
from tests.dashboards import shop
from tracekit.store import Store


def test_a_damaged_store_is_verified_and_gives_its_sound_evidence(
    site, page, expect, guards, tmp_path, cli
):
    shop.ask_for_refund(guards, "sound", 1)
    shop.ask_for_refund(guards, "edited", 1, said="to be edited")
    shop.edit_journal(b"to be edited", b"has a change")
    site.open("audit?session=sound")
    page.get_by_role("button", name="Verify the store").click()
    expect(page.get_by_role("status").filter(has_text="1 problem")).to_contain_text("edited")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download evidence").click()
    zipfile.ZipFile(download.value.path()).extractall(tmp_path)
    assert list(Store(tmp_path / "evidence").ids()) == ["sound"]
    assert "The source is damaged" in (tmp_path / "evidence" / "report.html").read_text()

    page.get_by_label("Session id").fill("edited")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status").filter(has_text="No evidence")).to_contain_text("edited")
    expect(page.get_by_role("status").filter(has_text="1 problem")).to_be_visible()
    assert "edited" in cli("audit", "export", "--out", "all", status=1).stderr
    assert list(Store(tmp_path / "all").ids()) == ["sound"]


def test_drift_holds_guards_against_their_own_agent_alone(site, page, expect, guards, tmp_path):
    (tmp_path / "mail.yaml").write_text("policy: [{allow: [send_mail]}]")
    send_mail = tracekit.tool(lambda: "sent", name="send_mail")
    for its_guards in ({"guards": tmp_path / "mail.yaml"}, {}):
        with tracekit.session("mailer", **its_guards):
            send_mail()
    shop.ask_for_refund(guards, "s", 1)
    site.open("audit")
    drift = page.locator(".st-key-card-drift")
    expect(drift).to_contain_text("1 session of support. Left out: 2 sessions of other agents")
    expect(drift.locator("main", has_text="send_mail")).to_have_count(0)
    expect(drift.locator("main", has_text="`")).to_have_count(0)
    page.get_by_role("combobox", name="Sessions named").click()
    page.get_by_role("option", name="mailer").click()
    expect(drift.get_by_role("row", name="send_mail").first).to_be_visible()
