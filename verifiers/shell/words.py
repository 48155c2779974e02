"""Cuts shell text into words, as bash does: quotes, escapes, variables and substitutions."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple, Self

from tracekit.verifiers.parsing import TooLarge, Unreadable
from tracekit.verifiers.shell.marks import RESERVED, UNKNOWN, UNQUOTED

if TYPE_CHECKING:
    from tracekit.verifiers.shell.syntax import SyntaxTree

MAX_DEPTH = 32


class Parameter(NamedTuple):
    """`$name`, or `${name OPERATOR operand}`."""

    name: str
    quoted: bool
    operator: str = ""
    operand: "Word" = ()


class Substitution(NamedTuple):
    program: "SyntaxTree"
    quoted: bool
    opener: str = "$("
    """`$(`, `<(` or `>(`."""


class Arithmetic(NamedTuple):
    inside: "Word"


Part = str | Parameter | Substitution | Arithmetic
Word = tuple[Part, ...]
"""In its texts, the quotes are gone and unquoted special characters have become marks."""

_BARE = re.compile(r"""[^ \t\n;&|()<>'"\\$`]+""")
_PLAIN_UNTIL = {
    '"': re.compile(r'[^"\\$`]+'),
    "": re.compile(r"[^\\$`]+"),
    "}": re.compile(r"""[^}'"\\$`<>]+"""),
    ")": re.compile(r"""[^()'"\\$`]+"""),
}
_NAME = re.compile(r"[A-Za-z_]\w*|[\d@*#?$!-]", re.ASCII)
_BRACED = re.compile(
    r"([#!]?(?:\w+(?:\[[@*\d]+\])?|[@*#?$!-]))(:?[-=+?]|##?|%%?|@P|(?=[}:/^,@*\[]))", re.ASCII
)
_ANSI_C = re.compile(r"\$'((?:[^'\\]|\\.)*+)'", re.DOTALL)
_BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*+)`", re.DOTALL)
_ESCAPE = re.compile(r"\\(x[\da-fA-F]{1,2}|u[\da-fA-F]{1,4}|U[\da-fA-F]{1,8}|[0-7]{1,3}|.)", re.S)
_LETTERS = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))


def unescape(text: str) -> str:
    """A text with the backslash escapes of `$'...'` and `printf` decoded."""

    def decoded(match: re.Match[str]) -> str:
        code = match[1]
        if code[0] in "01234567":
            number = int(code, 8) % 256
        elif len(code) > 1:
            number = int(code[1:], 16)
        else:
            return UNKNOWN if code in "cx" else _LETTERS.get(code, match[0])
        is_character = number < 0x110000 and not RESERVED.match(chr(number))
        return chr(number) if is_character else UNKNOWN

    return _ESCAPE.sub(decoded, text)


class WordScanner(ABC):
    """A position in a text, from which words are taken one by one."""

    def __init__(self, text: str, depth: int = 0) -> None:
        self.text = text
        self.at = 0
        self.depth = depth

    @abstractmethod
    def program(self, *, until_parenthesis: bool = False) -> "SyntaxTree":
        """The commands from here to the end of the text, or to the closing parenthesis."""

    @contextmanager
    def nested(self) -> Iterator[None]:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise TooLarge(f"it is nested more than {MAX_DEPTH} deep")
        yield
        self.depth -= 1

    def scanner_of(self, text: str) -> Self:
        return type(self)(text, self.depth)

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        match = pattern.match(self.text, self.at)
        if match:
            self.at = match.end()
        return match

    def word(self) -> Word:
        """The word that starts here. It is empty at a space or an operator."""
        parts: list[Part] = []
        while True:
            if bare := self.take(_BARE):
                parts.append(bare[0].translate(UNQUOTED))
            special = self._special()
            if special is None:
                return tuple(parts)
            parts += special

    def _special(self) -> list[Part] | None:
        """The quotation, escape or expansion that starts here, outside double quotes."""
        pair = self.text[self.at : self.at + 2]
        sign = pair[:1]
        if sign == "'":
            return [self._single_quoted()]
        if sign == '"' or pair == '$"':
            self.at += 1 if sign == '"' else 2
            return ["", *self.quoted_until('"')]
        if sign == "\\":
            self.at += len(pair)
            return [] if pair == "\\\n" else [pair[-1]]
        if pair == "$'" and (ansi := self.take(_ANSI_C)):
            return [unescape(ansi[1])]
        if pair in ("<(", ">("):
            return [self._substitution(pair, quoted=False)]
        return [self._expansion(quoted=False)] if sign in ("$", "`") else None

    def _single_quoted(self) -> str:
        end = self.text.find("'", self.at + 1)
        if end < 0:
            raise Unreadable("a ' is never closed")
        inside, self.at = self.text[self.at + 1 : end], end + 1
        return inside

    def quoted_until(self, end: str) -> list[Part]:
        """The rest of a double-quoted text, or with no `end`, of a here-document."""
        parts: list[Part] = []
        while True:
            if plain := self.take(_PLAIN_UNTIL[end]):
                parts.append(plain[0])
            pair = self.text[self.at : self.at + 2]
            if pair[:1] == end:
                self.at += 1
                return parts
            if not pair:
                raise Unreadable('a " is never closed')
            if pair[0] == "\\":
                self.at += len(pair)
                escaped = pair[1:] in ("$", "`", "\\", end)
                parts.append("" if pair == "\\\n" else pair[1:] if escaped else pair)
            else:
                parts.append(self._expansion(quoted=True, in_string=bool(end)))

    def _expansion(self, *, quoted: bool, in_string: bool = False) -> Part:
        text, start = self.text, self.at
        if text[start] == "`":
            return self._backticks(quoted, in_string)
        if text.startswith("$((", start):
            self.at += 3
            return self.arithmetic()
        if text.startswith("$(", start):
            return self._substitution("$(", quoted=quoted)
        if text.startswith("${", start):
            self.at += 2
            return self._braced(quoted)
        if text.startswith(("$\\\n", "$["), start):
            raise Unreadable("a $ is followed by a bracket or a line continuation")
        self.at += 1
        name = self.take(_NAME)
        if not name:
            return "$"
        # Braces and line continuations are resolved first, and can make the name longer.
        grows = text.startswith(("\\\n",) if quoted else ("\\\n", "{"), self.at)
        return Parameter(name[0], quoted, "unclear" if grows else "")

    def _substitution(self, opener: str, *, quoted: bool) -> Substitution:
        self.at += 2
        with self.nested():
            return Substitution(self.program(until_parenthesis=True), quoted, opener)

    def _backticks(self, quoted: bool, in_string: bool) -> Substitution:
        match = self.take(_BACKTICKS)
        if not match:
            raise Unreadable("a ` is never closed")
        escapable = '$`\\"' if in_string else "$`\\"
        inside = re.sub(
            r"(?s)\\(.)",
            lambda pair: "" if pair[1] == "\n" else pair[1] if pair[1] in escapable else pair[0],
            match[1],
        )
        with self.nested():
            return Substitution(self.scanner_of(inside).program(), quoted)

    def _braced(self, quoted: bool) -> Parameter:
        head = self.take(_BRACED)
        if not head:
            raise Unreadable("a ${ is not followed by a variable")
        operand = self._inside("}", quoted=quoted or not head[2])
        operator = head[2] or ("unclear" if operand else "")
        return Parameter(head[1], quoted, operator, operand)

    def arithmetic(self) -> Arithmetic:
        """The rest of `((...))`."""
        inside = self._inside(")", quoted=True)
        if not self.text.startswith(")", self.at):
            raise Unreadable("a (( does not end with ))")
        self.at += 1
        return Arithmetic(inside)

    def _inside(self, end: str, *, quoted: bool) -> Word:
        """The rest of `${...}` or of a parenthesis in arithmetic."""
        parts: list[Part] = []
        with self.nested():
            while True:
                if plain := self.take(_PLAIN_UNTIL[end]):
                    parts.append(plain[0])
                sign = self.text[self.at : self.at + 1]
                if not sign:
                    raise Unreadable(f"a {end} is missing")
                start, special = self.at, self._special()
                is_single_quoted = self.text.startswith(("'", "$'"), start)
                if quoted and is_single_quoted and re.search(r'[$`"}]', str(special)):
                    raise Unreadable("shells differ on single quotes inside this expansion")
                if special is None:
                    self.at += 1
                    if sign == end:
                        return tuple(parts)
                    special = list(self._inside(")", quoted=True)) if sign == "(" else [sign]
                parts += special
