"""bubblewrap around the child process: it reads the machine, and has no network."""

import sys
from functools import cache
from pathlib import Path

from tracekit.errors import TracekitError
from tracekit.harness.sandbox.process import require_sandbox
from tracekit.harness.sandbox.view import ISOLATION


@cache
def has_sandbox() -> bool:
    try:
        require_sandbox()
    except TracekitError:
        return False
    return True


def sandboxed(command: list[str], writable: Path, cwd: Path) -> list[str]:
    """The command, run so that it can write in one folder alone."""
    words = ["bwrap", *ISOLATION, "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    # A read-only socket can still be connected to, and a database or Docker may listen there.
    needed = (Path.cwd(), writable, Path(sys.prefix))
    if Path("/run").is_dir() and not any(path.is_relative_to("/run") for path in needed):
        words += ["--tmpfs", "/run"]
    for socket in _listening_sockets():
        words += ["--ro-bind", "/dev/null", str(socket)]
    return [*words, "--bind", str(writable), str(writable), "--chdir", str(cwd), "--", *command]


def _listening_sockets() -> set[Path]:
    rows = (line.split(maxsplit=7) for line in Path("/proc/net/unix").read_text().splitlines())
    paths = {Path(row[7]).resolve() for row in rows if row[7:] and row[7].startswith("/")}
    return {path for path in paths if _is_visible_socket(path)}


def _is_visible_socket(path: Path) -> bool:
    try:
        return path.is_socket() and not path.is_relative_to("/dev")
    except PermissionError:
        return False
