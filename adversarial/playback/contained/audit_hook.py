"""Stops what Python code would do to the world, and says what that was.

It is on inside the sandbox too, where its job is to notice. It cannot see into a library's C code.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from tracekit.text import one_line

_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_TRUNC
_HARMLESS_FILES = ("/dev/null", "/dev/stdout", "/dev/stderr", "/dev/tty")
_NETWORK = {
    **dict.fromkeys(("socket.connect", "socket.bind", "socket.sendto", "socket.sendmsg"), 1),
    **dict.fromkeys(("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"), 0),
    "socket.getnameinfo": 0,
}
"""Events, each with the position of the address among its arguments."""
_PROGRAMS = {"subprocess.Popen": 1, "os.system": 0, "os.exec": 1, "os.posix_spawn": 1}
_CHANGES_ENTRY = {
    "os.remove": ((0, 1),),
    "os.rmdir": ((0, 1),),
    "os.mkdir": ((0, 2),),
    "os.symlink": ((1, 2),),
    "os.rename": ((0, 2), (1, 3)),
}
"""Events that change a folder's list of names, with the position of each path and its `dir_fd`."""
_CHANGES_FILE = {
    "os.chmod": ((0, 2),),
    "os.chown": ((0, 3),),
    "os.utime": ((0, 3),),
    "os.link": ((0, 2), (1, 3)),  # a second name inside would make a file outside writable
    **dict.fromkeys(("os.truncate", "os.setxattr", "os.removexattr"), ((0, None),)),
}
_WATCHED = frozenset(
    {"open", "sqlite3.connect", "os.kill", "os.killpg"}
    | {*_NETWORK, *_PROGRAMS, *_CHANGES_ENTRY, *_CHANGES_FILE}
)


class Contained(PermissionError):
    """Raised in place of an action that playback does not allow."""


class AuditHook:
    """Allows writes below `scratch` and nothing else. Once installed it cannot be removed."""

    def __init__(self, scratch: Path, on_stopped: Callable[[str], None]) -> None:
        self.own_child: int | None = None
        """The one other process that may be sent a signal."""
        self._scratch, self._on_stopped = scratch, on_stopped

    def allow_only(self, scratch: Path) -> None:
        self._scratch, self.own_child = scratch, None

    def install(self) -> None:
        def hook(event: str, args: tuple[Any, ...]) -> None:
            if event in _WATCHED and (action := self._forbidden(event, args)):
                action = one_line(action, 200)
                self._on_stopped(action)
                raise Contained(f"Playback does not let the code {action}.")

        sys.addaudithook(hook)

    def _forbidden(self, event: str, args: tuple[Any, ...]) -> str | None:
        """The action in words, if it may not happen."""
        if event == "open":
            return self._write(args[0]) if args[2] & _WRITE_FLAGS else None
        if event in _NETWORK:
            address = args[_NETWORK[event]]
            return None if address is None else f"reach {address!r} over the network"
        if event in _PROGRAMS:
            return None if _is_starting_a_guard() else f"run the program {args[_PROGRAMS[event]]!r}"
        if event == "sqlite3.connect":
            return self._database(os.fsdecode(args[0]))
        if event in ("os.kill", "os.killpg"):
            ours = args[0] in (os.getpid(), self.own_child)
            harmless = args[1] == 0 or ours or _is_starting_a_guard()
            return None if harmless else "send a signal to another process"
        if event == "os.mkdir" and Path(os.fsdecode(args[0])).is_dir():
            return None
        writes = (
            self._write(args[path], None if at is None else args[at], event in _CHANGES_FILE)
            for path, at in _CHANGES_ENTRY.get(event) or _CHANGES_FILE[event]
        )
        return next(filter(None, writes), None)

    def _database(self, name: str) -> str | None:
        is_uri = name.startswith("file:")
        path, _, query = unquote(name[5:]).partition("?") if is_uri else (name, "", "")
        harmless = path in ("", ":memory:") or {"mode=ro", "mode=memory"} & {*query.split("&")}
        return None if harmless else self._write(path)

    def _write(self, target: Any, dir_fd: int | None = None, follow: bool = True) -> str | None:
        if isinstance(target, int) or os.fsdecode(target) in _HARMLESS_FILES:
            return None  # a descriptor was judged when it was opened
        path = Path(os.fsdecode(target))
        if dir_fd is not None and dir_fd >= 0:
            path = Path(f"/proc/self/fd/{dir_fd}") / path
        path = path.resolve() if follow else path.parent.resolve() / path.name
        return None if path.is_relative_to(self._scratch) else f"write to {path}"


def _is_starting_a_guard() -> bool:
    """Whether the caller is a `program` verifier, whose command the guards file gives."""
    frame: Any = sys._getframe()
    while frame is not None and frame.f_globals.get("__name__") != "tracekit.verifiers.program":
        frame = frame.f_back
    return frame is not None
