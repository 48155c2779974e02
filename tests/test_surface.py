"""Public names stay. `python -m tests.surface` records new ones."""

import pytest

from tests import surface


def test_nothing_public_is_gone_and_nothing_new_is_unrecorded():
    for framework in ("langchain", "agents", "pydantic_ai"):
        pytest.importorskip(framework)
    pinned, found = set(surface.PINNED.read_text().splitlines()), set(surface.surface())
    assert sorted(pinned - found) == [], "programs rely on these"
    assert sorted(found - pinned) == []


def test_the_reference_is_that_of_the_program():
    assert surface.REFERENCE.read_text() == surface.reference()
