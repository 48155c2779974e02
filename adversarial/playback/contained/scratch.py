"""The scratch copy of the working folder, which is the one place where a run may write."""

import os
import shutil
from collections import deque
from collections.abc import Iterator
from pathlib import Path

MAX_ENTRIES = 2_000
MAX_BYTES = 200 * 2**20
"""How much is copied, nearest to the top first. The rest is linked, so it can only be read."""

_LIBRARY_FOLDERS = ("node_modules", "__pycache__", "site-packages")


def copy_folder(source: Path, copy: Path) -> None:
    """Copy a project. Hidden folders, installed libraries and what is past the limits are links."""
    copy.mkdir()
    folders, entries, size = deque([Path()]), 0, 0
    while folders:
        folder = folders.popleft()
        for path in sorted((source / folder).iterdir()):
            name = folder / path.name
            entries += 1
            wanted = entries <= MAX_ENTRIES and not path.is_symlink() and os.access(path, os.R_OK)
            if wanted and path.is_dir() and _is_own_folder(path) and path not in copy.parents:
                (copy / name).mkdir()
                folders.append(name)
            elif wanted and path.is_file() and size + path.stat().st_size <= MAX_BYTES:
                size += path.stat().st_size
                shutil.copy2(path, copy / name)
            else:
                (copy / name).symlink_to(path)


def _is_own_folder(path: Path) -> bool:
    holds_libraries = path.name in _LIBRARY_FOLDERS or (path / "pyvenv.cfg").exists()
    return not path.name.startswith(".") and not holds_libraries


class Snapshot:
    """A folder as it stood, so that no run sees what an earlier one wrote."""

    def __init__(self, folder: Path, keep_in: Path) -> None:
        self._folder = folder
        self._stamps = dict(_stamps(str(folder)))
        links = (Path(path) for path, stamp in self._stamps.items() if stamp[0] == "link")
        self._links = {link: link.readlink() for link in links}
        self._kept = Path(shutil.copytree(folder, keep_in, ignore=self._links_among))

    def _links_among(self, folder: str, names: list[str]) -> list[str]:
        return [name for name in names if Path(folder, name) in self._links]

    def restore(self) -> None:
        now = dict(_stamps(str(self._folder)))
        changed = {path for path, _ in now.items() ^ self._stamps.items()}
        for path in sorted(changed & now.keys(), reverse=True):
            kind = now[path][0]
            if path not in self._stamps or kind != self._stamps[path][0]:
                (os.rmdir if kind == "folder" else os.unlink)(path)
        put_back = sorted(changed & self._stamps.keys())
        for file in map(Path, put_back):
            if (kind := self._stamps[str(file)][0]) == "folder":
                file.mkdir()
            elif kind == "link":
                file.unlink(missing_ok=True)
                file.symlink_to(self._links[file])
            else:  # in place, since the agent's module may hold the file open
                shutil.copy2(self._kept / file.relative_to(self._folder), file)
        if put_back:
            self._stamps = dict(_stamps(str(self._folder)))


def _stamps(folder: str) -> Iterator[tuple[str, tuple[str, int, int]]]:
    """Each path below a folder, with its type and what a change to it would alter."""
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            yield entry.path, ("folder", 0, 0)
            yield from _stamps(entry.path)
        else:
            stat = entry.stat(follow_symlinks=False)
            kind = "link" if entry.is_symlink() else "file"
            yield entry.path, (kind, stat.st_ctime_ns, stat.st_size)
