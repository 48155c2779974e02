import pytest

from tracekit import TracekitError
from tracekit.plugins import entry_points


def test_entry_points_come_in_name_order(install_plugin):
    install_plugin("tracekit.things", "A, B = 1, 2", b="B", a="A")
    assert list(entry_points("tracekit.things").items()) == [("a", 1), ("b", 2)]


def test_a_package_that_fails_to_load_is_named(install_plugin):
    install_plugin("tracekit.things", "import not_there", a="A")
    with pytest.raises(TracekitError, match=r'"a" that plugin0 adds .*not_there'):
        entry_points("tracekit.things")


def test_two_packages_cannot_share_a_name(install_plugin):
    for _ in range(2):
        install_plugin("tracekit.things", "A = 1", a="A")
    with pytest.raises(TracekitError, match="another package"):
        entry_points("tracekit.things")
