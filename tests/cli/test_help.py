import pytest

from tests.surface import commands


@pytest.mark.parametrize(("name", "command"), list(commands()))
def test_each_parameter_is_explained_and_says_if_it_repeats(name, command):
    for parameter in command.params:
        assert parameter.help, parameter.name
        if parameter.opts[0].startswith("-"):
            assert ("Repeatable." in parameter.help) == parameter.multiple, parameter.name


def test_the_commands_are_listed_by_task(cli):
    listed = cli("--help").stdout
    places = [listed.index(f"─ {task} ") for task in ("Start", "Test guards", "Investigate")]
    assert places == sorted(places)
    assert "─ Commands " not in listed


def test_usage_has_no_doubled_brackets(cli):
    for command in (["check"], ["resume"], ["audit", "erase"]):
        assert "[[" not in cli(*command, "--help").stdout
