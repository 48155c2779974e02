"""Notes from which line to which the user's code goes, which shows how each condition came out."""

import dis
import sys
import threading
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

from tracekit.adversarial.playback.contained.exceptions import is_users
from tracekit.adversarial.playback.outcome import RAISED, RETURNED, Jump


class JumpLog:
    """Adds to `jumps`: by itself once started, or as another tracer passes events to `note`."""

    def __init__(self, jumps: set[Jump]) -> None:
        self._jumps = jumps
        self._lines: dict[FrameType, int] = {}

    def start(self) -> None:
        threading.settrace(self._on_call)
        sys.settrace(self._on_call)

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        return self.note if _in_project(frame.f_code.co_filename) else None

    def note(self, frame: FrameType, event: str, argument: Any) -> Any:
        code = frame.f_code
        file = _in_project(code.co_filename)
        # A comprehension or a lambda has a frame of its own, on the line of its condition.
        if not file or code.co_name.startswith("<"):
            return self.note
        instruction = dis.opname[code.co_code[frame.f_lasti]]
        if event == "return" and instruction in ("YIELD_VALUE", "RESUME"):
            return self.note
        if event == "exception" and isinstance(argument[1], StopIteration):  # an `await` ends
            return self.note
        came_from = self._lines.pop(frame, None)
        if event == "line":
            self._lines[frame] = frame.f_lineno
        if came_from and (event != "exception" or instruction == "RAISE_VARARGS"):
            to = {"line": frame.f_lineno, "return": RETURNED, "exception": RAISED}[event]
            self._jumps.add((file, came_from, to))
        return self.note


@cache
def _in_project(filename: str) -> str:
    """The path from the working folder, or "" for a file that is not the user's or lies outside."""
    path = Path(filename).absolute()
    is_inside = is_users(filename) and Path.cwd() in path.parents
    return path.relative_to(Path.cwd()).as_posix() if is_inside else ""
