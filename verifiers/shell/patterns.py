"""Patterns such as `git push` and `rm -r`, and whether a command is what one describes."""

import re
import shlex
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from tracekit.verifiers.shell import programs
from tracekit.verifiers.shell.arguments import is_spelling, parse_arguments
from tracekit.verifiers.shell.expansion import expand_braces
from tracekit.verifiers.shell.marks import (
    CLOSE,
    COMMA,
    OPEN,
    SPREAD,
    UNKNOWN,
    could_be,
    is_certain,
    shown,
)
from tracekit.verifiers.shell.script import Command

Answer = bool | None
"""None where it depends on something that is not known until the command runs."""

_SAME_OPTIONS: dict[str, Sequence[str]] = {
    "rm": ["-r -R --recursive", "-f --force"],
    **dict.fromkeys(("cp", "chmod", "chown", "grep"), ("-r -R --recursive",)),
    "git": ["-f --force --force-with-lease", "-d --delete"],
    "sed": ["-i --in-place"],
    "curl": [
        "-d --data --data-raw --data-binary --data-ascii --data-urlencode --json",
        "-F --form --form-string",
        "-T --upload-file",
        "-X --request",
    ],
}
_SUBCOMMAND = re.compile(r"[A-Za-z][\w:-]*")
_BRACES = str.maketrans("{,}", OPEN + COMMA + CLOSE)
_NO_BRACES = str.maketrans(OPEN + COMMA + CLOSE, "{,}")


class CommandPattern:
    """A program, with operands that it must have in this order and options in any."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.path, *args = shlex.split(text)
        self.program = programs.name_of(self.path)
        self.family = programs.family_of(self.program)
        parsed = parse_arguments(self.family, args)
        self._operands = parsed.operands
        self._options = [(self._spellings(name), values) for name, values in parsed.options.items()]
        self._has_subcommand = self.family not in programs.NO_SUBCOMMAND and bool(
            self._operands and _SUBCOMMAND.fullmatch(self._operands[0])
        )

    def _spellings(self, option: str) -> list[str]:
        groups = map(str.split, _SAME_OPTIONS.get(self.family, ()))
        return next((group for group in groups if option in group), [option])

    def names(self, program: str) -> bool:
        return program == self.family or fnmatchcase(program, self.program)

    def describes(self, command: Command) -> Answer:
        """Whether a command is this one in any spelling, as a rule that denies it must ask."""
        if not (self.names(command.family) or self.names(command.program)):
            return False
        if self._has_operands(command, strictly=True) and self._has_options(command):
            return True
        if all(map(is_certain, command.args)) or not self._has_operands(command, strictly=False):
            return False
        # An unknown word may be the missing option, unless it starts with something else.
        hides_option = any(
            SPREAD in word or (word[:1] in (UNKNOWN, "-") and not is_certain(word))
            for word in (*command.parsed.operands, *command.parsed.options)
        )
        is_past_options = "--" in command.parsed.options
        return (
            None if self._has_options(command) or (hides_option and not is_past_options) else False
        )

    def permits(self, command: Command) -> bool:
        """Whether a command is surely this one, as a rule that allows it must ask."""
        if "/" in self.path:
            same = fnmatchcase(shown(command.path).removeprefix("./"), self.path.removeprefix("./"))
        else:
            name = command.path.rpartition("/")[2]
            same = programs.is_installed(command.path) and fnmatchcase(name, self.path)
        given = command.parsed.operands[: len(self._operands)]
        return (
            same
            and len(given) == len(self._operands)
            and all(map(_is, given, self._operands))
            and not (given and any(SPREAD in w for w in _before(given[-1], command.args)))
            and self._has_options(command)
        )

    def _has_options(self, command: Command) -> bool:
        options = command.parsed.options
        for spellings, values in self._options:
            found = [name for name in options if any(is_spelling(name, s) for s in spellings)]
            given = [value for name in found for value in options[name]]
            if not found or not all(any(_is(g.lower(), v.lower()) for g in given) for v in values):
                return False
        return True

    def _has_operands(self, command: Command, *, strictly: bool) -> bool:
        """Whether it has them for sure, or without `strictly`, whether it may."""
        if not self._operands:
            return True
        operands, fits = command.parsed.operands, _is if strictly else _may_be
        # An option's value is no operand, but it may spread into some.
        first = _before(operands[0], command.args) if operands else command.args
        if not strictly and any(SPREAD in word for word in first):
            return True
        for at, word in enumerate(operands):
            if fits(word, self._operands[0]):
                rest = iter(operands[at + 1 :])
                in_order = all(any(fits(w, wanted) for w in rest) for wanted in self._operands[1:])
                if in_order or (not strictly and SPREAD in word):
                    return True
            is_skippable = at in command.parsed.possible_values or word.startswith("+")
            if self._has_subcommand and not is_skippable:
                break
        return False


def _before(word: str, args: tuple[str, ...]) -> tuple[str, ...]:
    return args[: args.index(word)] if word in args else args


def _is(word: str, wanted: str) -> bool:
    if word == wanted:
        return True
    text = shown(word)
    plain = text.removeprefix("./").rstrip("/") or text
    return UNKNOWN not in word and (fnmatchcase(text, wanted) or fnmatchcase(plain, wanted))


def _may_be(word: str, wanted: str) -> bool:
    return _is(word, wanted) or could_be(word, wanted.replace("*", ""))


def patterns_of(texts: Iterable[str]) -> list[CommandPattern]:
    """The patterns that these texts spell, where `{a,b}` stands for each of a and b."""
    spelt = (each for text in texts for each in expand_braces(text.translate(_BRACES)))
    return [CommandPattern(each.translate(_NO_BRACES)) for each in spelt]
