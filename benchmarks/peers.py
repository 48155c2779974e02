"""Runs another tool in an environment of its own, so that its dependencies never meet ours."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent

_OFFLINE = {"DO_NOT_TRACK": "1", "MLFLOW_DISABLE_TELEMETRY": "true"}


def python_with(name: str, *requirements: str) -> Path:
    """The interpreter of an environment that has these packages, made on first use."""
    folder = ROOT / ".tools" / "peers" / name
    python, installed = folder / "bin" / "python", folder / "installed"
    if not installed.exists() or installed.read_text() != " ".join(requirements):
        print(f"installing {name}", file=sys.stderr)
        venv.create(folder, with_pip=True, clear=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *requirements], check=True)
        installed.write_text(" ".join(requirements))
    return python


def run(python: Path, source: str, *args: object) -> Any:
    """Run a script in a peer's environment, and give the JSON on its last line of output."""
    command = [str(python), "-c", source, *map(str, args)]
    output = subprocess.check_output(command, text=True, env={**os.environ, **_OFFLINE})
    return json.loads(output.splitlines()[-1])
