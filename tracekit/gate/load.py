"""Makes a gate of whatever a user gives as `guards`."""

import inspect
import json
import os
import re
import shlex
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from types import CodeType
from typing import Any

from tracekit.errors import GuardsError
from tracekit.events.step import Step
from tracekit.gate.build import build_gate
from tracekit.gate.code import import_object
from tracekit.gate.config import Config
from tracekit.gate.core import Gate, Origin
from tracekit.gate.guard import Guard, Stage
from tracekit.gate.site import read_text
from tracekit.verifiers.function import FunctionCheck

Function = Callable[[Step], Any]
Guards = str | os.PathLike[str] | Function | Sequence[Function] | Gate

_NO_SETTINGS = Config()


def load_gate(guards: Guards) -> Gate:
    """The gate of a guards file, `path/to/file.py:function`, `exec:COMMAND`, or functions.

    Files are read on every call, and built again only if they have changed.
    """
    if isinstance(guards, Gate):
        return guards
    if not isinstance(guards, str | os.PathLike):
        return _of_functions(guards)
    source = os.fspath(guards)
    if source.startswith("exec:"):
        program = {"name": "program", "program": shlex.split(source.removeprefix("exec:"))}
        return _built(json.dumps({"verifiers": [program]}), source, Path.cwd())
    file, _, _ = source.rpartition(":")
    if file.endswith(".py"):
        return _of_python_file(source, Path.cwd(), read_text(Path(file)))
    if source.endswith(".py"):
        raise GuardsError(f"Name the function too, as in {source}:guard.")
    path = Path(source)
    text, folder = read_text(path), path.absolute().parent
    gate = _built(text, source, folder)
    if any(read_text(folder / name) != kept for name, kept in list(gate.files.items())[1:]):
        _built.cache_clear()
        gate = _built(text, source, folder)
    return gate


def gate_from_text(
    text: str, *, name: str = "guards.yaml", folder: str | Path = ".", allow_code: bool = False
) -> Gate:
    """The gate of a guards file's text. Without `allow_code` it runs no code, program or judge."""
    return build_gate(text, name, Path(folder).absolute(), allow_code)


@lru_cache(maxsize=64)
def _built(text: str, name: str, folder: Path) -> Gate:
    return build_gate(text, name, folder, allow_code=True)


@lru_cache(maxsize=64)
def _of_python_file(source: str, cwd: Path, text: str) -> Gate:
    path = cwd / source.rpartition(":")[0]
    remake = _of_python_file, (source, cwd, text)
    origin = Origin(source, path.parent, {path.name: text}, remake)
    return Gate(_NO_SETTINGS, _guards(import_object(source, cwd)), origin)


def _of_functions(given: Any) -> Gate:
    guards = _guards(given)
    functions = given if isinstance(given, list | tuple) else [given]
    files = {g.name: _source(function) for g, function in zip(guards, functions, strict=True)}
    origin = Origin(", ".join(files), Path.cwd(), files, (_of_functions, (given,)))
    return Gate(_NO_SETTINGS, guards, origin)


def _guards(given: Any) -> list[Guard]:
    guards: dict[str, Guard] = {}
    for function in given if isinstance(given, list | tuple) and given else [given]:
        if not callable(function):
            wanted = "a guards file, path/to/file.py:function, a function or a list of functions"
            raise GuardsError(f"Guards are {wanted}, not {function!r:.60}.")
        check = FunctionCheck(function, _NO_SETTINGS.limits.guard_timeout_s)
        name, tools, steps = check.marks
        name += f"-{len(guards) + 1}" if name in guards else ""
        guards[name] = Guard(name, check, Stage.CODE, tools, steps or ("call",))
    return list(guards.values())


def _source(function: Any) -> str:
    """The text that stands for a function in the trace and in the digest."""
    inner = inspect.unwrap(function)
    code = getattr(inner, "__code__", None)
    if code is not None:
        return _source_of_code(code)
    return re.sub(r" at 0x\w+", "", repr(inner))  # an address differs from run to run


@lru_cache(maxsize=256)
def _source_of_code(code: CodeType) -> str:
    try:
        return inspect.getsource(code)
    except OSError:  # typed at a prompt
        return f"# {code.co_qualname} has no source file. Its bytecode: {code.co_code.hex()}"
