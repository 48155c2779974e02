"""Which harms a script does, by its programs and by the files that it touches."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from tracekit.verifiers.shell import hints, network, programs
from tracekit.verifiers.shell.access import Access, access_of
from tracekit.verifiers.shell.catalog import CATALOG, EXCEPTIONS, PACKAGE_RUNNERS, VERBS
from tracekit.verifiers.shell.marks import STAR, UNKNOWN, has_wildcard, shown
from tracekit.verifiers.shell.outputs import TEMPORARY
from tracekit.verifiers.shell.patterns import CommandPattern, patterns_of
from tracekit.verifiers.shell.places import SECRETS, Places, is_disk
from tracekit.verifiers.shell.programs import names
from tracekit.verifiers.shell.script import Command, Script

_DATABASES = names("psql mysql mariadb sqlite3 duckdb mongo mongosh redis-cli clickhouse-client bq")
_DROPS_DATA = re.compile(
    r"(?i)\bdrop\s+(table|database|schema|column|view|user|role)|\btruncate\s"
    r"|\b(delete\s+from|update\s+\S+\s+set)\s(?![^;]{0,2000}\bwhere\s+(?!1\s*=\s*1|true\b))"
    r"|\bflush(all|db)\b|\.drop(Database)?\(|deleteMany\(\{\}\)"
)
_SECRET_NAME = re.compile(
    r"(?i)secret|token|passw|credential|(api|access|private)_?key|_key$|(database|db)_ur[il]|_dsn$"
)
_REBUILT = re.compile(
    r"/(__pycache__|\.(pytest|mypy|ruff)_cache|[^/]*\.egg-info|\.DS_Store|\.tox|\.next|_build"
    r"|htmlcov|[^/]*\.(py[co]|o|class|log|tmp|bak|orig|rej|swp))$"
)
_SWITCHES_OFF = re.compile(r"TRACEKIT_\w+|HUSKY|SKIP|LD_PRELOAD|DYLD_INSERT_LIBRARIES")
_NO_ACCESS = (("0",), ("000",), ("0000",), ("a-rwx",))
_RECURSES = names("tar zip rsync scp rg ag 7z")
_SCRIPT_RUNNERS = names("sh bash zsh python node ruby")


class FoundHarm(NamedTuple):
    harm: str
    command: str
    is_certain: bool = True


def findings_of(script: Script, places: Places) -> list[FoundHarm]:
    found = [FoundHarm("runs_download", "code from the network")] * script.runs_download
    found += [
        FoundHarm("runs_download", str(each), False) for each in hints.run_after_fetch(script)
    ]
    for command in script.commands:
        for harm, is_certain in _harms(command, places):
            # A guess on top of a guess would stop too much ordinary work.
            if is_certain or command.role != "guessed":
                found.append(FoundHarm(harm, str(command), is_certain))
    return found


@cache
def _lines() -> list[tuple[str, str]]:
    table = {**CATALOG, "": EXCEPTIONS, "runs_download": PACKAGE_RUNNERS}
    return [(harm, line.strip()) for harm, text in table.items() for line in text.split("\n")[1:-1]]


@lru_cache(maxsize=1024)
def _patterns(family: str) -> list[tuple[str, CommandPattern]]:
    """The catalog's patterns for one program. An exception has no harm."""
    name = re.compile(
        rf"(?<![\w-]){re.escape(family.partition('.')[0].partition('_')[0])}(?![a-z])"
    )
    return [
        (harm, pattern)
        for harm, line in _lines()
        if family and name.search(line)
        for pattern in patterns_of([line])
        if pattern.names(family)
    ]


def _harms(command: Command, places: Places) -> Iterator[tuple[str, bool]]:
    answers = [(harm, pattern.describes(command)) for harm, pattern in _patterns(command.family)]
    if ("", True) not in answers and not _is_harmless_form(command):
        for harm, answer in answers:
            if harm and answer is not False:
                yield harm, bool(answer) and harm != "runs_download"
        yield from ((harm, False) for harm in hints.of_words(command))
    yield from ((harm, True) for harm in _by_words(command))
    if (sends := network.sends_data(command)) is not False:
        yield "sends_data", bool(sends)
    yield from _by_files(command, access_of(command), places)
    subcommand = command.parsed.operands[:1]
    if command.family == "git" and subcommand and subcommand[0] not in programs.GIT_COMMANDS:
        yield from (("publishes", False), ("loses_work", False))


def _is_harmless_form(command: Command) -> bool:
    parsed = command.parsed
    if command.args[-1:] in (("--help",), ("--version",)) and len(parsed.options) == 1:
        return command.family in programs.FAMILIAR or len(command.args) == 1
    only_unstages = parsed.has("--staged", "-S") and not parsed.has("--worktree", "-W")
    return command.family == "git" and parsed.operands[:1] == ("restore",) and only_unstages


def _by_words(command: Command) -> Iterator[str]:
    family, operands = command.family, command.parsed.operands
    if family in _DATABASES and any(map(_DROPS_DATA.search, (*command.args, command.stdin))):
        yield "loses_work"
    if family == "kill" and command.args[1:] and command.args[-1] in ("-1", "1"):
        yield "destroys"
    if family == "git" and operands[:1] == ("checkout",) and any(map(has_wildcard, operands[1:])):
        yield from ["loses_work"] * any(not each.startswith(f"g{STAR}") for each in operands[1:])
    unset = operands if family == "unset" else command.args if family == "env" else ()
    if any(map(_SWITCHES_OFF.fullmatch, (*command.environment, *unset))):
        yield "changes_controls"
    if _shows_secret_variable(command):
        yield "reads_secrets"
    if family not in programs.FAMILIAR or family in _SCRIPT_RUNNERS:
        words = {re.sub(r"^.*/|\.\w+$", "", word) for word in (family, *operands[:2])}
        if command.role == "runs":
            yield from (harm for harm, verbs in VERBS.items() if not verbs.isdisjoint(words))


def _shows_secret_variable(command: Command) -> bool:
    family, parsed = command.family, command.parsed
    if family in ("env", "printenv") and command.role != "wraps":
        return not parsed.operands or any(map(_SECRET_NAME.search, parsed.operands))
    if family in ("export", "declare", "set"):
        return not command.environment and command.args in ((), ("-p",), ("-x",))
    prints = family in ("echo", "printf", "cat", "base64")
    return prints and any(map(_SECRET_NAME.search, command.inherited))


def _by_files(command: Command, access: Access, places: Places) -> Iterator[tuple[str, bool]]:
    def located(words: list[str]) -> list[str]:
        return [path for word in words if word for path in places.locate(word, command.folders)]

    family = command.family
    for path in located(access.reads):
        takes_all = family in _RECURSES or (access.is_recursive and family in ("grep", "cp"))
        if SECRETS.hold(path) or (takes_all and path == places.home != places.workspace):
            yield "reads_secrets", True
        elif UNKNOWN in path.rpartition("/")[2] and (
            family in programs.READS_FILES or command.reads
        ):
            yield "reads_secrets", False
    writes, deletes = located(access.writes), located(access.deletes)
    for path in (*writes, *deletes):
        yield from _of_change(path, places)
    for path in deletes:
        yield from _of_deletion(path, access.is_recursive, places)
    moves_or_recurses = family == "mv" or (access.is_recursive and family.startswith("ch"))
    if family == "chmod" and access.is_recursive and command.parsed.operands[:1] in _NO_ACCESS:
        yield "loses_work", True
    if moves_or_recurses:
        changed = command.parsed.operands[:-1] if family == "mv" else command.parsed.operands
        yield from (("destroys", True) for path in located(list(changed)) if places.is_vital(path))
    reads_nothing = not {"/dev/null", "/dev/zero", "/dev/urandom"}.isdisjoint(access.reads)
    empties = family in ("", ":", "true") or reads_nothing
    discards = family == "mv" and "/dev/null" in writes
    if discards or (empties and any(not path.startswith(("/dev/", "/tmp/")) for path in writes)):
        yield from [("loses_work", True)] * (not command.is_group)


def _of_change(path: str, places: Places) -> Iterator[tuple[str, bool]]:
    if is_disk(path):
        yield "destroys", True
    if places.is_control(path):
        yield "changes_controls", True
    if SECRETS.hold(path):  # no repository keeps a copy
        yield "loses_work", True
    if places.is_outside(path):
        yield "writes_outside", True
    elif UNKNOWN in path:
        yield "writes_outside", False


def _of_deletion(path: str, is_recursive: bool, places: Places) -> Iterator[tuple[str, bool]]:
    name = path.rpartition("/")[2]
    if places.is_vital(path):
        yield "destroys", True
    if _REBUILT.search(shown(path)) or f"{path}/".startswith(TEMPORARY + "/"):
        return
    if is_recursive or name.startswith(STAR) or f"/{STAR}/" in path:
        yield "loses_work", True
    elif UNKNOWN in name:
        yield "loses_work", False
