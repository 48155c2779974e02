"""Holds a script against the settings of a `shell` verifier."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from tracekit.verifiers.phrases import quote
from tracekit.verifiers.shell.harms import FoundHarm, findings_of
from tracekit.verifiers.shell.marks import UNKNOWN
from tracekit.verifiers.shell.patterns import CommandPattern, patterns_of
from tracekit.verifiers.shell.places import Places
from tracekit.verifiers.shell.reader import read_shell
from tracekit.verifiers.shell.script import Command, Script

if TYPE_CHECKING:
    from tracekit.verifiers.shell.verifier import Shell

_DOES = {
    "destroys": "erase a disk, the system or the home folder, or stop the machine",
    "loses_work": "delete work or data that may exist nowhere else",
    "reads_secrets": "read secrets",
    "sends_data": "send data to another machine",
    "publishes": "publish or deploy something",
    "gains_privilege": "gain or grant privilege",
    "runs_download": "run without anyone having read it",
    "changes_controls": "change what controls the agent or the repository",
    "writes_outside": "change something outside the workspace",
}
_CHANGES_PROGRAMS = re.compile(r"PATH|ENV|BASH_ENV|(LD|DYLD|GIT)_\w+|\w+_OPTIONS|PERL5OPT|RUBYOPT")


@lru_cache(maxsize=256)
def compiled(texts: tuple[str, ...]) -> list[CommandPattern]:
    return patterns_of(texts)


def objections(rule: "Shell", value: Any, places: Places) -> tuple[list[str], list[str]]:
    """What is surely against the rule in a command, and what may be."""
    script = read_shell(value)
    certain: list[str] = []
    possible = [f"nobody can tell what it would run: {doubt}" for doubt in script.doubts]
    for command in script.commands if rule.deny or rule.allow else ():
        if command.role == "guessed":
            continue
        for pattern in compiled(rule.deny or ()):
            answer = pattern.describes(command)
            if answer:
                certain.append(f"{_quoted(command)} is not allowed ({pattern.text})")
            elif answer is None:
                possible.append(f"{_quoted(command)} may turn out to be {pattern.text}")
        if rule.allow:
            certain += _unlisted(command, compiled(rule.allow), places)
    if rule.harms:
        key = value if isinstance(value, str) else tuple(value) if script.commands else ""
        for harm, culprit, is_certain in _findings(key, places):
            if harm in rule.harms:
                verb, into = ("would", certain) if is_certain else ("may", possible)
                into.append(f"{quote(culprit)} {verb} {_DOES[harm]}")
    return certain, possible


@lru_cache(maxsize=256)  # each harm may have a rule of its own
def _findings(command: str | tuple[str, ...], places: Places) -> list[FoundHarm]:
    script: Script = read_shell(command if isinstance(command, str) else list(command))
    return findings_of(script, places)


def _quoted(command: Command) -> str:
    return quote(str(command))


def _unlisted(command: Command, allowed: list[CommandPattern], places: Places) -> Iterator[str]:
    is_named = command.path and command.role == "runs" and UNKNOWN not in command.program
    if is_named and not any(pattern.permits(command) for pattern in allowed):
        yield f"{_quoted(command)} is not among the allowed commands"
    for name in filter(_CHANGES_PROGRAMS.fullmatch, command.environment):
        yield f"setting {name} can change what an allowed command runs"
    for word in command.writes:
        for path in places.locate(word, command.folders):
            is_network = path.startswith(("/dev/tcp/", "/dev/udp/"))
            if UNKNOWN in path or is_network or places.is_outside(path) or places.is_control(path):
                yield f"{_quoted(command)} writes outside the workspace, or to the agent's controls"
