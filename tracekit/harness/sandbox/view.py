"""What a sandbox sees of the machine, as bubblewrap's options."""

import os
from collections.abc import Iterable
from pathlib import Path

from tracekit.errors import TracekitError
from tracekit.gate.settings import Sandbox

SCRATCH = "/dev/shm"
"""The one undeclared place that takes writes. It is not /tmp, so that a write there which would
vanish with the sandbox fails instead."""

SCRATCH_MB = 256

ISOLATION = (
    *("--unshare-all", "--unshare-user", "--disable-userns"),
    *("--cap-drop", "ALL"),  # root would keep its capabilities otherwise
    "--die-with-parent",
)
_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"),
    *("/etc/alternatives", "/etc/ld.so.cache", "/etc/localtime"),
)
_NETWORK = (
    *("/etc/hosts", "/etc/nsswitch.conf", "/etc/resolv.conf"),
    *("/etc/ssl/certs", "/etc/pki/ca-trust", "/etc/pki/tls/certs"),
)
_ENVIRONMENT = {
    "PATH": "/usr/local/bin:/usr/bin:/bin",
    "LANG": "C.UTF-8",
    "HOME": SCRATCH,
    "TMPDIR": SCRATCH,
}


def options(profile: Sandbox, folder: Path, code: Iterable[Path] = ()) -> list[str]:
    """The options that show the profile's paths, the system's programs and `code`, and no more."""
    here = Path.cwd()
    scratch_bytes = (profile.memory_mb or SCRATCH_MB) * 2**20
    mounts = [
        (Path("/proc"), ["--proc"]),
        (Path("/dev"), ["--dev"]),
        (Path(SCRATCH), ["--size", str(scratch_bytes), "--tmpfs"]),
    ]
    binds = _binds(profile, folder, code)
    mounts += [(path, [option, str(path)]) for path, option in binds.items()]
    # A deeper mount goes on top, so a read path inside a write path stays read-only.
    mounts.sort(key=lambda mount: len(mount[0].parts))

    words = [*ISOLATION, *(["--share-net"] if profile.network else []), "--dir", str(here)]
    for path, option in mounts:
        words += [*option, str(path)]
    for path in (Path("/dev"), Path("/proc"), Path("/")):
        if path not in binds:
            words += ["--remount-ro", str(path)]
    for name, value in _environment(profile).items():
        words += ["--setenv", name, value]
    return [*words, "--chdir", str(here)]


def _binds(profile: Sandbox, folder: Path, code: Iterable[Path]) -> dict[Path, str]:
    binds = {_declared(path, folder): "--ro-bind" for path in profile.read}
    binds |= {_declared(path, folder): "--bind" for path in profile.write}
    needed = {*map(Path, _SYSTEM), *map(Path, _NETWORK if profile.network else ()), *code}
    for path in sorted(needed):
        if not any(shown in binds for shown in (path, *path.parents)):
            binds[path] = "--ro-bind-try"
    return binds


def _declared(text: str, folder: Path) -> Path:
    path = Path(os.path.normpath(folder.absolute() / Path(text).expanduser()))
    if not path.exists():
        raise TracekitError(f"The sandbox names {path}, which does not exist. Create it first.")
    return path


def _environment(profile: Sandbox) -> dict[str, str]:
    if isinstance(profile.env, dict):
        return _ENVIRONMENT | profile.env
    return _ENVIRONMENT | {name: os.environ[name] for name in profile.env if name in os.environ}
