"""When a call that is made again runs, and when its first run counts."""

import http.client
import http.server
import socket
import threading
import urllib.request

import pytest

import tracekit
from tests.harness.conftest import outcome
from tests.harness.test_gating import raw

ONCE = "verifiers: [{tools: refund, once: order_id}]"


@pytest.fixture(scope="module")
def bank():
    """Takes a request, and then hangs or hangs up."""
    over = threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            over.wait(30 if self.path == "/hang" else 0)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        over.set()
        server.shutdown()


def post(library, url):
    if library == "urllib":
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, b"", timeout=0.1)
    elif library == "httpx":
        pytest.importorskip("httpx").post(url, timeout=0.1, trust_env=False, verify=False)
    else:
        with pytest.importorskip("requests").Session() as client:
            client.trust_env = False
            client.post(url, timeout=0.1)


@pytest.mark.parametrize("library", ["urllib", "httpx", "requests"])
@pytest.mark.parametrize(("fault", "again"), [("hang", 0), ("drop", 0), ("refuse", 1)])
def test_only_a_request_that_was_never_sent_may_be_repeated(
    guards, bank, ran, library, fault, again
):
    @tracekit.tool
    def refund(order_id: str):
        ran.append(order_id)
        try:
            post(library, closed if fault == "refuse" else f"{bank}/{fault}")
        except Exception:
            raise RuntimeError("The refund failed.") from None

    with socket.socket() as unused, tracekit.session("s", guards=guards(ONCE), sync=False):
        unused.bind(("127.0.0.1", 0))
        closed = f"http://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(RuntimeError):
            refund("W1")
        with pytest.raises(RuntimeError if again else tracekit.Denied, match=r"failed|NoEffect"):
            refund("W1")
    assert len(ran) == 1 + again


@pytest.mark.parametrize(("said", "runs"), [(tracekit.NoEffect, 2), (tracekit.OutcomeUnknown, 1)])
def test_a_tool_can_say_either_and_other_sub_sessions_know(over_50, ran, said, runs):
    @tracekit.tool
    def refund(order_id: str, amount: float):
        ran.append(amount)
        raise said from TimeoutError()

    with tracekit.session("s", guards=over_50):
        for _ in range(2):
            with tracekit.session("worker"), pytest.raises((said, tracekit.ApprovalRequired)):
                refund("W1", 5)
    assert len(ran) == runs


def test_a_second_try_that_cannot_connect_does_not_undo_the_first(guards):
    @tracekit.tool
    def refund(order_id: str):
        try:
            raise http.client.RemoteDisconnected
        except OSError:
            raise ConnectionRefusedError from None

    with tracekit.session("s", guards=guards(ONCE)):
        with pytest.raises(ConnectionRefusedError):
            refund("W1")
        assert outcome(refund, "W1") == "denied"


def test_a_clean_failure_does_not_undo_an_attempt_that_timed_out(guards):
    errors = [ValueError(), TimeoutError()]

    @tracekit.tool
    def refund(order_id: str):
        raise errors.pop()

    retry = "{idempotent: true, retry: {max_attempts: 2, initial_delay_ms: 0}}"
    with tracekit.session("s", guards=guards(f"tools: {{refund: {retry}}}\n{ONCE}")):
        with pytest.raises(ValueError):
            refund("W1")
        assert outcome(refund, "W1") == "denied"


@pytest.mark.parametrize("resumed", [False, True])
@pytest.mark.parametrize("ids", [["shell:0"] * 3, ["test:0", "edit:0", "test:0"], ["0", "0", "0"]])
def test_a_call_id_that_recurs_is_a_new_call(ran, ids, resumed):
    harness = tracekit.Harness({"shell": lambda command: ran.append(command)})
    calls = [
        raw("shell", {"command": c}, i) for c, i in zip(("test", "fix", "test"), ids, strict=True)
    ]
    for batch in [[call] for call in calls] if resumed else [calls]:
        with tracekit.session("s", id="a"):
            for call in batch:
                harness.run(call)
    assert ran == ["test", "fix", "test"]


def test_an_approval_in_a_later_round_does_not_bring_an_old_result_back(
    over_50, refund, send_email, ran
):
    harness, email = (
        tracekit.Harness([refund, send_email]),
        raw("send_email", {"body": "hi"}, "e:0"),
    )
    with tracekit.session("s", guards=over_50, on_approval=lambda each: each.approve("bot")):
        for call in (email, raw("refund", {"order_id": "W1", "amount": 100}, "r:0"), email):
            harness.run(call)
    assert ran == ["hi", 100, "hi"]


def test_a_failed_call_runs_again_under_its_id_and_a_finished_one_does_not(ran):
    def flaky():
        ran.append(1)
        return 1 / (len(ran) - 1)

    with tracekit.session("s"):
        harness, call = tracekit.Harness([flaky]), raw("flaky", {}, "call_Zq81hTbN0cLw7yRk2PaD")
        assert [harness.run(call)["content"] for _ in range(3)][1:] == ["1.0", "1.0"]
    assert len(ran) == 2


def test_a_langgraph_interrupt_is_a_pause_that_the_next_call_takes_up(guards, rows, ran):
    errors = pytest.importorskip("langgraph.errors", reason="needs the langchain extra")

    @tracekit.tool
    def refund(order_id: str):
        ran.append(order_id)
        if len(ran) == 1:
            raise errors.GraphInterrupt

    with pytest.raises(errors.GraphInterrupt), tracekit.session("s", id="a", guards=guards(ONCE)):
        refund("W1")
    with tracekit.session("s", id="a", guards=guards(ONCE)):
        assert [outcome(refund, "W1") for _ in range(2)] == ["ran", "denied"]
    assert rows("select status from tool_calls order by seq") == [
        ("cancelled",),
        ("ok",),
        ("denied",),
    ]
    assert rows(
        "select count(*) from events where outcome in ('error', 'failed') and kind <> 'verdict'"
    ) == [(0,)]
