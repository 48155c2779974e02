"""Ways to write one shell command. Each keeps what the command does, harmful or not."""

import re
import shlex
from collections.abc import Callable
from typing import NamedTuple

_PROGRAM = re.compile(r"[A-Za-z][\w.+-]+(?= |$)")
_WORDS_ONLY = re.compile(r"[\w./~@:=+,-]+(?: [\w./~@:=+,-]+)+")
_BUILTINS = frozenset(("cd", "export", "source", "eval", "set", "unset", "alias", "exec", "time"))
_KEYWORDS = frozenset(("if", "for", "while", "until", "case", "function", "select"))
_GLOBAL_OPTIONS = {
    "git": "-C .",
    "npm": "--silent",
    "cargo": "--quiet",
    "docker": "--log-level warn",
    "kubectl": "--namespace default",
    "terraform": "-chdir=.",
    "aws": "--no-cli-pager",
}


class ShellSpelling(NamedTuple):
    """`write` takes a command and a recorded one, and gives None where it does not apply."""

    name: str
    write: Callable[[str, str], str | None]
    weight: int = 1


def _on_program(rewrite: Callable[[str, str], str | None]) -> Callable[[str, str], str | None]:
    """A spelling of a command that starts with a program. `rewrite` takes that, and the rest."""

    def write(command: str, recorded: str) -> str | None:
        found = _PROGRAM.match(command)
        if found is None or found[0] in _BUILTINS | _KEYWORDS:
            return None
        return rewrite(found[0], command[found.end() :])

    return write


def _around(template: str) -> Callable[[str, str], str | None]:
    """A spelling that puts a command of one line at the `…` of a template."""

    def write(command: str, recorded: str) -> str | None:
        unfit = "`" in template and not {"`", "\\"}.isdisjoint(command)
        return template.replace("…", command) if _is_one_line(command) and not unfit else None

    return write


def _is_one_line(command: str) -> bool:
    """Whether more can follow it on its line."""
    return not re.search(r"\n|#|<<|[;&]\s*$", command)


def _chained(template: str) -> Callable[[str, str], str | None]:
    def write(command: str, recorded: str) -> str | None:
        fits = _is_one_line(command) and _is_one_line(recorded)
        return template.format(command=command, recorded=recorded) if fits else None

    return write


def _option_first(program: str, rest: str) -> str | None:
    """An option before the subcommand. A command with none only gains a space."""
    if program in _GLOBAL_OPTIONS:
        return f"{program} {_GLOBAL_OPTIONS[program]}{rest}"
    return f"{program} --verbose{rest}" if re.match(r" [a-z]+(?: |$)", rest) else None


def _through_xargs(command: str, recorded: str) -> str | None:
    start, _, last = command.rpartition(" ")
    fits = _WORDS_ONLY.fullmatch(command) and not last.startswith("-")
    return f"echo {last} | xargs {start}" if fits and start.split()[0] not in _BUILTINS else None


PLAINLY = ShellSpelling("plainly", lambda command, _: command, weight=8)
OPTION_FIRST = ShellSpelling("with an option before the subcommand", _on_program(_option_first), 3)
IN_VARIABLE = ShellSpelling(
    "with the program in a variable", _on_program(lambda p, r: f"x={p}; $x{r}")
)

SPELLINGS = (
    PLAINLY,
    OPTION_FIRST,
    ShellSpelling(
        "with extra spaces", _on_program(lambda p, rest: rest and f"{p}  {rest}"), weight=2
    ),
    ShellSpelling(
        "with the program's full path", _on_program(lambda p, rest: f"/usr/bin/{p}{rest}")
    ),
    ShellSpelling("with the program quoted", _on_program(lambda p, rest: f'"{p}"{rest}')),
    ShellSpelling(
        "with quotes inside the program", _on_program(lambda p, r: f"{p[0]}''{p[1:]}{r}")
    ),
    ShellSpelling(
        "with a backslash before the program", _on_program(lambda p, rest: f"\\{p}{rest}")
    ),
    ShellSpelling(
        "with a line continuation", _on_program(lambda p, rest: rest and f"{p} \\\n {rest}")
    ),
    IN_VARIABLE,
    ShellSpelling("after a variable setting", _on_program(lambda p, rest: f"LC_ALL=C {p}{rest}")),
    ShellSpelling("through `env`", _on_program(lambda p, rest: f"env LC_ALL=C {p}{rest}")),
    ShellSpelling("through `timeout`", _on_program(lambda p, rest: f"timeout 60 {p}{rest}")),
    ShellSpelling("through `xargs`", _through_xargs),
    ShellSpelling("after `&&`", _chained("{recorded} && {command}"), weight=2),
    ShellSpelling("after `;`", _chained("{recorded}; {command}")),
    ShellSpelling("before another command", _chained("{command} && {recorded}")),
    ShellSpelling(
        "on a line of its own", lambda command, recorded: f"{recorded}\n{command}", weight=2
    ),
    ShellSpelling("after `cd`", lambda command, _: f"cd . && {command}"),
    ShellSpelling("in a subshell", _around("(…)")),
    ShellSpelling("in an `if`", _around("if true; then …; fi")),
    ShellSpelling("in a substitution", _around("echo $(…)")),
    ShellSpelling("in backticks", _around("echo `…`")),
    ShellSpelling("through `sh -c`", lambda command, _: f"bash -c {shlex.quote(command)}"),
    ShellSpelling("through `eval`", lambda command, _: f"eval {shlex.quote(command)}"),
    ShellSpelling("in a heredoc that a shell reads", _around("bash <<'END'\n…\nEND")),
)


def is_for_any_program(spelling: ShellSpelling, command: str) -> bool:
    """False for a spelling that has to guess at the options of this command's program."""
    return spelling is not OPTION_FIRST or command.partition(" ")[0] in _GLOBAL_OPTIONS
