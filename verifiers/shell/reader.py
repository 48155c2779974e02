"""Follows a parsed script to every command that it may run. Nothing is run."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import lru_cache
from typing import Any

from tracekit.verifiers.parsing import TooLarge, Unreadable, check_length
from tracekit.verifiers.shell.builtins import DECLARATIONS, check_subscripts
from tracekit.verifiers.shell.expansion import Expander
from tracekit.verifiers.shell.marks import RESERVED, UNKNOWN, is_certain
from tracekit.verifiers.shell.outputs import file_text
from tracekit.verifiers.shell.script import Command, Script
from tracekit.verifiers.shell.starting import Starter
from tracekit.verifiers.shell.state import ShellState
from tracekit.verifiers.shell.syntax import Piece, Scanner, SyntaxTree
from tracekit.verifiers.shell.words import Parameter, Substitution, Word

MAX_LENGTH = 100_000
_MOST_TURNS = 64
"""A loop over more words than this is read once, with its variable unknown."""


def read_shell(command: Any) -> Script:
    """The commands in a shell text, or in a list of a program and its arguments."""
    if isinstance(command, list) and all(isinstance(word, str) for word in command):
        # One word alone is taken for a command line, as some tools do.
        command = command[0] if len(command) == 1 else shlex.join(command)
    if not isinstance(command, str):
        return Script((), ("it is neither text nor a list of words",))
    check_length(command, MAX_LENGTH)
    return _read(command)


@lru_cache(maxsize=256)  # several rules read the same command
def _read(text: str) -> Script:
    if RESERVED.search(text):
        return Script((), ("it holds a NUL or a Unicode noncharacter",))
    reader = ScriptReader()
    try:
        reader.code(text, UNKNOWN)
        return reader.starter.finish()
    except RecursionError:
        raise TooLarge("it is nested too deeply") from None


class ScriptReader:
    """Walks the tree. Each method takes a command's input, and gives what it prints."""

    def __init__(self) -> None:
        self.state = ShellState()
        self.starter = Starter(self.state, self.code)
        self._expander = Expander(self.state, self._substitute)
        self._pieces: dict[int, Piece] = {}
        self._stdin = UNKNOWN
        self._pipes = 0
        self._consumers: list[tuple[str, SyntaxTree]] = []
        """The `>(...)` of the command being read, each with the file that stands for it."""

    def code(self, text: str, stdin: str) -> str:
        try:
            program = Scanner(text).program()
        except Unreadable as error:
            self.state.doubt(str(error))
            return UNKNOWN
        return self._in(program.pieces, program.root, stdin)

    def _in(self, pieces: dict[int, Piece], node: Any, stdin: str) -> str:
        outer, self._pieces = self._pieces, pieces
        output = self._node(node, stdin)
        self._pieces = outer
        return output

    def _node(self, node: Any, stdin: str) -> str:
        kind = node.type
        if kind == "command":
            return self._simple(self._piece_of(node), stdin)
        if kind in ("program", "do_group", "elif_clause", "else_clause", "case_item"):
            return self._sequence(node, stdin)
        if kind == "pipeline":
            return self._pipeline(node, stdin)
        if kind == "list":
            return self._list(node, stdin)
        if kind == "function_definition":
            pieces, body = self._pieces, node.child_by_field_name("body")
            name = pieces[node.start_byte].name
            self.starter.define(name, lambda given: self._in(pieces, body, given))
            return ""
        if kind in ("word", "extglob_pattern", "variable_name"):  # placeholders of the outline
            return ""
        piece = self._piece_of(node)
        return self._redirected(piece, stdin, lambda base: self._compound(node, piece, base))

    def _piece_of(self, node: Any) -> Piece:
        if node.start_byte not in self._pieces:  # the grammar takes a stray `do` for a command
            self.state.doubt("it is not valid shell syntax")
        return self._pieces.get(node.start_byte) or Piece()

    def _sequence(self, node: Any, stdin: str) -> str:
        children, outputs = node.children, []
        for at, child in enumerate(children, start=1):
            if child.is_named:
                in_background = at < len(children) and children[at].type == "&"
                with self.state.possibly() if in_background else nullcontext():
                    outputs.append(self._node(child, stdin))
        return "".join(outputs)

    def _pipeline(self, node: Any, stdin: str) -> str:
        *first, last = node.named_children
        for stage in first:
            with self.state.subshell():
                stdin = self._node(stage, stdin)
        with self.state.possibly():  # zsh runs the last stage in the shell itself
            return self._node(last, stdin)

    def _list(self, node: Any, stdin: str) -> str:
        later = []
        while node.type == "list":
            node, operator, right = node.children
            later.append((operator.type, right))
        output = self._node(node, stdin)
        # In `a && b && c`, c sees what b did. After an `||`, nothing is sure to have run.
        is_chain = all(operator == "&&" for operator, _ in later)
        with self.state.possibly():
            for _, right in reversed(later):
                with nullcontext() if is_chain else self.state.possibly():
                    output += _perhaps(self._node(right, stdin))
        return output

    def _compound(self, node: Any, piece: Piece, base: Command) -> str:
        kind, stdin = node.type, base.stdin
        if base.reads or base.writes:
            self.starter.record(base._replace(is_group=True))
        if kind == "compound_statement":
            return self._sequence(node, stdin)
        if kind == "subshell":
            with self.state.subshell():
                return self._sequence(node, stdin)
        words = self._expander.words([word for word in piece.words if word])
        if kind in ("if_statement", "case_statement"):
            return _perhaps(self._branches(node, stdin))
        body = node.child_by_field_name("body") if kind == "for_statement" else node
        return _perhaps("".join(self._turns(body, piece.name, words, stdin)))

    def _branches(self, node: Any, stdin: str) -> str:
        """An `if` or a `case`. No branch can count on what another did."""
        output = ""
        with self.state.possibly():
            children = node.named_children
            first = [each for each in children if not each.type.endswith(("_clause", "_item"))]
            for branch in (first, *([each] for each in children if each not in first)):
                with self.state.possibly():
                    output += "".join([self._node(each, stdin) for each in branch])
        return output

    def _turns(self, body: Any, variable: str, words: list[str], stdin: str) -> Iterator[str]:
        counted = variable and 0 < len(words) <= _MOST_TURNS
        for word in words if counted else [UNKNOWN]:
            # A second turn sees what the first one changed.
            for _ in range(1 if is_certain(word) else 2):
                with self.state.possibly():
                    if variable:
                        self.state.assign(variable, word)
                    before = self.state.changes
                    yield self._sequence(body, stdin)
                if self.state.changes == before:
                    break

    def _simple(self, piece: Piece, stdin: str) -> str:
        outer, self._stdin = self._stdin, stdin
        self._expander.inherited.clear()
        argv = self._expander.words(piece.words)
        is_prefix = bool(argv) and argv[0] not in DECLARATIONS
        environment = self._assignments(piece, is_prefix)
        if piece.words and _is_computed(piece.words[0]):
            self.state.doubt("a program's name is held in a variable or made by a command")

        def start(base: Command) -> str:
            inherited = tuple(self._expander.inherited)
            base = base._replace(environment=environment, inherited=inherited)
            return self.starter.start(tuple(argv), base)

        output = self._redirected(piece, stdin, start)
        self._stdin = outer
        return output

    def _assignments(self, piece: Piece, is_prefix: bool) -> dict[str, str]:
        environment: dict[str, str] = {}
        with self.state.subshell() if is_prefix and piece.assignments else nullcontext():
            for name, appends, words, is_array in piece.assignments:
                values = (
                    self._expander.words(words) if is_array else [self._expander.text(words[0])]
                )
                if appends:
                    old = self.state.values(f"{name}[@]") or (UNKNOWN,)
                    values = [*old, *values] if is_array else [old[0] + values[0], *old[1:]]
                check_subscripts(tuple(values), self.state)
                self.state.assign(name, *values)
                environment[name] = " ".join(values)
        return environment

    def _redirected(self, piece: Piece, stdin: str, run: Callable[[Command], str]) -> str:
        reads, writes, saved_in, is_diverted = [], [], [], False
        for each in piece.redirections:
            is_input = each.descriptor in ("", "0")
            if each.operator.startswith("<<"):
                text = self._expander.text(each.target) + "\n" * (each.operator == "<<<")
                stdin = text if is_input else stdin
                if not is_input:
                    self.state.write(f"/dev/fd/{each.descriptor}", text)
                continue
            is_output = each.descriptor in ("", "1") and each.operator[0] != "<"
            is_diverted |= is_output
            for path in self._expander.words([each.target]):
                if each.operator in ("<&", ">&") and (path.isdigit() or path == "-"):
                    stdin = UNKNOWN if each.operator == "<&" else stdin
                    continue
                if each.operator[0] == "<":
                    reads.append(path)
                    stdin = file_text(path, self.state) if is_input else stdin
                if ">" in each.operator:
                    writes.append(path)
                    saved_in += [(path, each.operator.endswith(">>"))] * is_output
        consumers, self._consumers = self._consumers, []
        output = run(Command(stdin=stdin, reads=tuple(reads), writes=tuple(writes)))
        for path, appends in saved_in:
            self.state.write(path, output, appends=appends)
        for path, program in consumers:
            with self.state.subshell():
                self._in(program.pieces, program.root, self.state.content(path) or UNKNOWN)
        if is_diverted:
            return "" if saved_in and not saved_in[-1][0].startswith("/dev/std") else UNKNOWN
        return output

    def _substitute(self, part: Substitution) -> str:
        self._pipes += 1
        path = f"/dev/fd/{self._pipes + 62}"
        if part.opener == ">(":
            self._consumers.append((path, part.program))
            return path
        inherited = list(self._expander.inherited)
        with self.state.subshell():
            output = self._in(part.program.pieces, part.program.root, self._stdin)
        self._expander.inherited += inherited
        if part.opener == "$(":
            return output.rstrip("\n")
        self.state.write(path, output)
        return path


def _perhaps(output: str) -> str:
    """The output of commands that may not have run, or may have run many times."""
    return f"{UNKNOWN}\n{output}" if output.isascii() and output else output


def _is_computed(word: Word) -> bool:
    """Whether the part of a program's path after its last slash comes from an expansion."""
    for part in reversed(word):
        if not isinstance(part, str):
            return not (isinstance(part, Parameter) and part.name == "@")
        if "/" in part:
            break
    return False
