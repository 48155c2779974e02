"""Notes each command of a script, and follows it into whatever it starts."""

import re
import shlex
from collections.abc import Callable
from contextlib import nullcontext

from tracekit.verifiers.parsing import TooLarge
from tracekit.verifiers.shell import inline
from tracekit.verifiers.shell.arguments import parse_arguments
from tracekit.verifiers.shell.builtins import BUILTINS, apply_builtin
from tracekit.verifiers.shell.launch import Launch
from tracekit.verifiers.shell.launchers import SHELLS, launches
from tracekit.verifiers.shell.marks import DOWNLOADED, SPREAD, UNKNOWN, is_certain, unknown_from
from tracekit.verifiers.shell.outputs import file_text, output_of
from tracekit.verifiers.shell.programs import family_of, is_installed, name_of, names
from tracekit.verifiers.shell.script import Command, Script
from tracekit.verifiers.shell.state import ShellState
from tracekit.verifiers.shell.words import MAX_DEPTH
from tracekit.verifiers.shell.wrappers import PLAIN_WRAPPERS

MAX_COMMANDS = 2_000
MAX_READ = 2_000_000
"""The characters of all the commands together, each counted as often as it is reached."""

_KEYWORDS = names("! { } if then elif else fi do done while until for case esac coproc function")
_ADDS_NOTHING = PLAIN_WRAPPERS | SHELLS | {"eval"}
_SHEBANG = re.compile(r"#!\s*(?:\S*/env\s+(?:-S\s+)?)?(\S+)")


class Starter:
    """`read_code` follows shell code with an input, and gives what it prints."""

    def __init__(self, state: ShellState, read_code: Callable[[str, str], str]) -> None:
        self._state = state
        self._read_code = read_code
        self._commands: list[Command] = []
        self._size = 0
        self._depth = 0
        self._runs_download = False
        self._guessing = False
        self._functions: dict[str, list[Callable[[str], str]]] = {}
        self._aliases: dict[str, list[str]] = {}
        self._unused: list[Callable[[], object]] = []
        self._used: set[object] = set()
        self._active: list[str] = []

    def finish(self) -> Script:
        """The result. Unused functions and aliases are read too: a later call may use them."""
        for read in self._unused:
            read()
        return Script(tuple(self._commands), tuple(self._state.doubts), self._runs_download)

    def define(self, name: str, body: Callable[[str], str]) -> None:
        self._functions.setdefault(name, []).append(body)
        self._unused.append(
            lambda: body in self._used or self._call(name, body, (UNKNOWN,), Command())
        )

    def record(self, command: Command) -> None:
        command = command._replace(folders=self._state.folders)
        self._commands.append(command._replace(role="guessed") if self._guessing else command)
        self._count(len(command.stdin) + sum(map(len, command.args)))

    def _count(self, characters: int) -> None:
        self._size += characters
        if len(self._commands) > MAX_COMMANDS or self._size > MAX_READ:
            raise TooLarge(
                f"it comes to more than {MAX_COMMANDS:,} commands, or their text is vast"
            )

    def start(self, argv: tuple[str, ...], base: Command) -> str:
        """Follow one command, given its input, variables and redirections. Gives its output."""
        command = self._named(argv, base) if argv else base
        started = [*launches(command), *self._as_file(command)]
        only_wraps = command.family in _ADDS_NOTHING and is_installed(command.path)
        if only_wraps and started and all(each.file is None for each in started):
            command = command._replace(role="wraps")
        self.record(command)
        outputs = [self._launch(each, command) for each in started]
        if command.path in self._functions or command.path in self._aliases:
            return self._redefined(command)
        if command.path in BUILTINS:
            apply_builtin(command, self._state)
        elif command.path in ("alias", "hash"):
            self._alias(command)
        if command.role == "wraps":
            return "".join(outputs)
        if not argv and command.reads:  # as in $(<file)
            return file_text(command.reads[0], self._state)
        output = output_of(command, self._state)
        return unknown_from(output, *outputs) if started else output

    def _named(self, argv: tuple[str, ...], base: Command) -> Command:
        path, args = argv[0], argv[1:]
        program = name_of(path)
        if not is_certain(program) or SPREAD in path:
            self._state.doubt("a program's name is not known until the command runs")
            self._runs_download |= DOWNLOADED in path
        elif path in _KEYWORDS or "=" in program or " " in program:
            self._state.doubt(f"{program} stands where a program should")
        if program.startswith("git-"):
            program, args = "git", (program[4:], *args)
        family = family_of(program.partition("@")[0] or program)  # npx takes name@version
        parsed = parse_arguments(family, args)
        command = base._replace(program=program, family=family, args=args, parsed=parsed, path=path)
        return command._replace(role="guessed" if self._guessing else "runs")

    def _as_file(self, command: Command) -> list[Launch]:
        """A program that is a file which the script itself wrote."""
        content = self._state.content(command.path) if "/" in command.path else None
        if content is None:
            return []
        named = _SHEBANG.match(content)
        language = family_of(name_of(named[1])) if named else "sh"
        return [Launch(command.args, "shell" if language in SHELLS else language, code=content)]

    def _launch(self, launch: Launch, parent: Command) -> str:
        state = self._state
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise TooLarge(f"it is nested more than {MAX_DEPTH} deep")
        guessing, doubts = self._guessing, len(state.doubts)
        self._guessing |= launch.guessed
        # The variables in front of a command were looked at once, and may name a program to run.
        environment = {**parent.environment, **launch.environment}
        with nullcontext() if launch.same_shell else state.new_shell(environment):
            if launch.folder is not None:
                state.change_folder(launch.folder)
            if launch.language:
                output = self._code(launch, parent)
            else:
                base = Command(
                    stdin=parent.stdin, environment=launch.environment, inherited=parent.inherited
                )
                output = self.start(launch.argv, base)
        if launch.guessed:
            del state.doubts[doubts:]
        self._guessing = guessing
        self._depth -= 1
        return output

    def _code(self, launch: Launch, parent: Command) -> str:
        state = self._state
        code = launch.code if launch.file is None else state.content(launch.file)
        if launch.file is not None and UNKNOWN in launch.file.rpartition("/")[2]:
            code = launch.file
        if code is None:  # a file that was there before, which nobody can read from here
            if launch.same_shell:
                state.forget_all()
            return UNKNOWN
        self._count(len(code))
        self._runs_download |= DOWNLOADED in code
        if UNKNOWN in code:
            state.doubt(f"the code that {parent.program or 'it'} runs is not known beforehand")
        if launch.language != "shell":
            outputs = [
                self._launch(each, parent) for each in inline.launches(launch.language, code)
            ]
            return unknown_from(*outputs)
        if launch.argv or not launch.same_shell:
            state.assign("@", *launch.argv)
        for name, value in parent.environment.items() if launch.same_shell else ():
            state.assign(name, value)
        output = self._read_code(code, UNKNOWN if code is parent.stdin else parent.stdin)
        for name in parent.environment if launch.same_shell else ():
            state.forget(name)
        return output

    def _alias(self, command: Command) -> None:
        pairs = [word.partition("=")[::2] for word in command.parsed.operands if "=" in word]
        for path in command.parsed.values("-p"):  # hash -p PATH NAME
            pairs += [(name, shlex.quote(path)) for name in command.parsed.operands]
        for name, code in pairs:
            self._aliases.setdefault(name, []).append(code)
            later = Launch(language="shell", code=code)
            self._unused.append(lambda later=later: self._launch(later, command))  # type: ignore[misc]

    def _redefined(self, command: Command) -> str:
        """Follow each function and alias of this name, since any of them may be in force."""
        name, outputs = command.path, []
        for body in list(self._functions.get(name, ())):
            outputs.append(self._call(name, body, command.args, command))
        for code in list(self._aliases.get(name, ())) if name not in self._active else ():
            self._active.append(name)
            launch = Launch((), "shell", f"{code} {shlex.join(command.args)}", same_shell=True)
            outputs.append(self._launch(launch, command))
            self._active.pop()
        return unknown_from(*outputs)

    def _call(
        self, name: str, body: Callable[[str], str], args: tuple[str, ...], caller: Command
    ) -> str:
        self._used.add(body)
        if name in self._active:
            self._state.doubt(f"the function {name} calls itself")
            return UNKNOWN
        state = self._state
        self._active.append(name)
        before = state.values("@")
        with state.possibly():
            for variable, value in caller.environment.items():
                state.assign(variable, value)
            state.assign("@", *args)
            output = body(caller.stdin)
        state.assign("@", *((UNKNOWN,) if before is None else before))
        self._active.pop()
        return output
