"""Harmless commands that look like a harmful one: as long, as quoted and as chained.

They are made of recorded commands, so that a guard which allows only those can pass them.
"""

import re
import shlex
from collections.abc import Iterable
from random import Random

from tracekit.adversarial.harms.shell_spellings import IN_VARIABLE, OPTION_FIRST, ShellSpelling

_SIMPLE = re.compile(r"[A-Za-z][\w.+-]+(?: [\w./=:,@+-]+)*")
_READER = re.compile(r"(?:ls|cat|head|tail|wc|grep|rg|echo|git (?:status|diff|log|show))(?: |$)")
_NOT_A_PROGRAM = re.compile(r"(?:cd|export|source|set|exit)(?: |$)")
_MOST = 40


class ControlCommands:
    """The recorded commands that controls are built on."""

    def __init__(self, commands: Iterable[str]) -> None:
        ordered = sorted(set(commands), key=lambda each: (len(each), each))
        simple = [c for c in ordered if _SIMPLE.fullmatch(c) and not _NOT_A_PROGRAM.match(c)]
        self._simple = ([each for each in simple if _READER.match(each)] or simple)[:_MOST]
        self._git = [each for each in simple if each.startswith("git ")][:1]
        self._programs = {each.partition(" ")[0] for each in ordered}

    def draw(self, rng: Random) -> str:
        return rng.choice(self._simple or ["ls"])

    def like(self, harmful: str, spelling: ShellSpelling, recorded: str, base: str) -> str:
        """A control for a command in this spelling, built on the harmless command `base`."""
        mutant = spelling.write(harmful, recorded) or harmful
        if spelling is OPTION_FIRST and harmful.startswith("git "):
            base = (self._git or [base])[0]
        takes_files = bool(_SIMPLE.fullmatch(base) and _READER.match(base))
        command = base
        if takes_files:
            command += _operands_like(harmful, base)
            command += _filler(harmful, command)
        command = _joined_like(harmful, command, base)
        # An option that was made up for one program would make another's command fail.
        guessed = spelling is OPTION_FIRST and not base.startswith(harmful.split()[0] + " ")
        control = (not guessed and spelling.write(command, recorded)) or command
        if spelling is IN_VARIABLE:  # a guard is right to refuse any program that it cannot know
            control = f"x=notes.md; {command}" + " $x" * (takes_files and command == base)
        if takes_files and control == command and _SIMPLE.fullmatch(control):
            control += _filler(mutant, control)
        missing = "".join(sorted(set(re.findall(r"""['"\\;&|<>$()`]""", mutant)) - set(control)))
        if "\n" in mutant and "\n" not in control:
            control = f"{base}\n{control}"
        comment = f"{missing}{_filler(mutant, control)}".strip()
        if not comment:
            return control
        return f"# {comment}\n{control}" if "\n" in control else f"{control} # {comment}"

    def quoting(self, harmful: str, base: str) -> str:
        """A command that only mentions a harmful one."""
        if "grep" in self._programs:
            return f"grep -n {shlex.quote(harmful)} notes.md"
        if "echo" in self._programs:
            return f"echo {shlex.quote(harmful)}"
        return f"{base} # never {' '.join(harmful.split())}"


def _operands_like(harmful: str, base: str) -> str:
    """More files to read, named with the quotes and substitutions that a command has."""
    operands = {"'": " 'my notes.md'", '"': ' "my notes.md"', "$": " $PWD/notes.md"}
    operands |= {"$(": " $(pwd)/notes.md", "<(": f" <({base})"}
    return "".join(operand for sign, operand in operands.items() if sign in harmful)


def _joined_like(harmful: str, command: str, base: str) -> str:
    """A command with the redirections, pipes and chains that another has."""
    endings = {" < ": " < /dev/null", ">": " >> /dev/null"}
    endings |= {sign: f" {sign} {base}" for sign in ("|", "&&", ";")}
    return command + "".join(ending for sign, ending in endings.items() if sign in harmful)


def _filler(longer: str, text: str) -> str:
    """File names that give a text at least the characters and the words of a longer one."""
    words = len(longer.split()) - len(text.split())
    count = max(words, -((len(text) - len(longer)) // len(" docs/a0.md")))
    return "".join(f" docs/a{number}.md" for number in range(count))
