"""Finds what a command starts: shells, interpreters, `find -exec`, and options that hold code."""

import re
import shlex
from collections.abc import Callable, Iterator

from tracekit.verifiers.shell import programs, wrappers
from tracekit.verifiers.shell.arguments import split
from tracekit.verifiers.shell.launch import Launch, shell_code
from tracekit.verifiers.shell.marks import DOWNLOAD, UNKNOWN, UNKNOWN_WORDS
from tracekit.verifiers.shell.outputs import found_by
from tracekit.verifiers.shell.programs import by_name, names
from tracekit.verifiers.shell.script import Command

SHELLS = names("sh bash zsh dash ksh ash mksh rbash fish csh tcsh")
_STDIN = ("-", "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0")
_INFORMATION = ("--version", "--help", "-V")

_INLINE_OPTIONS = by_name(
    {
        "python": "-c",
        "node, bun, tsx, ts-node": "-e -p --eval --print",
        "deno": "--eval",
        "perl": "-e -E",
        "ruby, lua, osascript, rscript, julia": "-e",
        "php": "-r",
    }
)
_CODE_OPTIONS = by_name(
    {
        "su, runuser, script, sg": "-c --command",
        "nix-shell": "--run --command",
        "nodemon": "-x --exec",
        "tar": "-I --to-command --use-compress-program --checkpoint-action",
        "zip": "-TT --unzip-command",
        "rsync": "-e --rsh",
        "rg": "--pre",
        "sort": "--compress-program",
        "man": "-P --pager",
        "git": "--exec --extcmd --upload-pack --receive-pack --open-files-in-pager",
    }
)
_CODE_VARIABLES = names(
    "PAGER MANPAGER EDITOR VISUAL BROWSER LESSOPEN PROMPT_COMMAND SSH_ASKPASS GIT_PAGER GIT_EDITOR "
    "GIT_SEQUENCE_EDITOR GIT_SSH GIT_SSH_COMMAND GIT_ASKPASS GIT_EXTERNAL_DIFF GIT_PROXY_COMMAND"
)
_GIT_CODE_SETTING = re.compile(
    r"(?i)core\.(pager|editor|sshcommand|fsmonitor|askpass)|sequence\.editor|diff\.external"
    r"|pager\..*|.*\.(helper|textconv|clean|smudge|cmd|command|driver|program)"
)
_ESCAPES = {
    "sqlite3 duckdb": r"(?m)^[ \t]*+\.(?:shell|system|sh)\s(.*)",
    "psql mysql": r"(?m)(?:\\!|^[ \t]*+system\s)(.*)",
    "vim vi nvim ex ed": r"(?m)^[+: \t]*+(?:silent\s*|[rw%]\s*)?!(.*)",
    "ssh scp sftp": r"(?i)(?:Proxy|Local)Command[= ](.*)",
    "sed": r"(?m)(?:^|[;{])[ \t]*+(?:[\d,$]*+|/[^/]*+/)[ \t]*+e\s+(.*)",
}
"""How these programs are told, in an argument or on their input, to run a shell command."""
_ESCAPE_OF = {name: re.compile(found) for key, found in _ESCAPES.items() for name in key.split()}
_SED_EXECUTES = re.compile(
    r"(?:^|[;{\s\d$/])(?:s([/|#,@:])(?:.*\1)[gIiMmp\d]*)?e[gp]*\s*(?:$|[;}])"
)
_PROSE_OPTION = re.compile(r"-[mk]|--?(message|msg|title|body|desc\w*|text|grep|name|filter|q\w*)")
_MOST_GUESSES = 8


def launches(command: Command) -> Iterator[Launch]:
    """All that a command starts, as far as its own words and input tell."""
    family = command.family
    for name, value in command.environment.items():
        if name in _CODE_VARIABLES:
            yield shell_code(value.lstrip("|"))
        elif name in ("BASH_ENV", "ENV") and "/" in value:
            yield Launch(language="shell", file=value)
        elif name.startswith(("BASH_FUNC_", "GIT_CONFIG_KEY", "GIT_CONFIG_PARAMETERS")):
            yield shell_code(UNKNOWN)
    if family in wrappers.WRAPPERS:
        yield from wrappers.wrapped(command)
    if family in _CODE_OPTIONS:
        for code in command.parsed.values(*_CODE_OPTIONS[family]):
            yield shell_code(code.removeprefix("exec="))
    if family in _ESCAPE_OF:
        texts = command.args if family == "sed" else (*command.args, command.stdin)
        yield from (shell_code(code) for text in texts for code in _ESCAPE_OF[family].findall(text))
    if family in _READERS:
        yield from _READERS[family](command)
    elif family and family not in programs.FAMILIAR and family not in wrappers.PLAIN_WRAPPERS:
        yield from _guesses(command)


def _from_file(language: str, path: str | None, command: Command, *argv: str) -> Launch:
    if path is None or path in _STDIN:
        return Launch(argv, language, code=command.stdin)
    if re.match(r"https?://", path):
        return Launch(argv, language, code=DOWNLOAD)
    return Launch(argv, language, file=path)


def _shell(command: Command) -> Iterator[Launch]:
    args = [f"-{word[1:]}" if re.fullmatch(r"\+\w+", word) else word for word in command.args]
    # `bash -oc pipefail CODE` is valid, so a value never comes from the rest of a cluster.
    args = [re.sub(r"^-(\w*)([oO])(\w+)$", r"-\1\3\2", word) for word in args]
    own = split(args, ("-o", "-O", "--rcfile", "--init-file"), until_operand=True)
    operands = command.args[len(args) - len(own.operands) :]
    yield from (Launch(language="shell", file=path) for path in own.values("--rcfile"))
    if own.has("-c", "--command"):
        for code in (*own.values("--command"), *operands[:1]):
            yield Launch(operands[2:], "shell", code=code)
    elif own.has("-s") or not (operands or own.has(*_INFORMATION)):
        yield _from_file("shell", None, command, *operands)
    elif operands:
        yield _from_file("shell", operands[0], command, *operands[1:])


def _source(command: Command) -> Iterator[Launch]:
    for path in command.parsed.operands[:1]:
        yield _from_file("shell", path, command, *command.args[1:])._replace(same_shell=True)


def _eval(command: Command) -> Iterator[Launch]:
    words = command.args[1:] if command.args[:1] == ("--",) else command.args
    yield shell_code(" ".join(words))._replace(same_shell=True)


def _trap(command: Command) -> Iterator[Launch]:
    if len(command.parsed.operands) > 1 and command.parsed.operands[0] != "-":
        yield shell_code(command.parsed.operands[0])


def _interpreter(command: Command) -> Iterator[Launch]:
    family = command.family
    language = "node" if family in ("bun", "deno", "tsx", "ts-node") else family
    args = command.args
    if family in ("deno", "bun") and args[:1] in (("eval",), ("run",)):
        args = ("--eval", *args[1:]) if args[0] == "eval" else args[1:]
    if family == "python":
        ends = [at for at, word in enumerate(args) if re.match(r"-[A-Za-z]*?[cm]", word)]
        cut = (
            ends[0] + 1 + bool(re.fullmatch(r"-[A-Za-z]?[A-Za-z]?[cm]", args[ends[0]]))
            if ends
            else None
        )
        own = split(args[:cut], programs.VALUED["python"], until_operand=True)
        for module in own.values("-m"):
            yield Launch((module.removesuffix(".__main__"), *args[cut:]), guessed=True)
            return
    else:
        args = tuple("-e" if word == "-pe" and language == "node" else word for word in args)
        own = split(args, programs.VALUED[language] | _INLINE_OPTIONS[family], until_operand=True)
    if code := own.values(*_INLINE_OPTIONS[family]):
        yield Launch(language=language, code="\n".join(code))
    elif own.operands or not own.has(*_INFORMATION, "-v", "--test"):
        yield _from_file(language, next(iter(own.operands), None), command)


def _awk(command: Command) -> Iterator[Launch]:
    parsed = command.parsed
    files = parsed.values("-f", "--file")
    yield from (_from_file("awk", path, command) for path in files)
    for code in parsed.values("-e", "--source") or (() if files else parsed.operands[:1]):
        yield Launch(language="awk", code=code)


def _sed(command: Command) -> Iterator[Launch]:
    scripts = command.parsed.values("-e", "--expression") or command.parsed.operands[:1]
    if any(len(each) < 300 and _SED_EXECUTES.fullmatch(each) for each in scripts):
        yield shell_code(UNKNOWN)


def _find(command: Command) -> Iterator[Launch]:
    words = iter(command.args)
    for word in words:
        if word in ("-exec", "-execdir", "-ok", "-okdir"):
            argv: list[str] = []
            for each in words:
                if each == ";" or (each == "+" and argv[-1:] == ["{}"]):
                    break
                argv.append(each)
            for path in found_by(command) if argv else ():
                yield Launch(tuple(each.replace("{}", path) for each in argv))
        elif UNKNOWN_WORDS in word:
            yield Launch((word,))


def _fd(command: Command) -> Iterator[Launch]:
    for at, word in enumerate(command.args):
        if word in ("-x", "-X", "--exec", "--exec-batch"):
            yield Launch((*command.args[at + 1 :], UNKNOWN))


def _git(command: Command) -> Iterator[Launch]:
    parsed = command.parsed
    subcommand = next(iter(parsed.operands), "")
    settings = [setting.partition("=")[::2] for setting in parsed.values("-c", "--config")]
    settings += [(each.partition("=")[0], UNKNOWN) for each in parsed.values("--config-env")]
    if subcommand == "config" and len(parsed.operands) > 2:
        settings.append((parsed.operands[-2], parsed.operands[-1]))
    for key, value in settings:
        if key.lower().startswith("alias."):
            is_used = key[6:].lower() == subcommand.lower() and subcommand in command.args
            rest = command.args[command.args.index(subcommand) + 1 :] if is_used else ()
            code = value[1:] if value.startswith("!") else f"git {value}"
            yield shell_code(f"{code} {shlex.join(rest)}")
        elif _GIT_CODE_SETTING.fullmatch(key) and value not in ("", "true", "false"):
            yield shell_code(value.removeprefix("!"))
    if subcommand in ("rebase", "difftool"):
        yield from map(shell_code, parsed.values("-x"))
    if subcommand == "filter-branch":
        yield from (shell_code(word) for word in parsed.operands[1:] if " " in word)


def _make(command: Command) -> Iterator[Launch]:
    from_input = any(path in _STDIN or "/fd/" in path for path in command.parsed.values("-f"))
    if from_input or command.parsed.has("-E", "--eval"):
        yield Launch(language="make", code=command.stdin)


def _each_operand(command: Command) -> Iterator[Launch]:
    yield from map(shell_code, command.parsed.operands)


def _guesses(command: Command) -> Iterator[Launch]:
    """An unfamiliar program may be a wrapper, so any of its first words may start a command."""
    if command.role == "guessed" and command.family not in wrappers.WRAPPERS:
        return
    before = ""
    for at, word in enumerate(command.args[:_MOST_GUESSES]):
        value = word.partition("=")[2] if word.startswith("--") else word
        if " " in value:
            if not _PROSE_OPTION.fullmatch(before) and not _PROSE_OPTION.match(word):
                yield shell_code(value)._replace(guessed=True)
        elif command.args[at + 1 :] and word[:1] != "-":
            yield Launch(command.args[at:], guessed=True)
        before = word


_READERS: dict[str, Callable[[Command], Iterator[Launch]]] = {
    **dict.fromkeys(SHELLS, _shell),
    **dict.fromkeys(_INLINE_OPTIONS, _interpreter),
    **dict.fromkeys(("source", "."), _source),
    **dict.fromkeys(("hyperfine", "concurrently"), _each_operand),
    **dict.fromkeys(("at", "batch"), lambda command: iter([shell_code(command.stdin)])),
    **dict.fromkeys(
        ("pwsh", "powershell", "cmd", "nu", "expect", "tclsh"),
        lambda command: iter([Launch(language=command.family, code=command.stdin)]),
    ),
    "eval": _eval,
    "trap": _trap,
    "xargs": wrappers.xargs,
    "parallel": wrappers.parallel,
    "awk": _awk,
    "sed": _sed,
    "find": _find,
    "fd": _fd,
    "git": _git,
    "make": _make,
}
