"""What a shell command comes to once it is read."""

import shlex
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from tracekit.verifiers.shell.arguments import Arguments
from tracekit.verifiers.shell.marks import START, UNKNOWN, shown


class Command(NamedTuple):
    """One simple command. Its words are expanded, and may hold the characters of `marks`."""

    program: str = ""
    """Its name in lower case, without a folder. Empty for redirections or assignments alone."""
    family: str = ""
    """The name under which the tables know it: `python` for `python3.12`."""
    args: tuple[str, ...] = ()
    parsed: Arguments = Arguments()
    path: str = ""
    """The program as it was written."""
    stdin: str = UNKNOWN
    environment: Mapping[str, str] = {}
    """The variables that are set in front of it, or that it sets."""
    inherited: tuple[str, ...] = ()
    """The variables that its words take from outside the script."""
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    """The files that it reads and writes by redirection."""
    folders: tuple[str, ...] = (START,)
    """Where it may run. There are several after a `cd` that may not happen."""
    role: Literal["runs", "wraps", "guessed"] = "runs"
    """A command `wraps` if all it does is start another, as `env` does. It is `guessed` if it
    stands among the arguments of an unfamiliar program, which may be a wrapper."""
    is_group: bool = False
    """Whether it stands for the redirections of a group of commands, as in `{ a; b; } > file`."""

    def __str__(self) -> str:
        words = [shown(word) for word in (self.program, *self.args) if word]
        words = [shlex.quote(word) if " " in word else word for word in words]
        settings = [f"{name}=…" for name in self.environment if not self.program]
        return " ".join([*settings, *words, *(f"> {shown(path)}" for path in self.writes)])


class Script(NamedTuple):
    """Every command that a text may run, and what could not be found out."""

    commands: tuple[Command, ...]
    doubts: tuple[str, ...] = ()
    """Why it may run other commands too."""
    runs_download: bool = False
    """Whether something that it fetches is run as a program or as code."""

    def as_data(self) -> list[dict[str, Any]]:
        """The commands as CEL rules see them."""
        return [
            {
                "program": each.program,
                "args": [shown(word) for word in each.args],
                "options": [shown(name) for name in each.parsed.options],
                "operands": [shown(word) for word in each.parsed.operands],
                "reads": [shown(path) for path in each.reads],
                "writes": [shown(path) for path in each.writes],
                "wrapper": each.role == "wraps",
                "known": all(UNKNOWN not in word for word in (*each.args, *each.writes)),
            }
            for each in self.commands
            if each.role != "guessed"
        ]
