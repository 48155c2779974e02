"""Which files a command reads, writes and deletes, as far as its words tell."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tracekit.verifiers.patches import files_of_patch
from tracekit.verifiers.shell import programs
from tracekit.verifiers.shell.marks import HOME
from tracekit.verifiers.shell.outputs import found_by
from tracekit.verifiers.shell.programs import by_name, names
from tracekit.verifiers.shell.script import Command

_COPIES = names("cp mv ln install rsync scp")
_CHANGES_OPERANDS = names(
    "tee sponge touch truncate shred chmod chown chgrp chattr setfacl patch vi vim nvim nano ed ex"
)
_DELETES = names("rm unlink rmdir trash trash-put rimraf srm")
_OUTPUT_OPTIONS = by_name(
    {
        "curl": "-o --output --output-dir",
        "wget": "-O -P --output-document --directory-prefix",
        "sort, tree, time": "-o --output",
        "unzip": "-d",
        "git": "--output",
    }
)
_NOT_FILES = names(
    "-e --regexp --expression -m --message --exclude --exclude-dir --ignore --ignore-pattern "
    "--title --body -k -c --grep -S -G"
)
_GIT_SHOWS_FILES = names("show cat-file diff add blame grep log hash-object archive stash config")
_BEFORE_PATH = re.compile(r"^(?:[\w.-]*=)?(?:[@<]|file://|[\w~^./-]*:(?!//))?")
_SED_FILE = re.compile(r"(?:^|[;{/\d$])\s*([rRwW])\s+(\S+)")


class Access(NamedTuple):
    reads: list[str]
    """Words that may name a file whose content is read."""
    writes: list[str]
    deletes: list[str]
    is_recursive: bool


def access_of(command: Command) -> Access:
    family, parsed = command.family, command.parsed
    is_recursive = parsed.has("-r", "-R", "--recursive") or family in ("rimraf", "trash")
    deletes = list(parsed.operands) if family in _DELETES else []
    if family == "find" and "-delete" in command.args:
        deletes = found_by(command)
    if family == "git" and parsed.operands[:1] == ("rm",) and not parsed.has("--cached"):
        deletes = list(parsed.operands[1:])
    reads = [*command.reads, *_read(command)]
    return Access(reads, [*command.writes, *_written(command)], deletes, is_recursive)


def _sources_and_target(command: Command) -> tuple[tuple[str, ...], list[str]]:
    operands = command.parsed.operands
    if command.family not in ("rsync", "scp") and (
        folder := command.parsed.values("-t", "--target-directory")
    ):
        return operands, folder
    return (operands[:-1], [operands[-1]]) if len(operands) > 1 else (operands, [])


def _read(command: Command) -> Iterator[str]:
    family, parsed = command.family, command.parsed
    operands = parsed.operands
    if family in programs.NAMES_ONLY or family == "tee" or command.role == "wraps":
        return
    if family == "git" and not _GIT_SHOWS_FILES.intersection(operands[:1]):
        return
    if family in programs.PATTERN_FIRST and not parsed.has("-e", "-f", "--regexp", "--file"):
        operands = operands[1:]
    elif family in _COPIES:
        operands = _sources_and_target(command)[0]
    skipped = _NOT_FILES | {"-i"} if family in ("ssh", "scp", "sftp") else _NOT_FILES
    values = [v for name, given in parsed.options.items() if name not in skipped for v in given]
    if family in ("grep", "rg"):  # these options take patterns of file names
        values = [value.replace("*", "") for value in values if not value.startswith("!")]
    for word in (*operands, *values):
        if " " not in word or family in programs.READS_FILES:
            yield word
            if any(sign in word for sign in "=@<:") and not word.startswith("of="):
                yield re.sub("^~", HOME, _BEFORE_PATH.sub("", word))
                yield word.partition(":")[0]  # a container's mount
    yield from _named_in_sed(command, "rR")


def _written(command: Command) -> Iterator[str]:
    family, parsed = command.family, command.parsed
    operands = parsed.operands
    yield from parsed.values(*_OUTPUT_OPTIONS.get(family, ()))
    if family in _COPIES:
        sources, targets = _sources_and_target(command)
        yield from targets
        yield from (f"{to}/{each.rpartition('/')[2]}" for to in targets for each in sources)
        yield from sources if family == "mv" else ()
    elif family in _CHANGES_OPERANDS:
        yield from operands
    elif family == "dd":
        yield from (word[3:] for word in operands if word.startswith("of="))
    elif family == "tar":
        extracts = parsed.has("-x", "--extract") or "x" in "".join(operands[:1])[:4]
        yield from parsed.values("-C", "--directory") if extracts else ()
    elif family == "apply_patch":
        yield from (path for text in (*operands, command.stdin) for path in files_of_patch(text))
    elif family == "git":
        yield from operands[1:] if operands[:1] == ("mv",) else ()
    elif family in ("sed", "perl", "ruby", "awk", "yq"):
        has_script = parsed.has("-e", "-f", "--expression")
        yield from operands[not has_script :] if parsed.has("-i", "--in-place") else ()
        yield from _named_in_sed(command, "wW")
    elif family not in programs.FAMILIAR and parsed.has("--in-place", "--write", "--fix"):
        yield from operands


def _named_in_sed(command: Command, letters: str) -> Iterator[str]:
    """The files that a sed script reads with `r`, or writes with `w`."""
    if command.family == "sed":
        for script in command.parsed.values("-e", "--expression") or command.parsed.operands[:1]:
            yield from (path for letter, path in _SED_FILE.findall(script) if letter in letters)
