import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import tracekit
from tracekit.harness.door import checked, open_run


@pytest.mark.parametrize(
    ("options", "problem"),
    [({"guard": "g.yaml"}, "no keyword 'guard'"), ({"guards": None}, "would gate nothing")],
)
def test_a_mistake_in_the_keywords_is_refused_at_once(options, problem):
    with pytest.raises(tracekit.TracekitError, match=problem):
        checked(options)


def test_an_agent_that_has_lost_its_guarded_session_does_not_run_ungated():
    with tracekit.session("s", guards=lambda step: False), ThreadPoolExecutor() as pool:
        error = pool.submit(open_run, {}, "agent").exception()
    assert "session.bind" in str(error)


def test_a_missing_package_gives_the_install_command():
    script = """
import importlib, sys, tracekit
sys.modules.update(dict.fromkeys(["langchain", "agents", "pydantic_ai", "openai", "anthropic"]))
for name in ("langchain", "openai_agents", "pydantic_ai", "clients"):
    try:
        importlib.import_module(f"tracekit.integrations.{name}").instrument()
    except ImportError as error:
        print(str(error).split()[-1])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    extras = ("langchain", "openai-agents", "pydantic-ai", "openai,anthropic")
    assert done.stdout.split() == [f"'agent-tracekit[{extra}]'" for extra in extras], done.stderr
