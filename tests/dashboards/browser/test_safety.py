"""What trace text, other web pages and strangers cannot do, shown in Chromium."""

import socket
from http.server import BaseHTTPRequestHandler
from urllib.parse import quote

import pytest
import yaml

import tracekit
from tests.dashboards.driving import serving
from tracekit.adversarial.reports.runs import keep_run
from tracekit.adversarial.runner import attack
from tracekit.store import Store

CONNECT = """address => new Promise(resolve => {
    const socket = new WebSocket(address.replace("http", "ws") + "/_stcore/stream", "streamlit");
    socket.onopen = () => resolve("open");
    socket.onerror = () => resolve("refused");
})"""


@pytest.fixture
def other_site():
    """Another server on loopback, which notes what it is asked for."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_response(200)
            self.send_header("content-type", "text/html")
            self.end_headers()

    with serving(Handler) as server:
        server.asked = []
        yield server


def record_waiting_call(folder, text="plain"):
    """A session with this text in every place that a trace can hold some, and its guards."""
    rules = [{"allow": ["*"]}, {"name": text, "escalate": ["*"], "when": "args.n > 1"}]
    rules[1]["reason"] = text
    guards = folder / "guards.yaml"
    guards.write_text(yaml.safe_dump({"policy": rules}))

    def act(n: int, note: dict):
        raise ValueError(text)

    act.__name__ = text
    harness = tracekit.Harness([act])
    with tracekit.session(text, id=text, input=text, role=text, guards=guards) as session:
        with session.model_call(text, [{"role": "user", "content": text}]) as call:
            call.finish({"role": "assistant", "content": text}, input_tokens=1, output_tokens=1)
        for n in (1, 1, 1, 1, 1, 2):
            function = {"name": text, "arguments": {"n": n, "note": {text: text}}}
            try:
                harness.run({"id": f"c{n}", "function": function})
            except tracekit.ApprovalRequired as waiting:
                event_id = waiting.event_id
    return event_id, guards


def test_trace_text_stays_text_on_every_page(site, new_page, expect, other_site, tmp_path):
    bait = other_site.address
    text = f"MARK <img src={bait}/a> ![b]({bait}/b) [c]({bait}/c) **d** <u>e</u> {bait}/f"
    page = new_page(bypass_csp=True)  # so that the policy, a second line of defence, hides nothing
    requests = []
    page.on("request", lambda request: requests.append(request.url))

    def see(words="MARK <img"):
        expect(page.locator("main", has_text=words).first).to_be_visible()
        expect(page.locator("[data-test-script-state=notRunning]")).to_be_attached()
        made = "u, [href*='//127'], [src*='//127'], [data-testid=stException]"
        assert page.get_by_test_id("stMain").locator(made).count() == 0
        assert page.locator("strong").get_by_text("d", exact=True).count() == 0

    def visit(name, words="MARK <img"):
        page.get_by_role("link", name=name).first.click()
        see(words)

    address = site.address
    page.goto(address)
    see("No sessions yet")
    assert not site.path.exists()
    event_id, guards = record_waiting_call(tmp_path, text)
    keep_run(Store(), attack(Store().traces(), guards, workers=1))
    see("Look at these first")
    see()
    page.locator("a.cover").first.click()
    see("Why it happened")
    visit("Conversation", "was sent")
    visit("Events", "tool_result")
    visit("What if…", "would change")
    page.get_by_role("combobox", name="Start from").click()
    expect(page.get_by_role("option", name="MARK <img")).to_be_visible()
    page.keyboard.press("Escape")
    page.get_by_role("textbox", name="Guards").fill(yaml.safe_dump({"extends": text}))
    page.get_by_role("button", name="Replay").click()
    see("cannot be replayed")
    visit("Attack", "Tools by fault class")
    visit("Audit", "finding")
    visit("Approvals", "Why it waits")
    page.get_by_label("Your name").fill(text)
    page.get_by_label("Reason").fill(text)
    page.get_by_role("button", name="Reject").click()
    see("rejected")
    visit("Recent answers", "name as typed")
    for path in (f"sessions?search={quote(text)}", f"replay?event={quote(event_id)}999"):
        site._replace(page=page).open(path)
        see()
    assert other_site.asked == []
    assert [url for url in requests if not url.startswith((address, "blob:", "data:"))] == []


def test_another_web_page_cannot_connect_to_it_or_frame_it(site, new_page, other_site):
    page, address = new_page(), site.address
    assert site.page.evaluate(CONNECT, address) == "open"
    page.goto(other_site.address)
    assert page.evaluate(CONNECT, address) == "refused"
    with page.expect_console_message(lambda message: "frame-ancestors" in message.text):
        page.set_content(f'<iframe src="{address}/approvals"></iframe>')
    rebound = address.replace("127.0.0.1", "rebound.test")
    assert page.goto(rebound).status == 403
    assert page.evaluate(CONNECT, rebound) == "refused"


@pytest.mark.slow
def test_a_port_in_use_and_bad_guards_are_refused_with_the_cause(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = cli("dashboard", "--port", taken.getsockname()[1], status=2)
    assert "Choose another --port" in refused.stderr
    assert "missing.yaml" in cli("dashboard", "--guards", "missing.yaml", status=2).stderr
