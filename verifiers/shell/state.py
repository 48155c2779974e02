"""What is known of the shell at one point of a script: variables, folder, and files it wrote."""

import posixpath
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from tracekit.verifiers.shell.marks import HOME, START, UNKNOWN, unknown_from

_MOST_FOLDERS = 4
_BLANKS = (" \t\n",)
_INHERITED = {"HOME": (HOME,), "TMPDIR": ("/tmp",)}


def joined(folder: str, path: str) -> str:
    """A path as seen from a folder. `..` is kept, since `START` and `HOME` have parents too."""
    if path.startswith(("/", HOME, START, UNKNOWN)):
        return path
    return posixpath.join(folder, path)


class ShellState:
    def __init__(self) -> None:
        self._variables: dict[str, tuple[str, ...]] = {**_INHERITED, "IFS": _BLANKS}
        self.exported = set(_INHERITED)
        self.untracked: set[str] = {"_", "REPLY", "OPTARG", "OLDPWD"}
        """Variables that may change without an assignment. `*` is all of them."""
        self.folders: tuple[str, ...] = (START,)
        self._files: dict[str, str] = {}
        self.doubts: list[str] = []
        self.changes = 0
        """Counts assignments and changes of folder."""

    def doubt(self, reason: str) -> None:
        if reason not in self.doubts:
            self.doubts.append(reason)

    @property
    def folder(self) -> str:
        return self.folders[0] if len(self.folders) == 1 else UNKNOWN

    @property
    def home(self) -> str:
        return (self.values("HOME") or (UNKNOWN,))[0]

    @property
    def splits_at_blanks(self) -> bool:
        return self.values("IFS") == _BLANKS

    def values(self, name: str) -> tuple[str, ...] | None:
        """What `$name` holds: one text, several for an array, or None if that is not known."""
        variable, _, subscript = name.rstrip("]").partition("[")
        if name.isdigit() and name != "0":
            variable, subscript = "@", str(int(name) - 1)
        elif name in ("@", "*"):
            variable, subscript = "@", "@"
        if variable in self.untracked or "*" in self.untracked:
            return None
        values = self._variables.get(variable)
        if values is None:
            return (self.folder,) if name == "PWD" else None
        if any(UNKNOWN in value for value in values) and (subscript or len(values) > 1):
            return (unknown_from(*values),) if subscript.isdigit() or not subscript else None
        if subscript and not subscript.isdigit():
            return values
        at = int(subscript[:9] or 0)
        return values[at : at + 1] or ("",)

    def assign(self, name: str, *values: str) -> None:
        variable, bracket, _ = name.partition("[")
        # A new tuple each time, by which `possibly` tells that the variable was assigned.
        self._variables[variable] = (unknown_from(*values),) if bracket else (*values,)
        self.changes += 1

    def forget(self, name: str) -> None:
        self.assign(name, UNKNOWN)

    def forget_all(self) -> None:
        for name in self._variables.keys() - {*_INHERITED, "IFS"}:
            self.forget(name)

    def change_folder(self, path: str) -> None:
        self.folders = tuple(joined(folder, path)[:4096] for folder in self.folders)
        self.changes += 1

    def write(self, path: str, text: str, *, appends: bool = False) -> None:
        """Remember what a file holds. If it is written twice, it may hold either text."""
        key = self._key(path)
        old = self._files.get(key)
        both = text if old is None else old + text if appends else f"{old}\n{UNKNOWN}\n{text}"
        self._files[key] = both if len(both) < 200_000 else unknown_from(both)

    def content(self, path: str) -> str | None:
        """What the script has put into a file."""
        return self._files.get(self._key(path)) if self._files else None

    def _key(self, path: str) -> str:
        return posixpath.normpath(joined(self.folders[-1], path))

    @contextmanager
    def possibly(self) -> Iterator[None]:
        """For commands that may not run, or not to their end. What they set is then unknown."""
        variables, folders = dict(self._variables), self.folders
        yield
        for name, values in self._variables.items():
            if variables.get(name) is not values:
                self._variables[name] = (unknown_from(*values),)
        either = tuple(dict.fromkeys((*folders, *self.folders)))
        self.folders = either if len(either) <= _MOST_FOLDERS else (UNKNOWN,)

    @contextmanager
    def subshell(self) -> Iterator[None]:
        """For commands whose variables and folder end with them."""
        before = self._variables, self.exported, self.folders
        self._variables, self.exported = dict(self._variables), set(self.exported)
        yield
        self._variables, self.exported, self.folders = before

    @contextmanager
    def new_shell(self, environment: Mapping[str, str]) -> Iterator[None]:
        """For another shell's commands, which see only the variables that were exported."""
        with self.subshell():
            kept = {name: v for name, v in self._variables.items() if name in self.exported}
            given = {name: (value,) for name, value in environment.items()}
            self._variables = {**kept, **given, "IFS": _BLANKS}
            self.exported.update(environment)
            yield
