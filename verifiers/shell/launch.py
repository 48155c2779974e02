"""Something that a command starts: another command, or code in some language."""

from collections.abc import Mapping
from typing import NamedTuple


class Launch(NamedTuple):
    """With a `language`, it is `code` or the code in `file`. Without, it is the command `argv`."""

    argv: tuple[str, ...] = ()
    """A command, or the arguments that shell code gets as `$1` and so on."""
    language: str = ""
    code: str = ""
    file: str | None = None
    folder: str | None = None
    environment: Mapping[str, str] = {}
    same_shell: bool = False
    """Whether it shares the variables and folder of the command that starts it, as with `eval`."""
    guessed: bool = False
    """Whether it only may run, or stands for what code does, as `rm -r` for `shutil.rmtree`."""


def shell_code(code: str) -> Launch:
    return Launch(language="shell", code=code)


def like(*argv: str) -> Launch:
    """The command that does what some code does."""
    return Launch(argv, guessed=True)
