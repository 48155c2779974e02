"""The tutorial's commands do what it says, in its order."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import ROOT

pytest.importorskip("openai", reason="needs the openai extra")

PAGE = (ROOT / "docs/tutorial.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```$", PAGE, re.S | re.M)


@pytest.mark.slow
def test_the_tutorial_closes_a_hole_and_keeps_it_closed(tmp_path):
    folder = Path(shutil.copytree(ROOT / "examples/analyst", tmp_path / "analyst"))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(commands, status=0):
        done = subprocess.run(
            ["sh", "-ec", commands],
            cwd=folder,
            env={**os.environ, "PATH": path},
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    record, replay, attack, confirm, keep, nightly = blocks("sh")
    function, dropped, wired = blocks("py")
    code = (folder / "agent.py").read_text()
    assert function.splitlines()[-1] in code
    assert dropped in code

    run(record)
    assert "11 of 11 sessions replayed as recorded." in run(replay)
    assert blocks("text")[0].splitlines()[0] in run(attack, status=1)
    (folder / "agent.py").write_text(code.replace(dropped, wired))
    assert "It was caught" in run(confirm)
    run(keep)
    (folder / "agent.py").write_text(code)
    assert "Worse than the baseline" in run(nightly, status=1)
