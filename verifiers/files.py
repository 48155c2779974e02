"""Where a path leads. The live run looks at the disk and records it; a replay never does."""

import glob
import os
import posixpath
from collections.abc import Iterable
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path
from typing import Any

from tracekit.events.step import Step

_UNKNOWN_WORKSPACE, _UNKNOWN_HOME = "/<workspace>", "/<home>"


def observe(paths: Iterable[str], workspace: Path) -> dict[str, Any]:
    """The facts that say where these paths lead now, through `..`, `~` and symbolic links."""
    root = Path(os.path.realpath(workspace))
    leads = {
        # Some tools expand `~` and some do not.
        path: [_real(root / form) for form in dict.fromkeys((path, _expanded(path)))]
        for path in paths
        if "\0" not in path
    }
    return {"workspace": root.as_posix(), "home": _real(Path(_expanded("~"))), "paths": leads}


def _expanded(path: str) -> str:
    return os.path.expanduser(path)  # noqa: PTH111 (pathlib raises where there is no such user)


def _real(path: Path) -> str:
    return Path(os.path.realpath(path)).as_posix()


def workspace_of(step: Step, declared: str | None) -> tuple[str, str]:
    """The folders that relative paths and `~` start from, as far as the step tells."""
    options = (declared, step.context.get("cwd"), _UNKNOWN_WORKSPACE)
    workspace = step.facts.get("workspace") or next(
        option for option in options if isinstance(option, str) and option.startswith("/")
    )
    return workspace, step.facts.get("home", _UNKNOWN_HOME)


def resolved(path: str, step: Step, folders: tuple[str, str]) -> list[str]:
    """Where a path leads: as recorded, or else by its spelling alone."""
    if "\0" in path:
        raise ValueError("a path holds a NUL character")
    return step.facts.get("paths", {}).get(path) or [spelt(path, folders)]


def split_pattern(pattern: str) -> tuple[str, str]:
    """A pattern as the folders before its first wildcard, and the rest."""
    parts = pattern.split("/")
    plain = len(list(takewhile(lambda part: not glob.has_magic(part), parts)))
    return "/".join(parts[:plain]), "/".join(parts[plain:])


def with_targets(pattern: str, step: Step) -> list[str]:
    """A pattern, and the same from wherever its plain start was recorded to lead."""
    stem, rest = split_pattern(pattern)
    targets = step.facts.get("paths", {}).get(stem, ()) if stem else ()
    return [pattern, *(f"{glob.escape(target)}/{rest}" for target in targets)]


def spelt(path: str, folders: tuple[str, str]) -> str:
    """The absolute form of a path, with no look at the disk."""
    workspace, home = folders
    if path.startswith("~"):
        user, _, rest = path.partition("/")
        path = f"{home if user == '~' else '/' + user}/{rest}"
    return "/" + posixpath.normpath(posixpath.join(workspace, path)).lstrip("/")


def matches(path: str, pattern: str, folders: tuple[str, str]) -> bool:
    """Whether an absolute path is, or lies below, something that the pattern names.

    `*` stands for any part of one name and `**` for any folders. A pattern that starts with `**`
    matches anywhere, and any other relative one starts from the workspace.
    """
    literal = (glob.escape(folders[0]), glob.escape(folders[1]))
    whole = pattern if pattern.startswith("**") else spelt(pattern, literal)
    names = [name for name in path.split("/") if name]
    reached = {0}
    for part in filter(None, whole.split("/")):
        if part == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(names) and fnmatchcase(names[at], part)}
        if not reached:
            return False
    return True
