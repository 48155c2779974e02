"""The GitHub Actions workflow that attacks a project's guards each night."""

import json
import os
import shlex
from pathlib import Path, PurePath


def workflow(guards: str | PurePath) -> str:
    """The workflow's text for a guards file, given by its path in the repository."""
    path = PurePath(guards).as_posix()
    text = Path(__file__).with_name("nightly.yml").read_text("utf-8")
    quoted = text.replace('"guards.yaml"', json.dumps(path))
    return quoted.replace("--guards guards.yaml", f"--guards {shlex.quote(path)}")


def workflow_file(guards: Path) -> tuple[Path, str]:
    """Where GitHub looks for the workflow, as seen from the working folder, and its text.

    Outside a git repository, the working folder is taken for the root of one to come.
    """
    guards = guards.parent.resolve() / guards.name
    # In a worktree or a submodule, `.git` is a file.
    root = next((folder for folder in guards.parents if (folder / ".git").exists()), Path.cwd())
    place = Path(os.path.relpath(root / ".github/workflows/tracekit.yml"))
    return place, workflow(os.path.relpath(guards, root))
