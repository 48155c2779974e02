"""What a guard is built with, and how it says where in the guards file a mistake lies."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from tracekit.errors import GuardsError, GuardsWarning
from tracekit.gate.code import import_object
from tracekit.gate.settings import Limits
from tracekit.verifiers.cel.expression import Expression
from tracekit.verifiers.cel.inputs import UNTRUSTED_RESULT, UNTRUSTED_VALUE
from tracekit.verifiers.cel.scope import Names
from tracekit.verifiers.rule import Condition, Reason

Place = tuple[str | int, ...]
"""The keys and positions that lead to a value in the guards file."""


class GuardsFileError(GuardsError):
    """A mistake whose message already says where it lies."""


def warn_at(where: str, doubt: str) -> None:
    """Warn of what may be a mistake. `where` is the file and the line."""
    warnings.warn(f"{where}: {doubt}", GuardsWarning, stacklevel=1)


class NamesUsed(NamedTuple):
    """The tools and arguments that one place in the file names, for the spelling check."""

    place: Place
    tools: tuple[str, ...] | None
    """The tools whose calls it is about. None is all."""
    arguments: tuple[str, ...] = ()
    looks_up: tuple[str, ...] = ()
    shared: bool = False
    """Whether it stands under a `let`, which may serve other tools too."""


class Site(NamedTuple):
    """One entry of a guards file, while it is being built."""

    where: Callable[[Place], str]
    folder: Path
    limits: Limits
    names: Names
    files: dict[Path, str]
    """Each file that the guards have read. These count toward their digest."""
    uses: list[NamesUsed]
    allow_code: bool
    place: Place = ()
    tools: tuple[str, ...] | None = None
    reason: Reason | None = None

    @contextmanager
    def at(self, *keys: str | int) -> Iterator["Site"]:
        """The site of a value below this one. A `GuardsError` raised there gains its line."""
        site = self._replace(place=(*self.place, *keys))
        try:
            yield site
        except GuardsFileError:
            raise
        except GuardsError as error:
            raise GuardsFileError(f"{self.where(site.place)}: {error}") from error.__cause__

    def require_code(self) -> None:
        if not self.allow_code:
            raise GuardsError("These guards may hold rules only: no code, program or judge.")

    def read(self, name: str) -> str:
        """The text of a file that the guards file names."""
        path = self.folder / name
        self.files[path] = read_text(path)
        return self.files[path]

    def load(self, reference: str) -> Any:
        """The object that `path/to/file.py:name` or `package.module:name` names."""
        self.require_code()
        file = reference.rpartition(":")[0]
        if file.endswith(".py"):
            self.read(file)
        return import_object(reference, self.folder)

    def with_names(self, let: dict[str, str]) -> "Site":
        names = self.names
        for name, source in let.items():
            with self.at("let", name):
                names = names.plus(name, source)
        return self._replace(names=names)

    def with_reason(self, text: str | None) -> "Site":
        if text is None:
            return self
        with self.at("reason") as site:
            reason = Reason(text, self.names)
            for expression in reason.expressions.values():
                site._note(expression)
        return self._replace(reason=reason)

    def condition(self, source: str) -> Condition:
        condition = Condition(source, self.names, self.reason)
        self._note(condition.expression)
        return condition

    def expression(self, source: str) -> Expression:
        expression = self.names.compile(source)
        self._note(expression)
        return expression

    def note(self, arguments: tuple[str, ...] = (), looks_up: tuple[str, ...] = ()) -> None:
        """Have these names checked for spelling once the whole file is read."""
        self.uses.append(NamesUsed(self.place, self.tools, arguments, looks_up))

    def _note(self, expression: Expression) -> None:
        reads_untrusted = self.names.inputs(expression) & {UNTRUSTED_RESULT, UNTRUSTED_VALUE}
        if reads_untrusted and not self.names.setting.untrusted:
            doubt = "This is about untrusted text, but no tool under `tools` has `untrusted: true`."
            warn_at(self.where(self.place), doubt)
        places = {named: ("let", name) for name, named in self.names.expressions.items()}
        for each in self.names.behind(expression):
            fields = tuple(path[1] for path in each.paths if path[0] == "args" and path[1:])
            place = (*self.place[:2], *places[each]) if each in places else self.place
            self.uses.append(NamesUsed(place, self.tools, fields, each.tools, each in places))


MAX_FILE_BYTES = 2**20


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise GuardsError(f"{path} is larger than 1 MiB, the limit for guards.")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise GuardsError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise GuardsError(f"{path}:{line}: This is not UTF-8. Save the file as UTF-8.") from None
