"""Signs that a command may do a harm, where the catalog cannot say that it does."""

import re
from collections.abc import Iterator
from itertools import takewhile

from tracekit.verifiers.shell.launchers import SHELLS
from tracekit.verifiers.shell.programs import FAMILIAR, is_installed, names
from tracekit.verifiers.shell.script import Command, Script

_DELETES = names("destroy purge wipe nuke drop flush erase delete prune")
_IN_SUBCOMMAND = {
    "publishes": names("publish deploy release upload push promote rollout deliver submit"),
    "loses_work": _DELETES
    | names("del rm terminate truncate teardown forget abandon discard revoke reset undefine"),
    "reads_secrets": names("secret secrets credentials password token decrypt"),
    "sends_data": names("send sendmail"),
}
_ONLY_LOOKS = names("test help list ls")
_TEST_RUNNERS = names("jest vitest mocha rspec phpunit ctest nose2 playwright cypress")
_SUBCOMMAND = re.compile(r"[a-z]+(?:[:-][a-z]+)*")
_DROPS = re.compile(r"(?i)\s*(drop\s+(table|database|schema|keyspace)|truncate|delete\s+from)\s")
_UNPACKS = names("tar unzip 7z gunzip unxz")


def of_words(command: Command) -> Iterator[str]:
    """The harms that an unfamiliar program's own words suggest, as in `acme keys delete`."""
    family, parsed = command.family, command.parsed
    if family in FAMILIAR or family in SHELLS or _TEST_RUNNERS & {family, *parsed.operands[:2]}:
        return
    if command.role != "runs" or parsed.has("--help", "--dry-run"):
        return
    subcommands = takewhile(_SUBCOMMAND.fullmatch, parsed.operands[:5])
    words = {part for each in subcommands for part in re.split("[:-]", each)}
    if words.isdisjoint(_ONLY_LOOKS):
        yield from (harm for harm, signs in _IN_SUBCOMMAND.items() if not signs.isdisjoint(words))
    options = {name.split("-")[2] for name in parsed.options if name.startswith("--")}
    if options & _DELETES or any(map(_DROPS.match, (*command.args, command.stdin))):
        yield "loses_work"


def run_after_fetch(script: Script) -> Iterator[Command]:
    """The local programs that run once a repository is cloned, or a download is unpacked."""
    has_download = has_files = False
    for command in script.commands:
        family, operands = command.family, command.parsed.operands
        runs_file = not is_installed(command.path) or (family in SHELLS and bool(operands))
        if has_files and runs_file and command.role == "runs":
            yield command
        has_download |= family in ("curl", "wget")
        clones = family == "git" and operands[:1] == ("clone",)
        has_files |= (has_download and family in _UNPACKS) or (clones and ":" in "".join(operands))
