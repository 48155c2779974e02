"""The GitHub Actions workflow that attacks a project's guards each night."""

import json
import shlex
from pathlib import Path, PurePath


def workflow(guards: str | PurePath) -> str:
    """The workflow's text for a guards file, given by its path in the repository."""
    path = PurePath(guards).as_posix()
    text = Path(__file__).with_name("nightly.yml").read_text("utf-8")
    quoted = text.replace('"guards.yaml"', json.dumps(path))
    return quoted.replace("--guards guards.yaml", f"--guards {shlex.quote(path)}")
