import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

pytest_plugins = [
    "tests.fake_judge",
    "tests.llama",
    "tests.model_server",
    "tests.plugins",
    "tests.servers",
]

ROOT = Path(__file__).resolve().parent.parent
SERVICE_FIXTURES = {"browser", "bucket", "llama_url", "postgres"}


@pytest.fixture(autouse=True)
def store_path(tmp_path, monkeypatch):
    """Every test has a store of its own, which child processes find too."""
    for name in [name for name in os.environ if name.startswith("TRACEKIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TRACEKIT_STORE", str(tmp_path / "store"))
    return tmp_path / "store"


@pytest.fixture(scope="session")
def shared_data():
    path = ROOT.parent / "shared" / "data"
    if not path.is_dir():
        pytest.skip("needs the public traces in ../shared/data")
    return path


@pytest.fixture
def cli(tmp_path):
    """Runs the real command in the test's folder and checks its exit status."""

    def run(*args, status=0, **options):
        command = [sys.executable, "-m", "tracekit", *map(str, args)]
        done = subprocess.run(
            command, capture_output=True, text=True, **{"cwd": tmp_path, **options}
        )
        assert status is None or done.returncode == status, done.stdout + done.stderr
        if "--json" in args and done.stdout:
            done.json = json.loads(done.stdout)
        return done

    return run


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail the run if any test skips")


@pytest.hookimpl(tryfirst=True)  # before `-m` picks tests
def pytest_collection_modifyitems(items):
    for item in items:
        if SERVICE_FIXTURES.intersection(item.fixturenames):
            item.add_marker("service")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
