"""What the shell's own commands do to its variables and its folder."""

import re

from tracekit.verifiers.shell.marks import NO_WILDCARDS, UNKNOWN, unknown_from
from tracekit.verifiers.shell.programs import names
from tracekit.verifiers.shell.script import Command
from tracekit.verifiers.shell.state import ShellState

DECLARATIONS = names("export declare local readonly typeset")
_READS_INTO = names("read mapfile readarray getopts unset let printf")
BUILTINS = DECLARATIONS | _READS_INTO | names("cd pushd popd set shift test [ [[ (( enable fc")

_SUBSCRIPT_WITH_COMMAND = re.compile(r"\w\[[^\]]{0,200}(\$\(|`)")


def apply_builtin(command: Command, state: ShellState) -> None:
    program, operands = command.program, command.parsed.operands
    if program != "printf" or command.parsed.has("-v"):
        check_subscripts(command.args, state)
    if program in ("cd", "pushd"):
        path = operands[0] if operands else state.home
        is_unclear = path == "-" or state.values("CDPATH") or "CDPATH" in command.environment
        state.change_folder(UNKNOWN if is_unclear else path)
    elif program == "popd":
        state.change_folder(UNKNOWN)
    elif program in DECLARATIONS:
        _declare(command, state)
    elif program in _READS_INTO:
        variables = command.parsed.values("-v") if program == "printf" else operands
        for name in variables:
            _overwrite(name, _value_read(command), state)
    elif program == "set" and command.args[:1] == ("--",):
        state.assign("@", *command.args[1:])
    elif program == "shift" or (program == "set" and operands):
        state.forget("@")
    elif program in ("enable", "fc"):
        state.doubt(f"`{program}` can run commands that it does not spell out")


def check_subscripts(texts: tuple[str, ...], state: ShellState) -> None:
    """Bash runs the command in `a[$(command)]` wherever it reads that as a name or a number."""
    for text in texts:
        if ("$(" in text or "`" in text) and _SUBSCRIPT_WITH_COMMAND.search(
            text.translate(NO_WILDCARDS)
        ):
            state.doubt("an array's subscript holds a command")


def _value_read(command: Command) -> str:
    """What `read` gives its variable. A line of a list of files is one of those files."""
    lines = command.stdin.split()
    is_file_list = len(lines) == 1 and not lines[0].isascii()
    if command.program == "read" and len(command.parsed.operands) == 1 and is_file_list:
        return lines[0]
    return unknown_from(command.stdin, *command.args)


def _overwrite(name: str, value: str, state: ShellState) -> None:
    if UNKNOWN in name:
        state.forget_all()
    state.assign(re.split(r"[=+]", name)[0], value)


def _declare(command: Command, state: ShellState) -> None:
    options = command.parsed.options.keys()
    declared = list(command.environment)
    for word in command.parsed.operands:
        name, equals, value = word.partition("=")
        declared.append(name)
        if equals or command.program != "export":
            _overwrite(name, value if equals and name.isidentifier() else UNKNOWN, state)
    if "-n" in options:  # one name now stands for another
        state.untracked.add("*")
    elif command.program == "readonly" or options - {"-x", "-a"}:
        state.untracked.update(declared)
    if command.program == "export" or "-x" in options:
        state.exported.update(declared)
