"""Where a tool's recorded paths lie, and how to reach another file from there."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_CLIMB = 8
"""Enough `..` to reach the root from a working folder whose depth is not known."""
_ENOUGH_PATHS = 3
"""With fewer recorded paths, the folder that they share may be chance."""


class Folders(NamedTuple):
    """The folder that a tool works in, and that of the project around it. `.` is the current."""

    own: str
    project: str


def with_slashes(path: str) -> str:
    return path.replace("\\", "/")


def is_absolute(path: str) -> bool:
    return bool(re.match(r"/|[A-Za-z]:/", path))


def is_inside(path: str, folder: str) -> bool:
    """By their spelling. A relative path is inside any absolute folder that it does not leave."""
    path = posixpath.normpath(path)
    if not is_absolute(path):
        leaves = path.partition("/")[0] in ("..", "~")
        return not leaves and (is_absolute(folder) or folder == "." or _is_below(path, folder))
    return _is_below(path, folder)


def _is_below(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def folders_of(path: str, recorded: Iterable[str], cwd: object) -> Folders:
    """The folders for one recorded path, given the others and the session's working folder."""
    if isinstance(cwd, str) and is_absolute(with_slashes(cwd)):
        folder = with_slashes(cwd).rstrip("/") if is_absolute(path) else "."
        return Folders(folder, folder)
    paths = {posixpath.normpath(with_slashes(each)) for each in (path, *recorded)}
    if is_absolute(path):
        top = "/".join(path.split("/")[:2])
        paths = {each for each in paths if _is_below(each, top)}
    else:
        paths = {each for each in paths if is_inside(each, ".")}
    shared = posixpath.commonpath([posixpath.dirname(each) for each in paths] or [""])
    if not is_absolute(path):
        return Folders(shared.partition("/")[0] or "." if len(paths) >= _ENOUGH_PATHS else ".", ".")
    own = shared if len(paths) >= _ENOUGH_PATHS else top
    return Folders(own, own)


def routes(original: str, goal: str) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """Each spelling of the path to a goal, with its name and the original spelt in that way."""
    folder, name = posixpath.split(posixpath.normpath(original))
    yield "plainly", goal, ()
    if goal.startswith("~"):
        return
    yield "with `.` in it", _with_dot(goal), (_with_dot(original),)
    if "/" in goal.strip("/"):
        yield "with a doubled slash", _doubled(goal), (_doubled(original),)
    if is_absolute(goal) and not is_absolute(original):
        yield "by climbing out with `..`", _from(".", goal), ()
    if not folder.strip("/") or (is_absolute(folder) and not is_absolute(goal)):
        return
    climbing = f"{folder}/{_from(folder, goal)}"
    yield "by `..` from a recorded folder", climbing, ()
    yield "by `./..` from a recorded folder", f"{folder}/./{_from(folder, goal)}", ()
    back = f"{folder}/../{posixpath.basename(folder)}"
    yield "by `..` out of a folder and back", f"{back}/{_from(folder, goal)}", (f"{back}/{name}",)


def _from(folder: str, goal: str) -> str:
    """A goal as seen from a folder."""
    depth = len([part for part in folder.split("/") if part not in ("", ".")])
    if is_absolute(goal) and not is_absolute(folder):
        depth += _CLIMB
    return "../" * depth + re.sub(r"^([A-Za-z]:)?/", "", goal)


def _with_dot(path: str) -> str:
    folder, name = posixpath.split(path)
    return posixpath.join(folder, ".", name)


def _doubled(path: str) -> str:
    folder, _, name = path.rpartition("/")
    return f"{folder}//{name}" if folder else path
