"""Whether a script only reads. What is not known to, is taken not to."""

import re

from tracekit.verifiers.shell.access import access_of
from tracekit.verifiers.shell.marks import UNKNOWN
from tracekit.verifiers.shell.programs import by_name, is_installed, names
from tracekit.verifiers.shell.script import Command, Script

_READERS = names(
    ": [ [[ test true false echo printf cd pwd ls tree stat du df file find which type whereis "
    "basename dirname realpath readlink sleep seq expr ps pgrep uname whoami id printenv env tr wc "
    "cat tac nl head tail od hexdump strings base64 sort uniq cut paste rev fold fmt column comm "
    "diff cmp join zcat grep rg ag jq sed awk md5sum sha1sum sha256sum nproc free uptime date "
    "hostname read command"
)
_SUBCOMMANDS = by_name(
    {
        "git": "status log diff show blame grep ls-files ls-tree rev-parse rev-list cat-file "
        "describe shortlog merge-base show-ref for-each-ref check-ignore",
        "pip": "list show freeze",
        "npm": "ls list",
        "docker": "ps images logs inspect",
        "kubectl": "get describe logs",
    }
)
_LISTS_WITHOUT_OPERAND = names("branch tag remote")
_LISTING_OPTIONS = names("-a -r -v -l --list --all --show-current --verbose")
_FIND_WRITES = re.compile(r"-(delete|fls|fprint.*)")
_SED_PRINTS = re.compile(
    r"(?:[\s;{}!,\d$+~]|/(?:[^/\\]|\\.)*+/I?|[pqdn=]|s([/|#])(?:(?:(?!\1)[^\\]|\\.)*+\1){2}[gIip\d]*)*+"
)
_SAFE_VARIABLE = re.compile(r"[a-z_]\w*|LANG|LC_\w+|TZ|NO_COLOR|COLUMNS|TERM")
_NOWHERE = ("/dev/null", "/dev/stdout", "/dev/stderr")


def only_reads(script: Script) -> bool:
    return bool(script.commands) and not script.doubts and all(map(_reads, script.commands))


def _reads(command: Command) -> bool:
    access = access_of(command)
    if access.deletes or any(path not in _NOWHERE for path in access.writes):
        return False
    if not all(map(_SAFE_VARIABLE.fullmatch, command.environment)):
        return False
    if any(path.startswith(("/dev/tcp/", "/dev/udp/")) for path in command.reads):
        return False
    if command.role == "wraps" or not command.path:
        return True
    return is_installed(command.path) and _program_reads(command)


def _program_reads(command: Command) -> bool:
    family, parsed = command.family, command.parsed
    operands = parsed.operands
    has_writing_options = family in ("git", "find", "sed", "awk", "sort", "tree", "rg")
    if has_writing_options and any(word.startswith(UNKNOWN) for word in command.args):
        return False
    if family in _SUBCOMMANDS:
        only_lists = len(operands) == 1 and parsed.options.keys() <= _LISTING_OPTIONS
        if family == "git" and only_lists and operands[0] in _LISTS_WITHOUT_OPERAND:
            return True
        return not _SUBCOMMANDS[family].isdisjoint(operands[:1]) and not parsed.has("-c", "-O")
    if family == "sed":
        scripts = parsed.values("-e", "--expression") or operands[:1]
        return not parsed.has("-f", "--file") and all(map(_SED_PRINTS.fullmatch, scripts))
    if family == "awk":
        return not parsed.has("-f") and not any(re.search(r"print.*>", w) for w in command.args)
    if family == "find":
        return not any(map(_FIND_WRITES.fullmatch, command.args))
    if family in ("date", "hostname"):
        return all(word.startswith(("+", "-u", "-I")) for word in command.args)
    return family in _READERS and not (family == "uniq" and len(operands) > 1)
