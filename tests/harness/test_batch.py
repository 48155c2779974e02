import pytest

from tracekit import Denied, Store
from tracekit.harness.door import Proposal, open_session


@pytest.fixture
def door():
    opened = open_session("batch", guards=lambda step: step.tool == "look", external=True)
    yield opened
    opened.release()


def stored(door):
    return [record.kind for record in Store().load(door.id).records[2:]]


def test_a_batch_is_stored_at_its_end_even_if_that_is_a_refusal(door):
    def work():
        door.propose(Proposal("look", {})).finish("seen")
        assert stored(door) == []
        door.propose(Proposal("pay", {}))

    with pytest.raises(Denied):
        door.batch(work)
    assert [call.status for call in door.calls()] == ["ok", "denied"]
    assert stored(door).count("tool_call") == 2


def test_a_batch_that_breaks_off_leaves_nothing(door):
    def work():
        door.propose(Proposal("look", {}))
        raise KeyError

    with pytest.raises(KeyError):
        door.batch(work)
    assert (door.calls(), stored(door)) == ([], [])
