"""Expands words as far as the script itself tells: variables, braces, `~` and word splitting."""

import re
from collections.abc import Callable
from itertools import pairwise

from tracekit.verifiers.parsing import TooLarge
from tracekit.verifiers.shell import marks
from tracekit.verifiers.shell.marks import CLOSE, COMMA, HOME, OPEN, SPLIT, STAR, TILDE, UNKNOWN
from tracekit.verifiers.shell.state import ShellState
from tracekit.verifiers.shell.words import Arithmetic, Parameter, Part, Substitution, Word

MAX_WORDS = 5_000
MAX_EXPANDED = 1_000_000
"""The characters that all the variables and substitutions of one script may come to."""

_EMPTY = "\0"
"""Keeps a word of nothing but quotes alive until the words are split."""
_LITERAL = str.maketrans({OPEN: "{", COMMA: ",", CLOSE: "}", TILDE: "~", _EMPTY: ""})
_RANGE = re.compile(r"(-?\d{1,9}|[A-Za-z])\.\.(-?\d{1,9}|[A-Za-z])(\.\.-?\d+)?")
_HOME = re.compile(f"(^|^\\w+=){TILDE}([\\w.+-]*)(?=/|$)")
_BLANKS = re.compile(r"[ \t\n]+")
_NUMBERS = frozenset(("$", "!", "?", "#", "RANDOM", "UID", "EUID", "PPID", "SECONDS", "USER"))


class Expander:
    """`substitute` follows a substitution's commands, and gives the text that takes its place."""

    def __init__(self, state: ShellState, substitute: Callable[[Substitution], str]) -> None:
        self._state = state
        self._substitute = substitute
        self._expanded = 0
        self.inherited: list[str] = []
        """The variables that were used without being set, since this list was last emptied."""

    def words(self, words: list[Word] | tuple[Word, ...]) -> list[str]:
        """The arguments that these words become."""
        found: list[str] = []
        for word in words:
            first = word[0]
            if len(word) == 1 and type(first) is str and first.isascii():
                found.append(first)
                continue
            text = "".join([self._part(part, splits=True) for part in word])
            if text.count(_EMPTY) == len(text) and self._is_empty_list(word):
                continue
            for each in expand_braces(text):
                fields = filter(None, each.split(SPLIT))
                found += [self._home(field).translate(_LITERAL) for field in fields]
            if len(found) > MAX_WORDS:
                raise TooLarge(f"a command has more than {MAX_WORDS:,} words")
        return found

    def text(self, word: Word) -> str:
        """A word as one text, as in an assignment or a here-document."""
        parts = [
            part.translate(marks.NO_WILDCARDS) if type(part) is str else self._part(part)
            for part in word
        ]
        return self._home("".join(parts)).translate(_LITERAL).replace(SPLIT, " ")

    def _is_empty_list(self, word: Word) -> bool:
        """Whether it is `"$@"` with no arguments, which is no word rather than an empty one."""
        lists = [part.name for part in word if isinstance(part, Parameter) and "@" in part.name]
        return len(word) == 2 and any(self._state.values(name) == () for name in lists)

    def _home(self, text: str) -> str:
        def folder(match: re.Match[str]) -> str:
            named = {"+": self._state.folder, "-": UNKNOWN, "": self._state.home}
            return match[1] + named.get(match[2], HOME)

        return _HOME.sub(folder, text) if TILDE in text else text

    def _part(self, part: Part, *, splits: bool = False) -> str:
        if isinstance(part, str):
            return part or _EMPTY
        if isinstance(part, Arithmetic):
            self.text(part.inside)
            return STAR
        value = self._parameter(part) if isinstance(part, Parameter) else self._substitute(part)
        self._expanded += len(value)
        if self._expanded > MAX_EXPANDED:
            raise TooLarge(f"it expands to more than {MAX_EXPANDED:,} characters")
        if part.quoted or not splits:
            return value
        if not self._state.splits_at_blanks:
            return marks.unknown_from(value) + marks.SPREAD
        value = value.translate(marks.WILDCARDS).replace(UNKNOWN, marks.UNKNOWN_WORDS)
        return _BLANKS.sub(SPLIT, value)

    def _parameter(self, part: Parameter) -> str:
        operand = self.text(part.operand)
        if part.operator == "@P":
            self._state.doubt("it expands a prompt string, which can hold commands")
        if part.operator in ("=", ":="):
            self._state.forget(part.name)
        values = self._state.values(part.name)
        if values is None:
            if part.name in _NUMBERS or part.name.startswith("#"):
                return operand + STAR
            self.inherited.append(part.name)
            return marks.unknown_from(operand) + marks.SPREAD * ("@" in part.name)
        if not part.operator:
            return (_EMPTY + SPLIT + _EMPTY if "@" in part.name and part.quoted else " ").join(
                values
            )
        if len(values) != 1 or any(sign in operand for sign in "*?["):
            return marks.unknown_from(operand, *values) + marks.SPREAD * ("@" in part.name)
        return _operate(values[0], part.operator, operand)


def _operate(value: str, operator: str, operand: str) -> str:
    if UNKNOWN in value + operand:
        return marks.unknown_from(value, operand)
    if operator in (":-", "-", ":?", "?") and value:
        return value
    if operator in ("#", "##"):
        return value.removeprefix(operand)
    return value.removesuffix(operand) if operator in ("%", "%%") else UNKNOWN


def expand_braces(text: str) -> list[str]:
    """The words that `a{b,c}` and `{1..3}` stand for, where the braces and commas are marks."""
    if OPEN not in text:
        return [text]
    if text.count(OPEN) > 100:
        raise TooLarge("a word has more than 100 braces")
    found, pending = [], [text]
    while pending:
        each = pending.pop()
        if (group := _first_group(each)) is None:
            found.append(each)
            continue
        start, end, items = group
        pending += [each[:start] + item + each[end:] for item in reversed(items)]
        if len(found) + len(pending) > MAX_WORDS or len(pending) * len(each) > MAX_EXPANDED:
            raise TooLarge(f"its braces expand to more than {MAX_WORDS:,} words")
    return found


def _first_group(text: str) -> tuple[int, int, list[str]] | None:
    """Where the first pair of braces that expands starts and ends, and its alternatives."""
    opened: list[list[int]] = []
    groups = []
    for mark in re.finditer(f"[{OPEN}{COMMA}{CLOSE}]", text):
        if mark[0] == OPEN:
            opened.append([mark.start()])
        elif opened:
            opened[-1].append(mark.start())
            if mark[0] == CLOSE:
                groups.append(opened.pop())
    for cuts in sorted(groups):
        items = [text[left + 1 : right] for left, right in pairwise(cuts)]
        if len(items) == 1 and (sequence := _RANGE.fullmatch(items[0])):
            return cuts[0], cuts[-1] + 1, _sequence(*sequence.groups())
        if len(items) > 1:
            return cuts[0], cuts[-1] + 1, items
    return None


def _sequence(first: str, last: str, step: str | None) -> list[str]:
    if first.isalpha() != last.isalpha() or step:
        return [STAR]
    start, stop = (ord(end) if end.isalpha() else int(end) for end in (first, last))
    if abs(stop - start) > 60 or re.match(r"-?0\d", first) or re.match(r"-?0\d", last):
        return [STAR]
    numbers = range(start, stop + 1) if start <= stop else range(start, stop - 1, -1)
    return [chr(number) if first.isalpha() else str(number) for number in numbers]
