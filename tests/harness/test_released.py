"""A store that commit 171d05a wrote opens whole, and its paused sessions resume."""

import shutil
from pathlib import Path

import pytest

import tracekit
from tests.harness.conftest import outcome
from tests.harness.released import agent
from tracekit.store.audit import verifying


@pytest.fixture(autouse=True)
def store(store_path):
    shutil.copytree(Path(agent.__file__).with_name("store"), store_path)
    agent.ran.clear()
    return tracekit.Store()


def test_its_paused_sessions_resume_and_repeat_nothing(store, rows):
    assert sorted(each.arguments["amount"] for each in tracekit.approvals()) == [100, 150, 200]
    for approval in tracekit.approvals():
        approval.approve("on-call")
    agent.paused(), agent.paused_batch(), agent.paused_below()
    assert agent.ran == [100, 150, 200]
    assert rows("select status, count(*) from sessions group by 1 order by 1") == [
        ("completed", 6),
        ("interrupted", 1),
    ]
    store.compact()
    assert verifying.verify(store).problems == []
    assert all(trace.events for trace in store.traces())


@pytest.mark.parametrize("id", ["sealed", "killed"])
def test_its_redacted_calls_still_count(id):
    with tracekit.session("support", id=id, guards=agent.GUARDS):
        assert outcome(agent.refund, agent.TOKEN, 5) == "denied"
        assert outcome(agent.refund, agent.TOKEN + "2", 5) == "ran"


def test_the_calls_of_its_sub_sessions_still_count_against_limits():
    with tracekit.session("support", id="sealed", guards=agent.GUARDS):
        assert outcome(agent.send_email, "a fourth") == "denied"
