"""Starts a sandbox, collects a bounded amount of its output, and ends it."""

import functools
import os
import selectors
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

from tracekit.errors import TracekitError
from tracekit.gate.settings import Sandbox
from tracekit.harness.sandbox import view
from tracekit.text import one_line

MAX_OUTPUT_BYTES = 2**20
"""What is kept of standard output, and again of standard error."""

_REMEDY = (
    "A sandboxed tool needs Linux with bubblewrap 0.8 or later, util-linux, and user namespaces"
    " allowed for bwrap. On Debian or Ubuntu: apt-get install bubblewrap"
)
_DYING_S = 5


class Ran(NamedTuple):
    """What came of a sandboxed call. All of it is untrusted."""

    value: Any = None
    error: BaseException | None = None
    stdout: str = ""
    stderr: str = ""


class Pipe:
    """A pipe out of the sandbox. What goes past its limit is read, counted and dropped."""

    def __init__(self, limit: int = MAX_OUTPUT_BYTES) -> None:
        read_fd, write_fd = os.pipe()
        self.reader = os.fdopen(read_fd, "rb", buffering=0)
        self.writer = os.fdopen(write_fd, "wb", buffering=0)
        self.limit = limit
        self.data = bytearray()
        self.dropped = 0

    def __enter__(self) -> "Pipe":
        return self

    def __exit__(self, *_: object) -> None:
        self.reader.close()
        self.writer.close()

    def read(self) -> bool:
        """Take in what is waiting, and say whether more can come."""
        chunk = self.reader.read(2**16)
        kept = chunk[: self.limit - len(self.data)]
        self.data += kept
        self.dropped += len(chunk) - len(kept)
        return bool(chunk)

    @property
    def text(self) -> str:
        mark = f"\n[{self.dropped:,} more bytes were cut]" if self.dropped else ""
        return self.data.decode(errors="replace") + mark


def require_sandbox() -> None:
    """Raise a TracekitError with the remedy, unless a sandbox can start on this machine."""
    _try_out(_program("bwrap"))


def run_command(argv: Sequence[str], profile: Sandbox, *, folder: Path) -> Ran:
    """Run a command within the profile, whose paths are relative to `folder`.

    The value is its exit status. Running out of time or of CPU time is a TimeoutError, and a
    sandbox or a command that could not start is a TracekitError. Neither is raised.
    """
    return run(argv, profile, folder)


def run(
    argv: Sequence[str],
    profile: Sandbox,
    folder: Path,
    *,
    code: Iterable[Path] = (),
    stdin: bytes = b"",
    pipes: Sequence[Pipe] = (),
) -> Ran:
    """As `run_command`, with more to read, an input, and more pipes to write to."""
    try:
        require_sandbox()
        return _run(argv, profile, view.options(profile, folder, code), stdin, pipes)
    except TracekitError as error:
        return Ran(error=error)


def _program(name: str) -> str:
    if (path := shutil.which(name)) is None:
        raise TracekitError(f"There is no {name} on the PATH. {_REMEDY}")
    return path


@functools.cache
def _try_out(bwrap: str) -> None:
    profile = Sandbox(timeout_s=60)
    if error := _run(["true"], profile, view.options(profile, Path()), b"", ()).error:
        raise TracekitError(f"{bwrap} cannot run here. {error} {_REMEDY}")


def _run(
    argv: Sequence[str], profile: Sandbox, options: list[str], stdin: bytes, extra: Sequence[Pipe]
) -> Ran:
    # The options go through a file, since they hold the values of environment variables.
    with (
        _file(b"".join(os.fsencode(word) + b"\0" for word in options)) as options_file,
        _file(stdin) as stdin_file,
        Pipe() as stdout,
        Pipe() as stderr,
        Pipe() as status,
    ):
        options_fd, status_fd = options_file.fileno(), status.writer.fileno()
        bwrap = [_program("bwrap"), "--args", str(options_fd), "--json-status-fd", str(status_fd)]
        process = subprocess.Popen(
            [*_rlimits(profile), *bwrap, "--", *argv],
            stdin=stdin_file,
            stdout=stdout.writer,
            stderr=stderr.writer,
            pass_fds=[options_fd, status_fd, *(pipe.writer.fileno() for pipe in extra)],
            env={},  # bubblewrap's own environment can be read from inside, in /proc/1
            start_new_session=True,  # no terminal to type into, and one group to kill
        )
        in_time = _finish(process, [stdout, stderr, status, *extra], profile.timeout_s)

    error: Exception | None = None
    if not in_time:
        error = TimeoutError(f"The sandbox was ended after {profile.timeout_s:g} s.")
    elif profile.cpu_s and process.returncode == 128 + signal.SIGXCPU:
        error = TimeoutError(f"The sandbox was ended after {profile.cpu_s} s of CPU time.")
    elif process.returncode >= 0 and b'"exit-code"' not in status.data:
        error = TracekitError(f"The sandbox did not start: {one_line(stderr.text, 300)}.")
    return Ran(None if error else process.returncode, error, stdout.text, stderr.text)


def _file(data: bytes) -> IO[bytes]:
    file = tempfile.TemporaryFile()  # noqa: SIM115
    file.write(data)
    file.seek(0)
    return file


def _rlimits(profile: Sandbox) -> list[str]:
    words = [_program("prlimit"), "--core=0"]
    if profile.memory_mb:
        words.append(f"--as={profile.memory_mb * 2**20}")
    if profile.cpu_s:
        words.append(f"--cpu={profile.cpu_s}:{profile.cpu_s + 1}")
    return [*words, "--"]


def _finish(process: "subprocess.Popen[bytes]", pipes: list[Pipe], timeout_s: float | None) -> bool:
    """Leave nothing of the sandbox running, and say whether it ended by itself."""
    ended = False
    try:
        for pipe in pipes:
            pipe.writer.close()
        ended = _drain(pipes, timeout_s)  # bubblewrap holds the status pipe until it exits
    finally:
        if not ended:
            # The group has the sandbox's process 1, whose death takes all the others with it.
            os.killpg(process.pid, signal.SIGKILL)
            _drain(pipes, _DYING_S)
        process.wait()
    return ended


def _drain(pipes: list[Pipe], timeout_s: float | None) -> bool:
    deadline = None if timeout_s is None else time.monotonic() + timeout_s
    with selectors.DefaultSelector() as selector:
        for pipe in pipes:
            selector.register(pipe.reader, selectors.EVENT_READ, pipe)
        while selector.get_map():
            left_s = None if deadline is None else deadline - time.monotonic()
            if left_s is not None and left_s <= 0:
                return False
            for key, _ in selector.select(left_s):
                if not key.data.read():
                    selector.unregister(key.fileobj)
    return True
