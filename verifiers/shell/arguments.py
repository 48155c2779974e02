"""Tells a command's options from its operands."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from tracekit.verifiers.shell import programs


class Arguments(NamedTuple):
    options: Mapping[str, tuple[str, ...]] = {}
    """Each option with the values that it was given. `-rf` is `-r` and `-f`."""
    operands: tuple[str, ...] = ()
    possible_values: frozenset[int] = frozenset()
    """The operands that may really be the value of an unfamiliar option just before them."""

    def has(self, *names: str) -> bool:
        return any(is_spelling(given, name) for given in self.options for name in names)

    def values(self, *names: str) -> list[str]:
        return [
            value
            for given, values in self.options.items()
            if any(is_spelling(given, name) for name in names)
            for value in values
        ]


def is_spelling(given: str, option: str) -> bool:
    """Whether a word is this option. A long one may be cut short, as `--rec` for `--recursive`."""
    return given == option or (len(given) > 2 and given[1] == "-" and option.startswith(given))


def parse_arguments(program: str, args: Sequence[str]) -> Arguments:
    """The arguments as this program takes them, as far as its options are known."""
    valued = programs.VALUED.get(program, frozenset())
    if program != "git":
        return split(args, valued, clusters=program not in programs.SINGLE_DASH)
    # Git's own options end at the subcommand, which gives the same letters other meanings.
    own = split(args, valued, until_operand=True)
    if not own.operands:
        return own
    subcommand, *rest = own.operands
    after = split(rest, programs.VALUED.get(f"git {subcommand}", frozenset()))
    operands = (subcommand.rstrip("\r"), *after.operands)
    return Arguments({**own.options, **after.options}, operands)


def split(
    args: Sequence[str],
    valued: Collection[str],
    *,
    until_operand: bool = False,
    clusters: bool = True,
) -> Arguments:
    """Options and operands, where the options in `valued` take a value.

    With `until_operand`, everything from the first operand on is an operand, as for `env`.
    """
    options: dict[str, tuple[str, ...]] = {}
    operands: list[str] = []
    possible_values = set()
    after_option, words = False, iter(args)
    for word in words:
        if word == "--":
            options[word] = ()
            operands += words
        elif len(word) < 2 or word[0] != "-":
            if after_option:
                possible_values.add(len(operands))
            operands += [word, *words] if until_operand else [word.rstrip("\r")]
            after_option = False
        else:
            for name, value in _options_in(word.rstrip("\r"), valued, clusters):
                if value is None and _takes_value(name, valued):
                    value = next(words, "")
                options[name] = options.get(name, ()) + (() if value is None else (value,))
                after_option = value is None
    return Arguments(options, tuple(operands), frozenset(possible_values))


def _takes_value(name: str, valued: Collection[str]) -> bool:
    if name in valued:
        return True
    # `--user` may be whole where `--user-agent` exists, so a cut at a hyphen is no abbreviation.
    longer = (option for option in valued if len(name) > 3 and is_spelling(name, option))
    return any(option[len(name)] != "-" for option in longer)


def _options_in(word: str, valued: Collection[str], clusters: bool) -> list[tuple[str, str | None]]:
    if word[1:2] == "-" or not clusters or word in valued:
        name, equals, value = word.partition("=")
        return [(name, value if equals else None)]
    found: list[tuple[str, str | None]] = []
    for at, letter in enumerate(word[1:], start=2):
        rest = word[at:]
        if f"-{letter}" in valued or rest.startswith("="):
            return [*found, (f"-{letter}", rest.removeprefix("=") if rest else None)]
        found.append((f"-{letter}", None))
    return found
