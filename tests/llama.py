"""A real llama.cpp server with a small model, which `.ci/setup.d/llama.sh` installs."""

import os
import socket
import subprocess
import time
import urllib.request

import pytest


@pytest.fixture(scope="session")
def llama_url(tmp_path_factory):
    """The base URL of an OpenAI-compatible server with 4,096 tokens of context and tool calls."""
    names = ("LLAMA_SERVER", "LLAMA_MODEL", "LLAMA_TEMPLATE")
    if not all(name in os.environ for name in names):
        pytest.skip("needs llama.cpp and a model: see .ci/setup.d/llama.sh")
    program, model, template = (os.environ[name] for name in names)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program, "-m", model, "--chat-template-file", template, "--offline", "--no-ui"]
    command += ["--host", "127.0.0.1", "--port", str(port), "-c", "4096", "-np", "1", "-t", "1"]
    log = tmp_path_factory.mktemp("llama") / "log"
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            while not _healthy(port):
                assert server.poll() is None, log.read_text()
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def _healthy(port):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        direct.open(f"http://127.0.0.1:{port}/health", timeout=5).close()
    except OSError:
        return False
    return True
