import pytest

import tracekit


@tracekit.tool
def send(to: str):
    return "sent"


def test_the_commands_say_what_a_paused_session_still_needs(cli, tmp_path):
    guards = tmp_path / "g.yaml"
    guards.write_text("policy: [{escalate: send}]")
    with (
        pytest.raises(tracekit.ApprovalRequired) as waiting,
        tracekit.session("s", id="a", guards=guards),
    ):
        send("ada")
    event_id = waiting.value.event_id
    assert f"{event_id} still waits" in cli("resume", "a").stderr
    assert "tracekit resume a -- COMMAND" in cli("approvals", "approve", event_id).stdout
    assert not cli("resume", "a").stderr


def test_an_empty_queue_names_its_store(cli):
    assert "mistyped" in cli("approvals", "list", "--store=mistyped").stdout
