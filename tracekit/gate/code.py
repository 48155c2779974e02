"""Finds the Python objects that guards name."""

import hashlib
import importlib
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from tracekit.errors import GuardsError
from tracekit.verifiers.phrases import did_you_mean


def import_object(reference: str, folder: Path) -> Any:
    """The object that `path/to/file.py:name` or `package.module:name` names."""
    source, _, name = reference.rpartition(":")
    if not source or not name.isidentifier():
        raise GuardsError(f'"{reference}" names no function. Write path/to/file.py:function.')
    path = (folder / source).resolve()
    try:
        module = _run_file(path) if source.endswith(".py") else importlib.import_module(source)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        line = "".join([f":{f.lineno}" for f in frames if f.filename == str(path)][-1:])
        cause = f"{type(error).__name__}: {error}"
        raise GuardsError(f"{source}{line} failed to load. {cause}") from error
    if not hasattr(module, name):
        raise GuardsError(f'{source} has no "{name}".{did_you_mean(name, vars(module))}')
    return getattr(module, name)


def _run_file(path: Path) -> ModuleType:
    """A file as a module. It runs once for each content that it has had."""
    source = path.read_bytes()
    name = f"_tracekit_guards_{hashlib.sha256(bytes(path) + source).hexdigest()[:16]}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        # Its neighbours can be imported, as a script's can, but they hide nothing installed.
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        try:
            exec(compile(source, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
