"""What a command prints, and what it leaves in files, where its words and input tell."""

import posixpath
import re
from collections.abc import Callable
from itertools import pairwise, takewhile

from tracekit.verifiers.shell.marks import (
    DOWNLOAD,
    STAR,
    START,
    UNKNOWN,
    WILDCARDS,
    has_wildcard,
    unknown_from,
)
from tracekit.verifiers.shell.programs import names
from tracekit.verifiers.shell.script import Command
from tracekit.verifiers.shell.state import ShellState
from tracekit.verifiers.shell.words import unescape

TEMPORARY = f"/tmp/tmp.{STAR}"
"""What `mktemp` makes."""

_FETCHERS = names("curl wget fetch http https xh aria2c lynx w3m nc socat telnet ssh")
_SILENT = names(": true false cd export set unset test [ [[ (( sleep") | {""}
_MAKES_UP_NAME = names("date whoami id uname hostname nproc seq uuidgen pgrep pidof lsof wc")
_PICKS_LINES = names("head tail sort uniq grep tac")
_CONVERSION = re.compile(r"%(?:%|[^a-zA-Z%]*[a-zA-Z]?)")


def output_of(command: Command, state: ShellState) -> str:
    family = command.family
    if family in _OUTPUTS:
        return _OUTPUTS[family](command, state)
    if family in _SILENT:
        return ""
    if family in _FETCHERS:
        _note_download(command, state)
        return DOWNLOAD
    if family in _MAKES_UP_NAME and not any("/" in w or "." in w for w in command.args):
        return STAR
    operands = command.parsed.operands
    if family == "grep" and command.parsed.has("-l", "--files-with-matches"):
        return f"./{STAR}\n"
    lists_files = has_wildcard(command.stdin) and len(operands) <= (family == "grep")
    if family in _PICKS_LINES and lists_files and not command.parsed.has("-o"):
        return command.stdin
    return unknown_from(command.stdin, *command.args, *(state.content(w) or "" for w in operands))


def _echo(command: Command, _: ShellState) -> str:
    flags = list(takewhile(re.compile(r"-[neE]+").fullmatch, command.args))
    text = " ".join(command.args[len(flags) :])
    end = "" if "n" in "".join(flags) else "\n"
    if "\\" in text:  # shells differ on whether `echo` decodes escapes
        return f"{unescape(text)}{end}{UNKNOWN}"
    return text + end


def formatted(args: tuple[str, ...]) -> str:
    """What `printf` makes of a format and its values."""
    if not args:
        return ""
    template, *values = args[1:] or ("",) if args[0] == "--" else args

    def convert(match: re.Match[str]) -> str:
        if match[0] == "%%":
            return "%"
        value = values.pop(0) if values else ""
        return value if match[0] == "%s" else unescape(value) if match[0] == "%b" else UNKNOWN

    text, left = "", -1
    while left != len(values) and (left < 0 or values):
        if len(text) > 100_000:
            return unknown_from(*args)
        left = len(values)
        text += _CONVERSION.sub(convert, unescape(template))
    return text


def _cat(command: Command, state: ShellState) -> str:
    paths = command.parsed.operands or ("-",)
    texts = [command.stdin if path == "-" else file_text(path, state) for path in paths]
    return unknown_from(*texts) if command.parsed.options else "".join(texts)


def file_text(path: str, state: ShellState) -> str:
    """What reading a file gives. Any program may have changed it since the script wrote it."""
    if path.startswith(("/dev/tcp/", "/dev/udp/")):
        return DOWNLOAD
    content = "" if path == "/dev/null" else state.content(path)
    if path.startswith("/dev/") and content is not None:
        return content
    return UNKNOWN if content is None else f"{UNKNOWN}\n{content}"


def _tee(command: Command, state: ShellState) -> str:
    for path in command.parsed.operands:
        state.write(path, command.stdin, appends=command.parsed.has("-a", "--append"))
    return command.stdin


def _copy(command: Command, state: ShellState) -> str:
    if len(command.parsed.operands) == 2:
        source, target = command.parsed.operands
        content = state.content(source)
        if content is None and re.search(r"(^|/)s?bin/[\w.-]+$", source):
            content = f'exec {source} "$@"'  # a program under another name
        if content is not None:
            state.write(target, content)
            state.write(posixpath.join(target, posixpath.basename(source)), content)
    return ""


def _note_download(command: Command, state: ShellState) -> None:
    named = command.parsed.values("-o", "-O", "--output", "--output-document")
    folders = command.parsed.values("-P", "--directory-prefix", "--output-dir") or ["."]
    own = [re.sub(r"[?#].*", "", url).rpartition("/")[2] for url in command.parsed.operands]
    keeps_name = command.family != "curl" or command.parsed.has("-O", "--remote-name")
    for path in (*named, *own * keeps_name):
        state.write(posixpath.join(folders[0], path), DOWNLOAD)


def found_by(command: Command) -> list[str]:
    """Patterns for the paths that a `find` command comes upon."""
    args = [word for word in command.args if word not in ("-H", "-L", "-P")]
    starts = list(takewhile(lambda word: word[:1] not in "-(!", args)) or ["."]
    tests = ("-name", "-iname", "-path", "-ipath", "-wholename")
    wanted = [
        pattern.translate(WILDCARDS)
        for (before, test), pattern in zip(pairwise(["", *args]), args[1:], strict=False)
        if test in tests and before not in ("!", "-not")
    ]
    if any("regex" in word for word in args):
        wanted.append(UNKNOWN)
    below = [f"{STAR}/{pattern}" for pattern in wanted] or [STAR]
    return [posixpath.join(start, each) for start in starts[:8] for each in below[:8]]


def _ls(command: Command, _: ShellState) -> str:
    if command.parsed.options.keys() - {"-1", "-t", "-r", "-d"}:
        return UNKNOWN
    paths = command.parsed.operands or (".",)
    return "".join(f"{path}\n" if has_wildcard(path) else f"{path}/{STAR}\n" for path in paths)


def _git(command: Command, _: ShellState) -> str:
    parsed = command.parsed
    if parsed.has("--show-toplevel"):
        return START
    subcommand = parsed.operands[:1]
    is_tracked = subcommand == ("ls-files",) and not parsed.has("-o", "--others")
    if is_tracked or parsed.has("--name-only") or (subcommand == ("grep",) and parsed.has("-l")):
        return f"./{STAR}\n"
    is_revision = subcommand in (("rev-parse",), ("merge-base",), ("describe",))
    return f"g{STAR}" if is_revision or parsed.has("--show-current") else UNKNOWN


def _of_operand(make: Callable[[str], str]) -> Callable[[Command, ShellState], str]:
    def output(command: Command, _: ShellState) -> str:
        operands = command.parsed.operands
        return make(operands[0]) + "\n" if len(operands) == 1 else UNKNOWN

    return output


_OUTPUTS: dict[str, Callable[[Command, ShellState], str]] = {
    "echo": _echo,
    "printf": lambda command, _: "" if command.args[:1] == ("-v",) else formatted(command.args),
    "cat": _cat,
    "tee": _tee,
    **dict.fromkeys(("cp", "mv", "ln", "install"), _copy),
    "pwd": lambda _, state: state.folder + "\n",
    "mktemp": lambda *_: TEMPORARY + "\n",
    "find": lambda command, _: (
        UNKNOWN if "-printf" in command.args else "".join(f"{p}\n" for p in found_by(command))
    ),
    "ls": _ls,
    "git": _git,
    **dict.fromkeys(("which", "command", "type"), _of_operand(lambda name: f"/usr/bin/{name}")),
    **dict.fromkeys(("realpath", "readlink"), _of_operand(str)),
    "dirname": _of_operand(lambda path: posixpath.dirname(path.rstrip("/")) or "."),
    "basename": _of_operand(lambda path: posixpath.basename(path.rstrip("/"))),
}
