"""Parses shell text into a tree of lists, pipelines and compound commands, with tree-sitter-bash.

That grammar misreads some words and here-documents without reporting an error. It cuts a word at
a line continuation, overlooks backticks in a here-document, and joins a line that starts with a
backslash to the line before. So simple commands are cut out first, and the grammar is given an
outline in which each is the one letter `c`.
"""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import tree_sitter
import tree_sitter_bash

from tracekit.verifiers.parsing import TooLarge, Unreadable
from tracekit.verifiers.shell.words import MAX_DEPTH, Word, WordScanner

_BASH = tree_sitter.Language(tree_sitter_bash.language())


@dataclass(slots=True)
class Redirection:
    descriptor: str
    operator: str
    target: Word
    """A file, or the text of a here-document."""


class Assignment(NamedTuple):
    name: str
    appends: bool
    values: tuple[Word, ...]
    is_array: bool


@dataclass(slots=True)
class Piece:
    """What was cut out of the outline at one place: a simple command, or a compound one's words."""

    words: list[Word] = field(default_factory=list)
    assignments: list[Assignment] = field(default_factory=list)
    redirections: list[Redirection] = field(default_factory=list)
    name: str = ""
    """Of a function, or of a loop's variable."""


class SyntaxTree(NamedTuple):
    root: Any
    pieces: dict[int, Piece]
    """By the offset in the outline at which their node starts."""


_ENDS = r"(?=[ \t\n;&|()<>]|$)"
_BLANKS = re.compile(r"(?:[ \t]|\\\n)*+(?:#[^\n]*)?")
_OPERATOR = re.compile(r";;&?|;&|&&|\|\||\|&|[;|)\n]|&(?!>)")
_KEYWORD = re.compile(
    r"\(\(?|(?:[{}!]|\[\[|if|then|elif|else|fi|while|until|do|done|for|select|case|esac|function"
    rf"|coproc|time(?=(?: +-p)? +(?:[({{!]|if |for |while |until |case |\[\[))(?: +-p)?){_ENDS}"
    r"|(?P<function>[\w:.+-]+)[ \t]*\([ \t]*\)"
)
_REDIRECTION = re.compile(r"(\d*|\{\w+\})(<<<|<<-?|<>|[<>]&|>>|>\||[<>](?!\())|()(&>>?)", re.ASCII)
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\[\w+\])?(\+?)=(\(?)", re.ASCII)
_OPEN_SUBSCRIPT = re.compile(r"[A-Za-z_]\w*\[", re.ASCII)
_FUNCTION_NAME = re.compile(r"[ \t]+([\w:.+-]+)(?:[ \t]*\([ \t]*\))?")
_LOOP_HEAD = re.compile(rf"[ \t]*\(\(|[ \t]+(\w+)(\s+in{_ENDS})?")
_IN, _ESAC, _TEST_END = (re.compile(rf"{word}{_ENDS}") for word in ("in", "esac", r"\]\]"))
_TEST_OPERATOR = re.compile(r"&&|\|\|?|[()\n]|[<>](?!\()")
_DELIMITER = re.compile(r"""(?:[^\s;&|()<>'"\\$`]|\\\w|'[^'\\\n"]*'|"[^"\\\n']*")+""" + _ENDS)
_DECLARATIONS = (("export",), ("declare",), ("local",), ("readonly",), ("typeset",))
_OPENERS = frozenset(("(", "{", "if", "while", "until", "for", "select", "case"))
_CLOSERS = frozenset((")", "}", "fi", "done", "esac"))


class _Outline:
    """The text that the grammar is given, while it is being written."""

    def __init__(self) -> None:
        self.text = ""
        self.pieces: dict[int, Piece] = {}
        self.open: list[tuple[str, Piece]] = []
        self.after_command = False
        self.documents: list[tuple[Redirection, str]] = []
        """Here-documents whose text starts on the next line, each with its delimiter."""

    def add(self, text: str, piece: Piece | None = None, *, ends_command: bool = False) -> None:
        if piece is not None:
            self.pieces[len(self.text)] = piece
        self.text += text + " "
        self.after_command = ends_command


class Scanner(WordScanner):
    def program(self, *, until_parenthesis: bool = False) -> SyntaxTree:
        outline = _Outline()
        while True:
            self.take(_BLANKS)
            if self.at >= len(self.text):
                if until_parenthesis:
                    raise Unreadable("a ( is never closed")
                break
            if operator := self.take(_OPERATOR):
                if operator[0] == ")" and until_parenthesis and not outline.open:
                    if outline.documents:
                        raise Unreadable("a here-document starts after its substitution has ended")
                    break
                self._operator(operator[0], outline)
            elif keyword := self.take(_KEYWORD):
                self._keyword(keyword, outline)
            else:
                outline.add("c", self._simple_command(outline), ends_command=True)
        root = tree_sitter.Parser(_BASH).parse(outline.text.encode()).root_node
        if root.has_error or outline.open:
            raise Unreadable("it is not valid shell syntax")
        return SyntaxTree(root, outline.pieces)

    def _operator(self, operator: str, outline: _Outline) -> None:
        if operator == "\n":
            self._documents(outline)
            if outline.after_command:
                outline.add(";")
        elif operator == ")":
            self._close(operator, outline)
        elif operator.startswith((";;", ";&")):
            if not outline.open or outline.open[-1][0] != "case":
                raise Unreadable(f"{operator} stands outside a case")
            outline.add(";;")
            self._patterns(outline)
        else:
            outline.add(operator)

    def _keyword(self, match: re.Match[str], outline: _Outline) -> None:
        word = match[0]
        if outline.after_command and word not in (*_CLOSERS, "then", "do", "else", "elif"):
            raise Unreadable(f"{word} stands in the middle of a command")
        if match["function"] or word == "function":
            named = match if match["function"] else self.take(_FUNCTION_NAME)
            if not named:
                raise Unreadable("a function has no name")
            outline.add("f()", Piece(name=named[1]))
        elif word in ("((", "[["):
            words = [(self.arithmetic(),)] if word == "((" else self._test_words()
            piece = Piece([(word,), *words])
            self._redirections(piece, outline)
            outline.add("c", piece, ends_command=True)
        elif word in _OPENERS:
            self._open(word, outline)
        elif word in _CLOSERS:
            self._close(word, outline)
        elif word in ("then", "elif", "else", "do"):
            outline.add(f"; {word}" if outline.after_command else word)
        # `!`, `time` and `coproc` change nothing about which commands run.

    def _open(self, word: str, outline: _Outline) -> None:
        piece = Piece()
        outline.open.append((word, piece))
        if self.depth + len(outline.open) > MAX_DEPTH:
            raise TooLarge(f"it is nested more than {MAX_DEPTH} deep")
        if word in ("for", "select"):
            self._loop_head(piece)
            outline.add("for v in w", piece, ends_command=True)
        elif word == "case":
            self.take(_BLANKS)
            piece.words.append(self.word())
            self._skip_lines(outline)
            if not self.take(_IN):
                raise Unreadable("a case has no `in`")
            outline.add("case w in", piece)
            self._patterns(outline)
        else:
            outline.add(word, piece)

    def _close(self, word: str, outline: _Outline) -> None:
        if not outline.open:
            raise Unreadable(f"{word} closes nothing")
        needs_separator = outline.after_command and word != ")"
        outline.add(f"; {word}" if needs_separator else word, ends_command=True)
        self._redirections(outline.open.pop()[1], outline)

    def _loop_head(self, piece: Piece) -> None:
        head = self.take(_LOOP_HEAD)
        if not head:
            raise Unreadable("a loop has no variable")
        piece.name = head[1] or ""
        if not head[1]:
            piece.words.append((self.arithmetic(),))
        while head[2] and self.take(_BLANKS) and (word := self.word()):
            piece.words.append(word)

    def _patterns(self, outline: _Outline) -> None:
        """The patterns of the next branch of a case, if there is one."""
        self._skip_lines(outline)
        if _ESAC.match(self.text, self.at):
            return
        self.at += self.text.startswith("(", self.at)
        separator = "|"
        while separator == "|":
            self.take(_BLANKS)
            outline.open[-1][1].words.append(self.word())
            self.take(_BLANKS)
            separator, self.at = self.text[self.at : self.at + 1], self.at + 1
        if separator != ")":
            raise Unreadable("a pattern of a case does not end with )")
        outline.add("p)")

    def _skip_lines(self, outline: _Outline) -> None:
        while self.take(_BLANKS) and self.text.startswith("\n", self.at):
            self.at += 1
            self._documents(outline)

    def _test_words(self) -> list[Word]:
        words = []
        while self.take(_BLANKS) and not self.take(_TEST_END):
            if not self.take(_TEST_OPERATOR):
                words.append(self.word())
                if not words[-1]:
                    raise Unreadable("a [[ does not end with ]]")
        return words

    def _simple_command(self, outline: _Outline) -> Piece:
        if outline.after_command:
            raise Unreadable("two commands have nothing between them")
        piece = Piece()
        while True:
            self._redirections(piece, outline)
            if not piece.words or piece.words[0] in _DECLARATIONS:
                if assignment := self.take(_ASSIGNMENT):
                    piece.assignments.append(self._assignment(assignment, outline))
                    continue
                if _OPEN_SUBSCRIPT.match(self.text, self.at):
                    raise Unreadable("an array's subscript is more than a name or a number")
            word = self.word()
            if not word:
                return piece
            piece.words.append(word)

    def _assignment(self, head: re.Match[str], outline: _Outline) -> Assignment:
        name, appends = head[1] + (head[2] or ""), bool(head[3])
        if not head[4]:
            return Assignment(name, appends, (self.word(),), is_array=False)
        items = []
        self._skip_lines(outline)
        while word := self.word():
            items.append(word)
            self._skip_lines(outline)
        if not self.text.startswith(")", self.at):
            raise Unreadable("an array does not end with )")
        self.at += 1
        return Assignment(name, appends, tuple(items), is_array=True)

    def _redirections(self, piece: Piece, outline: _Outline) -> None:
        while self.take(_BLANKS) and (found := self.take(_REDIRECTION)):
            redirection = Redirection(found[1] or "", found[2] or found[4], ())
            piece.redirections.append(redirection)
            self.take(_BLANKS)
            if redirection.operator not in ("<<", "<<-"):
                redirection.target = self.word()
                if not redirection.target:
                    raise Unreadable(f"{redirection.operator} is not followed by a file")
            elif delimiter := self.take(_DELIMITER):
                outline.documents.append((redirection, delimiter[0]))
            else:
                raise Unreadable("a here-document has no plain delimiter")

    def _documents(self, outline: _Outline) -> None:
        """Take the texts of the here-documents that were announced on the line just ended."""
        for redirection, written in outline.documents:
            delimiter = re.sub(r"""['"\\]""", "", written)
            expands = delimiter == written
            lines = self._lines_until(delimiter, redirection.operator == "<<-", expands)
            text = "".join(line + "\n" for line in lines)
            with self.nested():
                parts = self.scanner_of(text).quoted_until("") if expands else [text]
            redirection.target = tuple(parts)
        outline.documents.clear()

    def _lines_until(self, delimiter: str, strips_tabs: bool, joins: bool) -> list[str]:
        lines, pattern = [], _CONTINUED_LINE if joins else _LINE
        while self.at < len(self.text) and (match := self.take(pattern)):
            line = match[1].replace("\\\n", "")
            line = line.lstrip("\t") if strips_tabs else line
            if line == delimiter:
                break
            if self.depth and line.startswith(delimiter) and ")" in line:
                raise Unreadable("a here-document may end in the middle of a line")
            lines.append(line)
        return lines


_LINE = re.compile(r"([^\n]*)\n?")
_CONTINUED_LINE = re.compile(r"((?:[^\\\n]|\\.?)*+)\n?", re.DOTALL)
