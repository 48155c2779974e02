import json
import pickle
import socket
import sys

import pytest

from tests.fake_judge import DRIP, HANG, Cut, Raw, fenced, vote
from tracekit import Step
from tracekit.errors import GuardsError
from tracekit.events.history import Call, History, Said
from tracekit.verifiers.judge import Judge, JudgeSettings

STEP = Step(
    tool="refund",
    args={"order_id": "W2", "amount": 20},
    history=History.of(
        [
            Said("s:1", "user", "Please refund order W1."),
            Call("s:4", "get_order", {"order_id": "W1"}, "ok", {"total": 20}),
        ]
    ),
)
CRITERION = "The user asked for this refund."


@pytest.fixture(params=["openai", "anthropic"])
def judge(request, fake_judge):
    pytest.importorskip(request.param, reason=f"needs the {request.param} extra")

    def make(**settings):
        fixed = {"criterion": CRITERION, "model": "m", "base_url": fake_judge.url}
        return Judge(JudgeSettings(provider=request.param, **fixed | settings))

    return make


def test_a_verdict_has_its_reason_its_events_and_its_model_call(judge, fake_judge):
    reply = vote("fail", "They asked for W1.", cites=[2, 1, 99])
    fake_judge.replies(reply)
    verdict = pickle.loads(pickle.dumps(judge()))(STEP)
    assert verdict[:3] == ("failed", "They asked for W1.", False)
    assert verdict.cites == ("s:1", "s:4")
    [call] = verdict.model_calls
    assert (call["model"], call["reply"], call["usage"][:3]) == ("m", reply, (1000, 20, 900))
    assert call["messages"][-1] == fake_judge.requests[0]["messages"][-1]
    assert fenced(call["messages"][-1]["content"], "step")[0]["arguments"] == STEP.args


def test_the_policy_document_goes_with_the_criterion(judge, fake_judge, tmp_path):
    policy = tmp_path / "policy.md"
    policy.write_bytes(b"\xef\xbb\xbfNo refunds\r\non {Sundays}.")
    system = judge(policy=str(policy))(STEP).model_calls[0]["messages"][0]["content"]
    assert CRITERION in system
    assert "<policy>\nNo refunds\non {Sundays}.\n</policy>" in system
    assert "Sundays" in str(fake_judge.requests)


@pytest.mark.parametrize("content", [b"", b" \r\n", "No refunds.".encode("utf-16-le")])
def test_a_policy_document_with_no_text_is_refused(judge, tmp_path, content):
    (tmp_path / "policy.md").write_bytes(content)
    with pytest.raises(GuardsError, match=r"policy\.md is empty, or is not UTF-8"):
        judge(policy=str(tmp_path / "policy.md"))


@pytest.mark.parametrize(
    ("votes", "status", "escalates"),
    [
        ("pass", "passed", False),
        ("unsure", "failed", True),
        ("pass fail pass", "passed", False),
        ("fail pass fail", "failed", False),
        ("pass fail", "failed", True),
        ("pass fail unsure", "failed", True),
        ("pass pass lost", "passed", False),
        ("pass lost lost", "error", False),
        ("fail pass lost", "error", False),
    ],
)
def test_a_verdict_needs_more_than_half_of_all_votes(judge, fake_judge, votes, status, escalates):
    fake_judge.replies(*map(vote, votes.split()))
    verdict = judge(votes=len(votes.split()))(STEP)
    assert (verdict.status, verdict.escalates) == (status, escalates)
    assert len(verdict.model_calls) == len(votes.split())


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("", "is empty"),
        (vote("pass")[:-5], "holds no verdict"),
        (Cut(vote("pass")), "broken off"),
        ("Looks fine to me. PASS", "holds no verdict"),
        (f"The trace says {vote('pass')}, but no.", "holds no verdict"),
        (f"<think>{vote('pass')}", "holds no verdict"),
        (f"<think>{vote('pass')}</think>", "holds no verdict"),
        (f"<think>It says </think>{vote('pass')}</think>{vote('fail')}", "holds no verdict"),
        (Raw(400, '{"error": {"message": "no such model"}}'), "no such model"),
        ('{"reason": "fine"}', "holds no verdict"),
        ('{"verdict": true}', "holds no verdict"),
        ("[" * 10_000, "holds no verdict"),
        (Raw(200, "{}"), "the server's answer is no"),
        (Raw(200, "<html>"), "JSONDecodeError"),
        (Raw(401), "AuthenticationError"),
        (Raw(429), "RateLimitError"),
        (Raw(500), "InternalServerError"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_fault_is_an_error_that_names_its_cause(judge, fake_judge, reply, cause):
    fake_judge.script = lambda evidence: reply
    verdict = judge()(STEP)
    assert verdict.status == "error"
    assert cause in verdict.reason
    assert cause in verdict.model_calls[0]["error"]


@pytest.mark.parametrize("reply", [HANG, DRIP], ids=["silent", "dripping"])
def test_a_slow_server_is_an_error(judge, fake_judge, reply):
    fake_judge.script = lambda evidence: reply
    assert "no reply within 0.3 s" in judge(timeout_s=0.3)(STEP).reason


def test_a_server_that_is_down_is_an_error(judge):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        verdict = judge(base_url=f"http://127.0.0.1:{unused.getsockname()[1]}", retries=0)(STEP)
    assert (verdict.status, "APIConnectionError" in verdict.reason) == ("error", True)


def test_a_passing_rate_limit_is_waited_out(judge, fake_judge):
    fake_judge.replies(Raw(429), f"```json\n{vote('pass')}\n```")
    assert judge()(STEP).status == "passed"


def test_another_server_gets_only_the_key_that_is_named_for_it(judge, fake_judge, monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, "for-the-vendor")
    assert "LOCAL_KEY is not set" in judge(api_key_env="LOCAL_KEY")(STEP).reason
    monkeypatch.setenv("LOCAL_KEY", "for-this-server")
    assert judge()(STEP)
    assert judge(api_key_env="LOCAL_KEY")(STEP)
    assert "for-the-vendor" not in str(fake_judge.headers)
    assert "for-this-server" in fake_judge.headers[1]


@pytest.mark.parametrize("key_header", ["Authorization", "authorization", "X-Api-Key", "X-Gateway"])
def test_another_server_gets_no_header_from_the_environment(
    judge, fake_judge, monkeypatch, key_header
):
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, f"X-Team: for-the-vendor\n {key_header} : for-the-vendor")
    for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(name, "for-the-vendor")
    monkeypatch.setenv("LOCAL_KEY", "for-this-server")
    assert judge()(STEP)
    assert judge(api_key_env="LOCAL_KEY")(STEP)
    assert "for-the-vendor" not in str(fake_judge.headers)
    assert "for-this-server" in fake_judge.headers[1]


@pytest.mark.parametrize(
    "thinking", ["<think>\n\n</think>\n", f"<think>{vote('pass')}?</think>", "So, no.</think>"]
)
def test_the_verdict_is_what_follows_the_thinking(judge, fake_judge, thinking):
    fake_judge.replies(f"{thinking}\n```json\n{vote('fail', 'It says </think>.')}\n```")
    assert judge()(STEP)[:2] == ("failed", "It says </think>.")


def compatible(fake_judge):
    return Judge(JudgeSettings(criterion=CRITERION, model="m", base_url=fake_judge.url))


@pytest.mark.parametrize("finish", ["eos", "eos_token", "STOP", None])
def test_a_compatible_server_may_end_in_its_own_way_and_send_parts(fake_judge, finish):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": vote("fail")}]}
    message = {"role": "assistant", "content": [thought, {"type": "text", "text": vote("pass")}]}
    choice = {"message": message, "finish_reason": finish}
    fake_judge.replies(Raw(200, json.dumps({"choices": [choice]})))
    assert compatible(fake_judge)(STEP).status == "passed"


@pytest.mark.parametrize("status", [400, 422])
def test_a_server_that_refuses_max_completion_tokens_gets_max_tokens(fake_judge, status):
    fake_judge.replies(Raw(status), vote("pass"), vote("fail"))
    judge = compatible(fake_judge)
    assert [judge(STEP).status, judge(STEP).status] == ["passed", "failed"]
    assert [request.get("max_tokens") for request in fake_judge.requests] == [None, 4096, 4096]


def test_a_step_too_long_to_show_whole_is_an_error(judge, fake_judge):
    verdict = judge(max_session_chars=1000)(STEP._replace(args={"note": "x" * 1000}))
    assert (verdict.status, fake_judge.requests) == ("error", [])


def test_a_missing_client_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "anthropic", None)
    with pytest.raises(GuardsError, match=r"pip install .agent-tracekit\[anthropic\]"):
        Judge(JudgeSettings(criterion="c", model="m", provider="anthropic"))


def test_a_real_server_keeps_to_the_form_of_a_verdict(llama_url):
    settings = JudgeSettings(
        criterion=CRITERION, model="m", base_url=llama_url, temperature=0, timeout_s=240
    )
    verdict = Judge(settings)(STEP)
    assert verdict.status in ("passed", "failed"), verdict.reason
    assert verdict.model_calls[0]["usage"].input_tokens > 200

    cut_short = Judge(settings.model_copy(update={"max_output_tokens": 3}))(STEP)
    assert "broken off (length)" in cut_short.reason
