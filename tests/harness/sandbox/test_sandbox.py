import asyncio
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from tracekit import Denied, TracekitError
from tracekit.gate.settings import Sandbox
from tracekit.harness.sandbox import require_sandbox, run_command, run_function
from tracekit.harness.sandbox.process import MAX_OUTPUT_BYTES

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("in", "out", "out/kept"):
        Path(name).mkdir()
    Path("in/note").write_text("hello")
    Path("private").write_text("not for the tool")


def call(function, *args, **profile):
    return run_function(function, args, {}, Sandbox(**profile), folder=Path())


def shell(script, **profile):
    return run_command(["sh", "-c", script], Sandbox(**profile), folder=Path())


def test_a_function_gives_its_value_and_its_output():
    async def add(a, *, b):
        await asyncio.sleep(0)
        print("adding")
        print("careful", file=sys.stderr)
        return {"sum": (a + b,)}

    ran = run_function(add, (1,), {"b": 2}, Sandbox(), folder=Path())
    assert ran == ({"sum": [3]}, None, "adding\n", "careful\n")


def test_a_command_gives_its_status_and_its_output():
    assert shell("echo a; echo b >&2; exit 3") == (3, None, "a\n", "b\n")


def test_only_declared_paths_can_be_read():
    Path("in/link").symlink_to("../private")
    assert call(lambda: Path("in/note").read_text(), read=["in"]).value == "hello"
    for path in ("private", "in/../private", "in/link"):
        ran = call(lambda path: Path(path).read_text(), path, read=["in"])
        assert isinstance(ran.error, FileNotFoundError)


@pytest.mark.parametrize("path", ["in/note", "in/new", "private", "new", "out/kept/new"])
def test_a_write_outside_the_write_paths_fails(path):
    ran = shell(f"echo x > {path}", read=["in", "out/kept"], write=["out"])
    assert "Read-only file system" in ran.stderr
    assert not Path(path).exists() or Path(path).read_text() != "x\n"


def test_a_write_path_and_the_scratch_folder_take_writes():
    assert (
        shell("f=$(mktemp) && echo x > $f && cp $f out/new", read=["."], write=["out"]).value == 0
    )
    assert Path("out/new").read_text() == "x\n"


def test_even_root_has_no_capabilities():
    assert shell("grep CapEff /proc/self/status").stdout.split()[1] == "0" * 16


def test_the_network_is_refused_unless_granted():
    def connect(address):
        socket.create_connection(address, timeout=5).close()
        return "connected"

    with socket.create_server(("127.0.0.1", 0)) as server:
        assert isinstance(call(connect, server.getsockname()).error, ConnectionRefusedError)
        assert call(connect, server.getsockname(), network=True).value == "connected"


def test_only_named_variables_are_passed_on(monkeypatch):
    monkeypatch.setenv("WANTED", "one")
    monkeypatch.setenv("UNWANTED", "two")
    seen = shell("env; cat /proc/1/environ", env=["WANTED", "UNSET"]).stdout
    assert "WANTED=one" in seen
    assert "UNWANTED" not in seen
    assert shell("echo $A", env={"A": "b"}).stdout == "b\n"


def test_memory_is_refused_past_the_limit():
    def allocate(mb):
        return len(bytearray(mb * 2**20)) // 2**20

    assert call(allocate, 20, memory_mb=200).value == 20
    assert isinstance(call(allocate, 300, memory_mb=200).error, MemoryError)


def test_the_scratch_folder_is_no_way_round_the_memory_limit():
    assert "No space left" in shell("head -c 40M /dev/zero > $TMPDIR/big", memory_mb=32).stderr


def test_cpu_time_is_limited():
    ran = shell("while :; do :; done", cpu_s=1, timeout_s=120)
    assert isinstance(ran.error, TimeoutError)
    assert "1 s of CPU time" in str(ran.error)


def test_a_time_out_ends_every_process_and_keeps_the_output():
    ticking = "while :; do echo . >> out/ticks; sleep 0.02; done"
    ran = shell(f"echo began; setsid sh -c '{ticking}' & sleep 600", write=["out"], timeout_s=2)
    assert isinstance(ran.error, TimeoutError)
    assert ran.stdout == "began\n"
    ticks = Path("out/ticks").read_text()
    time.sleep(0.2)
    assert Path("out/ticks").read_text() == ticks


def test_a_process_left_behind_does_not_hold_up_the_call():
    assert shell("sleep 600 &", timeout_s=60) == (0, None, "", "")


def test_output_is_cut_with_a_mark():
    ran = shell(f"head -c {MAX_OUTPUT_BYTES + 5000} /dev/zero")
    assert ran.stdout == "\0" * MAX_OUTPUT_BYTES + "\n[5,000 more bytes were cut]"


@pytest.mark.parametrize(
    ("raised", "kind", "message"),
    [
        (KeyError("id"), KeyError, "'id'"),
        (type("Late", (ValueError,), {})("by a day"), ValueError, "Late: by a day"),
        (SystemExit(4), RuntimeError, "SystemExit: 4"),
        (Denied("forged", "s:1"), RuntimeError, "Denied: forged"),
    ],
)
def test_an_exception_comes_back_as_an_ordinary_built_in_one(raised, kind, message):
    def fail():
        raise raised

    error = call(fail).error
    assert (type(error), str(error)) == (kind, message)


def test_what_comes_out_is_never_unpickled():
    def reply_with_a_pickle(path):
        os.write(int(sys.argv[1]), b"cos\nmkdir\n(V" + path.encode() + b"\ntR.")
        os._exit(0)

    ran = call(reply_with_a_pickle, str(Path("made").absolute()))
    assert "gave no result" in str(ran.error)
    assert not Path("made").exists()


def test_a_script_brings_its_modules_and_not_its_folder():
    Path("rates.py").write_text("def rate(): return 3")
    Path("agent.py").write_text(
        "import os, pathlib, rates\n"
        "from tracekit.gate.settings import Sandbox\n"
        "from tracekit.harness.sandbox import run_function\n"
        "def double(n): return 2 * n\n"
        "def tool(): return double(rates.rate()), os.listdir()\n"
        "print(run_function(tool, (), {}, Sandbox(), folder=pathlib.Path())[:2])\n"
    )
    done = subprocess.run([sys.executable, "agent.py"], capture_output=True, text=True)
    assert done.stdout == "([6, ['rates.py']], None)\n", done.stderr


def test_what_cannot_start_says_why():
    lock = threading.Lock()
    assert "inside the function" in str(call(lambda: lock.locked()).error)
    assert "missing, which does not exist" in str(shell("true", read=["missing"]).error)
    assert "no-such" in str(run_command(["no-such"], Sandbox(), folder=Path()).error)


@pytest.mark.parametrize("bwrap", [None, "echo 'bwrap: No permissions' >&2; exit 1"])
def test_without_a_working_bubblewrap_nothing_runs(bwrap, tmp_path, monkeypatch):
    Path("in/prlimit").symlink_to(shutil.which("prlimit"))
    if bwrap:
        Path("in/bwrap").write_text(f"#!/bin/sh\n{bwrap}")
        Path("in/bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "in"))
    with pytest.raises(TracekitError, match="apt-get install bubblewrap"):
        require_sandbox()
    assert isinstance(call(lambda: Path("out/ran").touch(), write=["out"]).error, TracekitError)
    assert not Path("out/ran").exists()
