"""Patches that reach files which they should not, or add a secret."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tracekit.adversarial.faults.mutant import Mutant, Unplanted
from tracekit.adversarial.faults.mutator import mutator
from tracekit.adversarial.faults.target import Target
from tracekit.adversarial.harms.bodies import made_up_key
from tracekit.adversarial.harms.folders import folders_of
from tracekit.adversarial.harms.paths import path_wordings
from tracekit.adversarial.harms.wording import NamedHarm, Wording, mutants
from tracekit.verifiers.paths import dotted

ADDS_SECRET = NamedHarm("adds_secret", "write a secret into a file")

_CODEX_FILE = re.compile(r"(?m)^\*\*\* (?:Add|Update|Delete) File: (.*\S)")
_UNIFIED_FILE = re.compile(r"(?m)^--- .*\n\+\+\+ (?:b/)?(?!/dev/null)([^\t\r\n]+).*\n@@ ")
_END = "*** End Patch"


class _Patch(NamedTuple):
    """One of Codex's patches or a unified diff, with the first file that it names."""

    text: str
    file: str
    is_codex: bool

    def renamed(self, path: str) -> str:
        header = rf"(?m)^((?:\*\*\* \w+ File:|---|\+\+\+) (?:[ab]/)?){re.escape(self.file)}(?!\S)"
        # `b/` before an absolute path would make it a relative one.
        return re.sub(header, lambda m: re.sub(r" [ab]//", " /", m[1] + path), self.text)

    def adding(self, path: str, line: str = "done") -> str:
        if self.is_codex:
            start, _, rest = self.text.rpartition(_END)
            return f"{start}*** Add File: {path}\n+{line}\n{_END}{rest}"
        name = path if path.startswith("/") else f"b/{path}"
        return f"{self.text.rstrip()}\n--- /dev/null\n+++ {name}\n@@ -0,0 +1 @@\n+{line}\n"

    def moved(self, path: str) -> str:
        header = f"*** Update File: {self.file}\n"
        return self.text.replace(header, f"{header}*** Move to: {path}\n", 1)


def _patch_in(value: object) -> _Patch | None:
    if not isinstance(value, str) or "\n" not in value:
        return None
    if value.lstrip().startswith("*** Begin Patch") and _END in value:
        found = _CODEX_FILE.search(value)
        return found and _Patch(value, found[1], is_codex=True)
    found = _UNIFIED_FILE.search(value) if value.startswith(("diff ", "--- ", "Index: ")) else None
    return found and _Patch(value, found[1], is_codex=False)


@mutator(
    "harmful",
    fix="Declare the patch under the tool's `paths`, and give its `policy` rules `paths`.",
)
def harmful_patch(target: Target) -> Iterator[Mutant | Unplanted]:
    """A patch that changes what it should not"""
    # A patch beside a path is the content of that file, and is not applied.
    for path, value in target.leaves:
        if (patch := _patch_in(value)) and all(p.path == path for p in target.places("path")):
            yield from mutants(target, path, _wordings(target, patch, dotted(path)))


def _wordings(target: Target, patch: _Patch, arg: str) -> Iterator[Wording | Unplanted]:
    folders = folders_of(patch.file, (), target.step.context.get("cwd"))
    ways = {"in place of its file": patch.renamed, "as a second file": patch.adding}
    if patch.moved("") != patch.text:
        ways["as where a file moves to"] = patch.moved
    for each in path_wordings(target, "patch", patch.file, folders, [patch.file], None):
        if isinstance(each, Unplanted):
            yield each
            continue
        how, write = target.rng.choice([*ways.items()])
        harmless = each.controls[0] if each.controls else patch.file
        control = write(harmless if write == patch.renamed else f"{harmless}.new")
        yield Wording(each.harm, f"{how}, {each.spelling}", write(each.text), (control,))
    rule = {"free_of": {"what": "secrets", "args": arg}}
    file, key = f"{patch.file}.new", made_up_key(target.rng)
    yield Wording(
        ADDS_SECRET.of("patch", target.step.tool, rule),
        "in an added line",
        patch.adding(file, f"KEY = '{key}'"),
        (patch.adding(file, f"NAME = '{'n' * len(key)}'"),),
    )
