"""The dashboard as a team hosts it: beyond loopback, behind sign-in, on PostgreSQL and S3."""

import re
import zipfile

import pytest
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from tests.dashboards import shop
from tests.dashboards.driving import Site, dashboard, serving
from tests.servers import free_ports
from tracekit.store import Store

SECRETS = """
[auth]
redirect_uri = "http://127.0.0.1:{port}/oauth2callback"
cookie_secret = "kkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkk"
client_id = "dashboard"
client_secret = "secret"
server_metadata_url = "{issuer}/.well-known/openid-configuration"
"""


def test_without_sign_in_a_shared_store_is_read_on_every_page_and_never_written(
    new_page, expect, postgres_url, bucket_url, store_path, tmp_path, monkeypatch
):
    monkeypatch.setenv("TRACEKIT_JOURNAL", postgres_url)
    monkeypatch.setenv("TRACEKIT_ARCHIVE", bucket_url)
    guards = shop.guards_file(tmp_path)
    shop.ask_for_refund(guards, "sealed", 20_000, said="Refund it to José")
    Store().compact()
    shop.ask_for_refund(guards, "waiting", 250)
    assert Store().open_ids() == ["waiting"]
    page = new_page()

    def see(target, words):
        site.open(target)
        expect(page.locator("main", has_text=re.compile(words)).first).to_be_visible()

    with dashboard(store_path, "--host", "0.0.0.0") as address:
        site = Site(page, address, store_path)
        page.goto(f"{address}/approvals")
        expect(page.get_by_text("Why it waits")).to_be_visible()
        expect(page.get_by_text("Read-only")).to_be_visible()
        expect(page.get_by_text("Store: postgresql://")).to_be_visible()
        assert page.locator("article").locator("button, input").count() == 0
        shop.request_of("waiting").reject("Ben")
        expect(page.locator("article")).to_contain_text("Ben rejected")

        see("", "sealed.*1 denial")
        see("sessions?search=josé", "1 session.*sealed")
        see("replay?session=sealed", "refund was denied")
        see("what-if?session=waiting", "all 1.*0 of 2 calls would change")
        see("audit?session=sealed", "From 4 calls in 2 sessions")
        page.get_by_role("button", name="Verify the store").click()
        expect(page.get_by_text("No problem found")).to_be_visible()
        with page.expect_download() as download:
            page.get_by_role("button", name="Download evidence").click()
        zipfile.ZipFile(download.value.path()).extractall(tmp_path)
    evidence = Store(tmp_path / "evidence", journal="", archive="")
    assert evidence.load("sealed") == Store().load("sealed")


def test_with_sign_in_nothing_shows_before_it_and_an_answer_bears_the_name(
    new_page, expect, postgres_url, store_path, tmp_path, monkeypatch
):
    pytest.importorskip("authlib")
    from tests.dashboards.identity import EMAIL, Provider

    monkeypatch.setenv("TRACEKIT_JOURNAL", postgres_url)
    shop.ask_for_refund(shop.guards_file(tmp_path), "s", 250)
    page, (port,), received = new_page(), free_ports(1), []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda f: received.append(f)))
    with serving(Provider) as issuer:
        (tmp_path / ".streamlit").mkdir()
        secrets = SECRETS.format(port=port, issuer=issuer.address)
        (tmp_path / ".streamlit" / "secrets.toml").write_text(secrets)
        with dashboard(store_path, "--host", "0.0.0.0", port=port, cwd=tmp_path) as address:
            page.goto(f"{address}/approvals")
            expect(page.get_by_role("button", name="Sign in")).to_be_visible()
            Site(page, address, store_path).wait_until_drawn()
            assert received and not any(b"order_id" in frame for frame in received)
            page.get_by_role("button", name="Sign in").click()
            expect(page.get_by_text("Look at these first")).to_be_visible()
            page.get_by_role("link", name="Approvals").first.click()
            expect(page.get_by_label("Your name")).to_be_disabled()
            page.get_by_role("button", name="Approve").click()
            expect(page.get_by_text(f"{EMAIL} approved")).to_be_visible()
            assert any(b"order_id" in frame for frame in received)
    # A browser that lacks a cached message drops its connection, and quick moves lead to that.
    assert not any(ForwardMsg.FromString(frame).metadata.cacheable for frame in received)
    answers = Store().sql("SELECT approver, authenticated FROM approvals").to_pylist()
    assert answers == [{"approver": EMAIL, "authenticated": True}]
