"""Programs that run the command which follows their own options, as `env` and `sudo` do."""

import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from tracekit.verifiers.shell.arguments import split
from tracekit.verifiers.shell.launch import Launch, shell_code
from tracekit.verifiers.shell.marks import UNKNOWN, UNKNOWN_WORDS, is_certain, unknown_from
from tracekit.verifiers.shell.programs import names
from tracekit.verifiers.shell.script import Command


class Wrapper(NamedTuple):
    valued: str = ""
    """Its options that take a value."""
    skips: int = 0
    """The operands that come before the command, such as a duration or a host."""
    code: str = ""
    """Its options whose value is shell code."""
    folder: str = ""
    """Its options that change the folder."""
    joins: bool = False
    """Whether it hands the command's words to a shell, as one text."""


_CONTAINER = (
    "-e -v -w -u -p -m -f -l -h --env --env-file --volume --workdir --user --name --network "
    "--mount --platform --publish --entrypoint --memory --cpus --label --file"
)
_TABLE = {
    "env": Wrapper("-u -a -P --unset --argv0", code="-S --split-string", folder="-C --chdir"),
    "command, builtin, nohup, setsid, busybox, toybox, unbuffer, chronic, noglob": Wrapper(),
    "exec": Wrapper("-a"),
    "time": Wrapper("-f -o --format --output"),
    "nice, ionice": Wrapper("-n -c --adjustment --class --classdata"),
    "timeout": Wrapper("-s -k --signal --kill-after", skips=1),
    "stdbuf": Wrapper("-i -o -e --input --output --error"),
    "caffeinate": Wrapper("-t -w"),
    "sudo, doas, pkexec, run0": Wrapper(
        "-u -g -h -p -C -r -t -T -U -R --user --group --host --prompt", folder="-D --chdir"
    ),
    "chroot, taskset, chrt, gosu, su-exec, faketime, setarch, direnv exec": Wrapper(skips=1),
    "flock": Wrapper("-w -E --timeout", skips=1, code="-c --command"),
    "strace, ltrace": Wrapper("-o -e -p -s -u -E -P"),
    "valgrind, fakeroot, eatmydata, torsocks, proxychains, proxychains4, nocache, firejail, "
    "unshare, prlimit, setpriv, numactl, arch, xcrun, corepack, winpty, wsl, entr, "
    "systemd-run, dbus-run-session, ssh-agent, cross-env, rlwrap, daemonize": Wrapper(),
    "nsenter": Wrapper("-t --target"),
    "xvfb-run": Wrapper("-n -s -f -e --server-args"),
    "sshpass": Wrapper("-p -f -d"),
    "dotenv": Wrapper("-e -f -v"),
    "screen": Wrapper("-S -c -p"),
    "watch": Wrapper("-n --interval", joins=True),
    "ssh": Wrapper("-b -c -D -E -e -F -i -J -L -l -m -O -o -p -R -S -W", skips=1, joins=True),
    "npx, bunx, pnpx, npm exec, npm x, pnpm exec, pnpm dlx, yarn exec, yarn dlx, bun x": Wrapper(
        "-p --package", code="-c --call"
    ),
    "uv run, uvx, uv tool run, pipx run": Wrapper(
        "-p -w --python --with --from --spec --project --package --extra --group --env-file "
        "--with-requirements --index",
        folder="--directory",
    ),
    "poetry run, pipenv run, pdm run, hatch run, rye run, pixi run, bundle exec, pyenv exec, "
    "rbenv exec, asdf exec, mise exec, op run, doppler run, git bisect run, perf stat": Wrapper(),
    "conda run, mamba run, micromamba run": Wrapper("-n -p --name --prefix", folder="--cwd"),
    "docker run, docker exec, docker compose run, docker compose exec, docker-compose run, "
    "docker-compose exec, docker container run, docker container exec": Wrapper(_CONTAINER, 1),
    "kubectl exec, aws-vault exec": Wrapper("-c -n --container --namespace", skips=1),
    "git submodule foreach": Wrapper(joins=True),
    "tmux new, tmux new-session, tmux new-window, tmux split-window, tmux run-shell": Wrapper(
        "-s -n -t -c -x -y -e", joins=True
    ),
    "tmux send-keys, tmux send": Wrapper("-t", joins=True),
}
_WRAPPERS: dict[str, dict[tuple[str, ...], Wrapper]] = {}
for _key, _wrapper in _TABLE.items():
    for _program, *_subcommand in map(str.split, _key.split(", ")):
        _WRAPPERS.setdefault(_program, {})[tuple(_subcommand)] = _wrapper

WRAPPERS = frozenset(_WRAPPERS)
PLAIN_WRAPPERS = names("env command builtin exec time nice ionice timeout stdbuf nohup xargs")
"""They add nothing to the command that they run, so an allowlist need not name them."""

_SETTING = re.compile(r"([^=/\s]+)=(.*)", re.DOTALL)
_XARGS_VALUED = names(
    "-a -d -E -I -J -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars"
)


def wrapped(command: Command) -> Iterator[Launch]:
    """What a command runs, if its program is one of the `WRAPPERS`."""
    if command.family == "command" and split(command.args, (), until_operand=True).has("-v", "-V"):
        return
    for subcommand, wrapper in _WRAPPERS[command.family].items():
        rest = _after(subcommand, command)
        if rest is not None:
            yield from _unwrap(wrapper, rest, command.family)
            return


def _after(subcommand: tuple[str, ...], command: Command) -> tuple[str, ...] | None:
    """The arguments that follow a subcommand, or None if the command is another."""
    operands, maybe_values = command.parsed.operands, command.parsed.possible_values
    starts = (at for at in range(len(operands) + 1) if maybe_values >= set(range(at)))
    if not any(operands[at : at + len(subcommand)] == subcommand for at in starts):
        return None
    args = command.args
    for word in subcommand:
        args = args[args.index(word) + 1 :] if word in args else ()
    return args


def _unwrap(wrapper: Wrapper, args: tuple[str, ...], program: str) -> Iterator[Launch]:
    valued = f"{wrapper.valued} {wrapper.code} {wrapper.folder}".split()
    own = split(args, valued, until_operand=True)
    codes, rest = own.values(*wrapper.code.split()), own.operands
    if wrapper.skips:  # more options may follow the operand
        more = split(rest[wrapper.skips :], valued, until_operand=True)
        codes, rest = [*codes, *more.values(*wrapper.code.split())], more.operands
    if any(UNKNOWN_WORDS in word for word in args[: len(args) - len(rest)]):
        yield Launch((UNKNOWN_WORDS,))
    environment = {}
    while rest and (rest[0] == "-" or (setting := _SETTING.fullmatch(rest[0]))):
        environment.update({} if rest[0] == "-" or not setting else {setting[1]: setting[2]})
        rest = rest[1:]
    folder = next(iter(own.values(*wrapper.folder.split())), None)
    if program == "tmux":
        rest = tuple("\n" if key in ("Enter", "C-m") else key for key in rest)
    if codes or (rest and wrapper.joins):
        start = "env " * (program == "env")  # the value of -S may begin with more options
        launch = shell_code(start + " ".join([*codes, *rest]))
        yield launch._replace(folder=folder, environment=environment)
    elif rest:
        same_shell = program in ("command", "builtin", "time")
        yield Launch(rest, folder=folder, environment=environment, same_shell=same_shell)
    elif program in ("sudo", "doas", "ssh", "chroot") and UNKNOWN not in "".join(args):
        yield Launch(("sh",), guessed=True)


def xargs(command: Command) -> Iterator[Launch]:
    args = ["-I{}" if word in ("-i", "--replace") else word for word in command.args]
    own = split(args, _XARGS_VALUED, until_operand=True)
    argv = command.args[len(args) - len(own.operands) :] or ("echo",)
    placeholder = next(iter(own.values("-I", "-J", "--replace")), None)
    text = command.stdin
    if own.has("-a", "-d", "-0", "-E", "-L", "-i", "--arg-file", "--delimiter", "--null"):
        is_one_pattern = len(text.split()) == 1 and not is_certain(text)  # as `find` prints
        text = text if is_one_pattern and not own.has("-a", "--arg-file") else unknown_from(text)
    try:
        lines = [shlex.split(line) for line in text.splitlines()]
    except ValueError:
        lines = [[UNKNOWN]]
    if placeholder:
        for line in filter(None, lines):
            yield Launch(tuple(word.replace(placeholder, " ".join(line)) for word in argv))
        return
    items = [item.replace(UNKNOWN, UNKNOWN_WORDS) for line in lines for item in line]
    size = next(iter(own.values("-n", "--max-args")), "")
    batch = int(size[:9]) if size.isdecimal() and int(size[:9]) else len(items) or 1
    for start in range(0, len(items) or 1, batch):
        yield Launch((*argv, *items[start : start + batch]))


def parallel(command: Command) -> Iterator[Launch]:
    words = split(command.args, names("-j -n -N -P -S --jobs"), until_operand=True).operands
    at = words.index(":::") if ":::" in words else len(words)
    template = " ".join(words[:at])
    for item in words[at + 1 :] or command.stdin.splitlines():
        filled = template.replace("{}", item) if "{}" in template else f"{template} {item}"
        yield shell_code(filled)
