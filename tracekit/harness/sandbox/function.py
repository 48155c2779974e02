"""Calls a Python function in a sandbox: a pickle goes in, and only JSON comes out."""

import builtins
import contextlib
import os
import pickle
import site
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import cloudpickle
import orjson

from tracekit.errors import TracekitError
from tracekit.gate.settings import Sandbox
from tracekit.harness.sandbox.process import Pipe, Ran, run

MAX_RESULT_BYTES = 64 * 2**20

_INSIDE = Path(__file__).with_name("inside.py")
_INSTALLATION = ("bin", "lib", "lib64", "share", "pyvenv.cfg")


def run_function(
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    profile: Sandbox,
    *,
    folder: Path,
) -> Ran:
    """Call a sync or async function in a new interpreter, within the profile.

    The value comes back as JSON would have it, and an exception as its nearest built-in type.
    """
    try:
        call = cloudpickle.dumps((function, tuple(args), dict(kwargs)))
    except Exception as error:
        name = getattr(function, "__name__", "The tool")
        problem = f"{name} cannot be sent to its sandbox: {error}."
        remedy = "Make clients, locks and open files inside the function."
        return Ran(error=TracekitError(f"{problem} {remedy}"))
    with Pipe(MAX_RESULT_BYTES) as reply:
        argv = [sys.executable, "-P", "-B", "-u", str(_INSIDE), str(reply.writer.fileno())]
        stdin = pickle.dumps(sys.path) + call
        ran = run(argv, profile, folder, code=_code(), stdin=stdin, pipes=[reply])
    return ran if ran.error else _read(reply, ran)


def _code() -> Iterator[Path]:
    """Python's installation and the modules imported so far, but not the folder around a script."""
    prefixes = {sys.prefix, sys.base_prefix}
    installed = [Path(prefix, part) for prefix in prefixes for part in _INSTALLATION]
    installed.append(Path(site.getusersitepackages()))
    yield from installed
    yield from (path.resolve() for path in installed)

    shown = tuple(f"{path}{os.sep}" for path in installed)
    for name, module in list(sys.modules.items()):
        # Through __dict__, because a lazy module would take a look-up as its cue to load.
        file = getattr(module, "__dict__", {}).get("__file__")
        if name != "__main__" and isinstance(file, str) and not file.startswith(shown):
            path = Path(file).absolute()
            yield path.parent if path.stem == "__init__" else path


def _read(reply: Pipe, ran: Ran) -> Ran:
    if reply.dropped:
        problem = f"The sandboxed tool's result is over the limit of {reply.limit // 2**20} MiB."
        return ran._replace(value=None, error=ValueError(problem))
    with contextlib.suppress(orjson.JSONDecodeError):
        match orjson.loads(reply.data):
            case {"value": value}:
                return ran._replace(value=value)
            case {"types": list(types), "message": str(message)} if types:
                return ran._replace(value=None, error=_rebuilt(types, message))
    problem = f"The sandboxed tool ended with status {ran.value} and gave no result."
    return ran._replace(value=None, error=RuntimeError(problem))


def _rebuilt(types: list[Any], message: str) -> Exception:
    """An ordinary built-in exception. The sandbox cannot raise an exit or a refusal out here."""
    for name in types:
        kind = vars(builtins).get(str(name))
        usable = isinstance(kind, type) and issubclass(kind, Exception)
        if usable and kind not in (Exception, StopIteration, StopAsyncIteration):
            with contextlib.suppress(TypeError):  # UnicodeDecodeError needs more than a message
                error: Exception = vars(builtins)[name](
                    message if name == types[0] else f"{types[0]}: {message}"
                )
                return error
    return RuntimeError(f"{types[0]}: {message}")
