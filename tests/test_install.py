"""The package as users get it: from a wheel, used outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SOURCE = ("tracekit", "verifiers", "adversarial", "dashboards")


@pytest.mark.parametrize("symlinks", [True, False], ids=["symlinks", "no symlinks"])
@pytest.mark.slow
def test_a_wheel_holds_every_source_file_and_runs_alone(tmp_path, symlinks):
    pytest.importorskip("build")
    checkout, ignored = tmp_path / "checkout", shutil.ignore_patterns("__pycache__")
    for folder in SOURCE:
        shutil.copytree(ROOT / folder, checkout / folder, symlinks=True, ignore=ignored)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, checkout)
    files = (path for folder in SOURCE for path in (checkout / folder).rglob("*") if path.is_file())
    names = (path.relative_to(checkout).as_posix() for path in files)
    expected = {"tracekit/" + name.removeprefix("tracekit/") for name in names}
    for folder in () if symlinks else SOURCE[1:]:
        (checkout / "tracekit" / folder).unlink()
        (checkout / "tracekit" / folder).write_text(f"../{folder}")  # as git leaves a link there
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, checkout]
    subprocess.run(build, check=True, capture_output=True)
    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected
        archive.extractall(tmp_path / "site")

    # The dependencies are borrowed from this environment, but not its editable install.
    venv.create(tmp_path / "env")
    paths = os.pathsep.join([str(tmp_path / "site"), sysconfig.get_path("purelib")])
    command = [tmp_path / "env/bin/python", "-m", "tracekit", "demo" if symlinks else "--help"]
    options = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": paths}, "text": True}
    assert "attack" in subprocess.check_output(command, **options)
